# Images are pinned to a tag or a digest.
apiVersion: grapnel/v1
kind: Rule
metadata: {name: no-latest-tag}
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
  validations:
  - expression: variables.images.all(image, image.matches(':[^/]+$') && !image.endsWith(':latest'))
    message: pin each image to a tag or a digest
---
apiVersion: grapnel/v1
kind: Test
metadata: {name: no-latest-tag}
spec:
  cases:
  - name: pinned
    object: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, image: "a:1"}]}}
    expect:
      allowed: true
  - name: latest
    object: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, image: "a:latest"}]}}
    expect:
      message: pin each image
  - name: a port is no tag
    object: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, image: "host:5000/a"}]}}
    expect:
      message: pin each image
  - name: kubectl set image
    oldObject: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, image: "a:1"}]}}
    object: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, image: "a:latest"}]}}
    expect:
      message: pin each image
