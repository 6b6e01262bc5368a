# Pods inherit their Namespace's example.com/ labels.
apiVersion: grapnel/v1
kind: Rule
metadata: {name: namespace-labels}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  mutations:
  - labels: ${namespaceObject.metadata.labels.transformMap(key, value, key.startsWith('example.com/'), value)}
---
apiVersion: grapnel/v1
kind: Test
metadata: {name: namespace-labels}
spec:
  resources:
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {example.com/team: pay, other: x}}}
  cases:
  - name: inherited
    object: {apiVersion: v1, kind: Pod, metadata: {name: p, namespace: shop}, spec: {containers: [{name: a}]}}
    expect:
      object: {metadata: {labels: {example.com/team: pay, other: null}}}
