# A Site says in a condition whether the ConfigMap that it names exists.
apiVersion: grapnel/v1
kind: Rule
metadata: {name: config-present}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [example.com], apiVersions: [v1], resources: [sites], operations: [CREATE, UPDATE]}
  lookups:
  - {name: config, apiVersion: v1, kind: ConfigMap, objectName: "${object.spec.config}", optional: true}
  effects:
  - condition:
      type: ConfigPresent
      status: ${lookups.config != null}
      reason: "${lookups.config != null ? 'Found' : 'Missing'}"
---
apiVersion: grapnel/v1
kind: Test
metadata: {name: config-present}
spec:
  resources:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: present}}
  cases:
  - name: present
    object: {apiVersion: example.com/v1, kind: Site, metadata: {name: s}, spec: {config: present}}
    expect:
      effects: [{patch: {status: {conditions: [{status: "True"}]}}}]
  - name: absent
    object: {apiVersion: example.com/v1, kind: Site, metadata: {name: s}, spec: {config: absent}}
    expect:
      effects: [{patch: {status: {conditions: [{status: "False"}]}}}]
