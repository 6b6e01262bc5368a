# Pods inherit their Namespace's example.com/ labels. A label that a Pod has already is kept: were it changed,
# the Pod could leave its ReplicaSet's selector, and the ReplicaSet would make more Pods without end. So is the lack
# of a label that its owner's selector mentions, as with DoesNotExist or NotIn.
apiVersion: grapnel/v1
kind: Rule
metadata: {name: namespace-labels}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  lookups:
  - {name: replicaSet, apiVersion: apps/v1, kind: ReplicaSet, objectName: "${variables.owner.?name}", optional: true}
  - {name: daemonSet, apiVersion: apps/v1, kind: DaemonSet, objectName: "${variables.owner.?name}", optional: true}
  variables:
  - name: owner
    expression: object.metadata.?ownerReferences.orValue([]).filter(o, o.?controller.orValue(false))[?0].orValue({})
  - name: workload
    expression: >-
      variables.owner.?kind.orValue('') == 'ReplicaSet' ? lookups.replicaSet :
      variables.owner.?kind.orValue('') == 'DaemonSet' ? lookups.daemonSet : null
  - name: selected
    expression: >-
      variables.workload == null ? [] : variables.workload.spec.selector.?matchExpressions.orValue([]).map(e, e.key)
  mutations:
  - defaults:
      metadata:
        labels: >-
          ${namespaceObject.metadata.labels.transformMap(key, value,
          key.startsWith('example.com/') && !(key in variables.selected), value)}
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
  - name: its own label is kept
    object:
      apiVersion: v1
      kind: Pod
      metadata: {name: p, namespace: shop, labels: {example.com/team: cart}}
      spec: {containers: [{name: a}]}
    expect:
      unchanged: true
