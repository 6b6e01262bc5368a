# Pods that ask for it get a log shipper, for what their containers write to /logs.
# It is a native sidecar, so a Job still completes.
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
  - forEach:
      list: spec.containers
      mutations:
      - listItem: {list: volumeMounts, key: mountPath, item: {name: logs, mountPath: /logs}}
  - listItem:
      list: spec.initContainers
      key: name
      item:
        name: log-shipper
        image: registry.example.com/log-shipper:3
        restartPolicy: Always
        volumeMounts: [{name: logs, mountPath: /logs}]
        resources: # a namespace with a quota refuses a container that has none
          requests: {cpu: 10m, memory: 32Mi}
          limits: {cpu: 100m, memory: 64Mi}
        securityContext: # what the restricted Pod Security level asks for
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
          runAsNonRoot: true
          seccompProfile: {type: RuntimeDefault}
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
      repeatable: true
  - name: not asked for
    object: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a}]}}
    expect:
      unchanged: true
