# Secrets with a Cluster API Cluster's label go when it goes, even if they came first.
apiVersion: grapnel/v1
kind: Rule
metadata: {name: adopt-cluster-secrets}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [secrets], operations: [CREATE, UPDATE]}
    objectSelector:
      matchExpressions: [{key: cluster.x-k8s.io/cluster-name, operator: Exists}]
  matchConditions:
  - {name: unowned, expression: "!has(object.metadata.ownerReferences)"}
  effects:
  - mutate:
    - ownerReference:
        apiVersion: cluster.x-k8s.io/v1beta1
        kind: Cluster
        name: ${object.metadata.labels['cluster.x-k8s.io/cluster-name']}
---
apiVersion: grapnel/v1
kind: Test
metadata: {name: adopt-cluster-secrets}
spec:
  resources:
  - {apiVersion: cluster.x-k8s.io/v1beta1, kind: Cluster, metadata: {name: reef}}
  cases:
  - name: adopted
    object: {apiVersion: v1, kind: Secret, metadata: {name: s, labels: {cluster.x-k8s.io/cluster-name: reef}}}
    expect:
      effects: [{patch: {metadata: {ownerReferences: [{kind: Cluster, name: reef}]}}}]
  - name: waits for its Cluster
    object: {apiVersion: v1, kind: Secret, metadata: {name: s, labels: {cluster.x-k8s.io/cluster-name: other}}}
    expect:
      effects: []
