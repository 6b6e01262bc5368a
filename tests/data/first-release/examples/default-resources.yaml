# Containers that ask for nothing get small requests. One that has a limit is left alone:
# Kubernetes makes that its request, and refuses a request above it.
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
      as: c
      mutations:
      - defaults: {resources: {requests: {cpu: 50m}}}
        when: "!c.?resources.?limits.?cpu.hasValue()"
      - defaults: {resources: {requests: {memory: 64Mi}}}
        when: "!c.?resources.?limits.?memory.hasValue()"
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
  - name: no request above a limit
    object: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, resources: {limits: {memory: 32Mi}}}]}}
    expect:
      object: {spec: {containers: [{resources: {requests: {cpu: 50m, memory: null}}}]}}
