# install.yaml is the output of `grapnel manifests -c rules.yaml`. The registrations and
# rights follow from the rules, so print it again for your own, and put overlays on top.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [install.yaml]
