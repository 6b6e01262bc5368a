# Each Namespace accepts traffic only from itself.
apiVersion: grapnel/v1
kind: Rule
metadata: {name: namespace-network-policy}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [namespaces], operations: [CREATE]}
  effects:
  - create:
      apiVersion: networking.k8s.io/v1
      kind: NetworkPolicy
      metadata: {name: same-namespace}
      spec:
        podSelector: {}
        ingress: [{from: [{podSelector: {}}]}]
---
apiVersion: grapnel/v1
kind: Test
metadata: {name: namespace-network-policy}
spec:
  cases:
  - name: a new Namespace
    object: {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
    expect:
      effects: [{kind: NetworkPolicy, namespace: shop, name: same-namespace}]
  - name: not the system
    object: {apiVersion: v1, kind: Namespace, metadata: {name: kube-system}}
    expect:
      effects: []
