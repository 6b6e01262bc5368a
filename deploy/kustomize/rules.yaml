apiVersion: grapnel/v1
kind: Rule
metadata: {name: admitted-by}
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  mutations:
  - annotations: {example.com/admitted-by: grapnel}
