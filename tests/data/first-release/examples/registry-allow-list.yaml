# Images come only from known registries.
apiVersion: grapnel/v1
kind: Rule
metadata: {name: registry-allow-list}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE, UPDATE]}
  variables:
  - name: images
    expression: (object.spec.containers + object.spec.?initContainers.orValue([])).map(c, c.image)
  - name: strangers
    expression: variables.images.filter(image, !['registry.example.com/', 'quay.io/'].exists(r, image.startsWith(r)))
  validations:
  - expression: size(variables.strangers) == 0
    messageExpression: "'not from an allowed registry: ' + variables.strangers.join(', ')"
---
apiVersion: grapnel/v1
kind: Test
metadata: {name: registry-allow-list}
spec:
  cases:
  - name: known
    object: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, image: "quay.io/a:1"}]}}
    expect:
      allowed: true
  - name: a look-alike
    object: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, image: "quay.io.example/a:1"}]}}
    expect:
      message: quay.io.example/a:1
