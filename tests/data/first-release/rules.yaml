# What install.yaml was printed for.
apiVersion: grapnel/v1
kind: Rule
metadata: {name: children}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [shop.example.com], apiVersions: [v1], resources: [widgets], operations: [CREATE, UPDATE]}
    objectSelector: {matchLabels: {wanted: "yes"}}
  effects:
  - create: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${object.metadata.name}-near"}, data: {size: "${string(object.spec.size)}"}}
  - create: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${object.metadata.name}-far", namespace: first-far}, data: {size: "${string(object.spec.size)}"}}
  - create: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${object.metadata.name}-once"}, data: {size: "${string(object.spec.size)}"}}
    sync: Once
  - condition: {type: Ready, status: true, reason: Made}
---
apiVersion: grapnel/v1
kind: Rule
metadata: {name: label}
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
    - {apiGroups: [shop.example.com], apiVersions: [v1], resources: [widgets], operations: [CREATE]}
  lookups:
  - {name: team, apiVersion: v1, kind: ConfigMap, objectName: team, optional: true}
  mutations:
  - labels: {team: "${lookups.team == null ? namespaceObject.metadata.name : lookups.team.data.name}"}
---
apiVersion: grapnel/v1
kind: Rule
metadata: {name: small}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [shop.example.com], apiVersions: [v1], resources: [widgets], operations: [CREATE, UPDATE]}
  validations:
  - {expression: object.spec.size < 10, message: it is too large}
---
apiVersion: grapnel/v1
kind: Handler
metadata: {name: cnr}
spec: {reconcile: true}
