# Images are pinned to a tag or a digest.
apiVersion: grapnel/v1
kind: Rule
metadata: {name: no-latest-tag}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  variables:
  - name: images
    expression: (object.spec.containers + object.spec.?initContainers.orValue([])).map(c, c.image)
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
