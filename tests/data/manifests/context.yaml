# What the admission plugins and the custom objects in untidy.yaml depend on.
apiVersion: v1
kind: ServiceAccount
metadata: {name: puller}
imagePullSecrets: [{name: registry}]
automountServiceAccountToken: false
---
apiVersion: v1
kind: LimitRange
metadata: {name: limits}
spec:
  limits:
  - {type: Container, max: {memory: 4Gi}, min: {cpu: 1m}, default: {ephemeral-storage: 1Gi}}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: patient}
value: 7
preemptionPolicy: Never
globalDefault: true
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: boxed}
handler: boxed
overhead: {podFixed: {cpu: 0.25}}
scheduling: {nodeSelector: {boxed: "yes"}, tolerations: [{key: boxed, operator: Exists}]}
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: tolerant}
handler: boxed
scheduling:
  tolerations:
  - {operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  - {key: a, operator: Equal, value: b, effect: NoSchedule}
  - {key: c, value: d}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: usual, annotations: {storageclass.beta.kubernetes.io/is-default-class: "true"}}
provisioner: example.com/disks
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: usual, annotations: {ingressclass.kubernetes.io/is-default-class: "true"}}
spec: {controller: example.com/front}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: octopodes.sea.example.com}
spec:
  group: sea.example.com
  scope: Cluster
  names: {kind: Octopus, plural: octopodes}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          status: {type: object, properties: {mood: {type: string}}}
          spec:
            type: object
            properties:
              arms: {type: integer, default: 8}
              shy: {type: boolean}
              den: {type: object, default: {}, properties: {depth: {type: integer, default: 30}}}
              rival: {type: string, nullable: true, default: eel}
              diet: {type: object, additionalProperties: {type: string}}
              moods: {type: object, additionalProperties: {type: string, default: calm}}
              inks: {type: array, items: {type: string, default: black}}
              anything: {type: object, x-kubernetes-preserve-unknown-fields: true}
              toys: {type: array, items: {type: object, properties: {name: {type: string, default: shell}}}}
