# Namespaces that ask for it get a copy of the pull Secret.
apiVersion: grapnel/v1
kind: Rule
metadata: {name: namespace-pull-secret}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [namespaces], operations: [CREATE]}
    objectSelector: {matchLabels: {example.com/pull-secret: "true"}}
  lookups:
  - {name: original, apiVersion: v1, kind: Secret, namespace: platform, objectName: pull}
  effects:
  - create:
      apiVersion: v1
      kind: Secret
      metadata: {name: pull}
      type: ${lookups.original.type}
      data: ${lookups.original.data}
---
apiVersion: grapnel/v1
kind: Test
metadata: {name: namespace-pull-secret}
spec:
  resources:
  - apiVersion: v1
    kind: Secret
    metadata: {name: pull, namespace: platform}
    type: kubernetes.io/dockerconfigjson
    data: {.dockerconfigjson: e30=}
  cases:
  - name: copied
    object: {apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {example.com/pull-secret: "true"}}}
    expect:
      effects: [{kind: Secret, namespace: shop, patch: {data: {.dockerconfigjson: (hidden)}}}]
