# Images come only from known registries.
apiVersion: grapnel/v1
kind: Rule
metadata: {name: registry-allow-list}
spec:
  matchConstraints:
    resourceRules:
    # UPDATE covers kubectl set image, and ephemeralcontainers covers kubectl debug.
    - {apiGroups: [""], apiVersions: [v1], resources: [pods, pods/ephemeralcontainers], operations: [CREATE, UPDATE]}
  variables:
  - name: containers
    expression: >-
      object.spec.containers + object.spec.?initContainers.orValue([]) + object.spec.?ephemeralContainers.orValue([])
  - name: before
    expression: >-
      oldObject == null ? [] : oldObject.spec.containers + oldObject.spec.?initContainers.orValue([]) +
      oldObject.spec.?ephemeralContainers.orValue([])
  - name: mounted # a volume can be an image too, and cannot change later
    expression: "oldObject == null ? object.spec.?volumes.orValue([]).map(v, has(v.image), v.image.reference) : []"
  - name: images # only new ones, so that a Pod that is older than this rule can still be labelled
    expression: >-
      variables.containers.filter(c, !variables.before.exists(b, b.name == c.name && b.image == c.image))
      .map(c, c.image) + variables.mounted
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
  - name: an older Pod can be labelled
    oldObject: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, image: "a:1"}]}}
    object: {apiVersion: v1, kind: Pod, metadata: {name: p, labels: {a: b}}, spec: {containers: [{name: a, image: "a:1"}]}}
    expect:
      allowed: true
