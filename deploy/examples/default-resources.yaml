# Containers that ask for nothing get small requests.
apiVersion: grapnel/v1
kind: Rule
metadata: {name: default-resources}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  mutations:
  - forEach:
      list: [spec.containers, spec.initContainers]
      mutations:
      - defaults: {resources: {requests: {cpu: 50m, memory: 64Mi}}}
---
apiVersion: grapnel/v1
kind: Test
metadata: {name: default-resources}
spec:
  cases:
  - name: only what is missing
    object: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, resources: {requests: {cpu: "2"}}}]}}
    expect:
      object: {spec: {containers: [{resources: {requests: {cpu: "2", memory: 64Mi}}}]}}
