# Pods that ask for it get a log shipper.
apiVersion: grapnel/v1
kind: Rule
metadata: {name: sidecar}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
    objectSelector: {matchLabels: {example.com/logs: ship}}
  mutations:
  - listItem: {list: spec.volumes, key: name, item: {name: logs, emptyDir: {}}}
  - listItem:
      list: spec.initContainers
      key: name
      item:
        name: log-shipper
        image: registry.example.com/log-shipper:3
        restartPolicy: Always
        volumeMounts: [{name: logs, mountPath: /logs}]
---
apiVersion: grapnel/v1
kind: Test
metadata: {name: sidecar}
spec:
  cases:
  - name: asked for
    object: {apiVersion: v1, kind: Pod, metadata: {name: p, labels: {example.com/logs: ship}}, spec: {containers: [{name: a}]}}
    expect:
      object: {spec: {initContainers: [{name: log-shipper}], volumes: [{name: logs}]}}
  - name: not asked for
    object: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a}]}}
    expect:
      unchanged: true
