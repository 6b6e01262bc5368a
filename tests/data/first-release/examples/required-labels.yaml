# Every Deployment says who owns it.
apiVersion: grapnel/v1
kind: Rule
metadata: {name: required-labels}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [apps], apiVersions: [v1], resources: [deployments], operations: [CREATE, UPDATE]}
  variables:
  - name: missing
    expression: "['team', 'app'].filter(key, !(key in object.metadata.?labels.orValue({})))"
  validations:
  - expression: size(variables.missing) == 0
    messageExpression: "'add these labels: ' + variables.missing.join(', ')"
---
apiVersion: grapnel/v1
kind: Test
metadata: {name: required-labels}
spec:
  cases:
  - name: labelled
    object: {apiVersion: apps/v1, kind: Deployment, metadata: {name: d, labels: {team: a, app: b}}}
    expect:
      allowed: true
  - name: bare
    object: {apiVersion: apps/v1, kind: Deployment, metadata: {name: d}}
    expect:
      message: "add these labels: team, app"
