# Images are pulled through a mirror.
apiVersion: grapnel/v1
kind: Rule
metadata: {name: registry-mirror}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  mutations:
  - forEach:
      list: [spec.containers, spec.initContainers]
      as: c
      mutations:
      - mergePatch: {image: "mirror.example.com/${c.image}"}
        when: "!c.image.startsWith('mirror.example.com/')"
---
apiVersion: grapnel/v1
kind: Test
metadata: {name: registry-mirror}
spec:
  cases:
  - name: rewritten
    object: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, image: "a:1"}]}}
    expect:
      object: {spec: {containers: [{image: "mirror.example.com/a:1"}]}}
  - name: only once
    object: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, image: "mirror.example.com/a:1"}]}}
    expect:
      unchanged: true
