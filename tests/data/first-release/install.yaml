apiVersion: v1
kind: Namespace
metadata:
  name: first-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: first
  namespace: first-system
  labels:
    app.kubernetes.io/name: grapnel
    app.kubernetes.io/instance: first
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: first
  labels:
    app.kubernetes.io/name: grapnel
    app.kubernetes.io/instance: first
rules:
- apiGroups:
  - ""
  resources:
  - configmaps
  verbs:
  - create
  - delete
  - get
  - list
  - patch
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - get
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - get
  - list
- apiGroups:
  - ""
  resources:
  - nodes/finalizers
  verbs:
  - update
- apiGroups:
  - shop.example.com
  resources:
  - widgets/status
  verbs:
  - patch
- apiGroups:
  - shop.example.com
  resources:
  - widgets
  verbs:
  - get
  - list
- apiGroups:
  - cluster.x-k8s.io
  resources:
  - clusters
  verbs:
  - get
- apiGroups:
  - node.katalyst.kubewharf.io
  resources:
  - customnoderesources
  verbs:
  - create
  - delete
  - get
  - list
  - patch
- apiGroups:
  - node.katalyst.kubewharf.io
  resources:
  - customnoderesources/status
  verbs:
  - patch
- apiGroups:
  - authentication.k8s.io
  resources:
  - tokenreviews
  verbs:
  - create
- apiGroups:
  - authorization.k8s.io
  resources:
  - subjectaccessreviews
  verbs:
  - create
- apiGroups:
  - admissionregistration.k8s.io
  resources:
  - mutatingwebhookconfigurations
  - validatingwebhookconfigurations
  resourceNames:
  - first
  verbs:
  - get
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: first
  labels:
    app.kubernetes.io/name: grapnel
    app.kubernetes.io/instance: first
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: first
subjects:
- kind: ServiceAccount
  name: first
  namespace: first-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: first
  namespace: first-system
  labels:
    app.kubernetes.io/name: grapnel
    app.kubernetes.io/instance: first
rules:
- apiGroups:
  - ""
  resources:
  - configmaps
  resourceNames:
  - first
  verbs:
  - get
- apiGroups:
  - ""
  resources:
  - secrets
  resourceNames:
  - first-tls
  verbs:
  - get
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: first
  namespace: first-system
  labels:
    app.kubernetes.io/name: grapnel
    app.kubernetes.io/instance: first
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: first
subjects:
- kind: ServiceAccount
  name: first
  namespace: first-system
---
apiVersion: v1
kind: Secret
metadata:
  name: first-tls
  namespace: first-system
  labels:
    app.kubernetes.io/name: grapnel
    app.kubernetes.io/instance: first
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: first
  namespace: first-system
  labels:
    app.kubernetes.io/name: grapnel
    app.kubernetes.io/instance: first
data:
  config.yaml: |
    apiVersion: grapnel/v1
    kind: Handler
    metadata:
      name: cnr
    spec:
      reconcile: true
    ---
    apiVersion: grapnel/v1
    kind: Rule
    metadata:
      name: children
    spec:
      matchConstraints:
        resourceRules:
        - apiGroups:
          - shop.example.com
          apiVersions:
          - v1
          resources:
          - widgets
          operations:
          - CREATE
          - UPDATE
        objectSelector:
          matchLabels:
            wanted: "yes"
      effects:
      - create:
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: ${object.metadata.name}-near
          data:
            size: ${string(object.spec.size)}
      - create:
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: ${object.metadata.name}-far
            namespace: first-far
          data:
            size: ${string(object.spec.size)}
      - create:
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: ${object.metadata.name}-once
          data:
            size: ${string(object.spec.size)}
        sync: Once
      - condition:
          type: Ready
          status: true
          reason: Made
    ---
    apiVersion: grapnel/v1
    kind: Rule
    metadata:
      name: label
    spec:
      failurePolicy: Ignore
      matchConstraints:
        resourceRules:
        - apiGroups:
          - shop.example.com
          apiVersions:
          - v1
          resources:
          - widgets
          operations:
          - CREATE
      lookups:
      - name: team
        apiVersion: v1
        kind: ConfigMap
        objectName: team
        optional: true
      mutations:
      - labels:
          team: '${lookups.team == null ? namespaceObject.metadata.name : lookups.team.data.name}'
    ---
    apiVersion: grapnel/v1
    kind: Rule
    metadata:
      name: small
    spec:
      matchConstraints:
        resourceRules:
        - apiGroups:
          - shop.example.com
          apiVersions:
          - v1
          resources:
          - widgets
          operations:
          - CREATE
          - UPDATE
      validations:
      - expression: object.spec.size < 10
        message: it is too large
---
apiVersion: v1
kind: Service
metadata:
  name: first
  namespace: first-system
  labels:
    app.kubernetes.io/name: grapnel
    app.kubernetes.io/instance: first
spec:
  selector:
    app.kubernetes.io/name: grapnel
    app.kubernetes.io/instance: first
  ports:
  - name: https
    port: 8443
    targetPort: https
  - name: metrics
    port: 8080
    targetPort: metrics
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: first
  namespace: first-system
  labels:
    app.kubernetes.io/name: grapnel
    app.kubernetes.io/instance: first
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: grapnel
      app.kubernetes.io/instance: first
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: first
  namespace: first-system
  labels:
    app.kubernetes.io/name: grapnel
    app.kubernetes.io/instance: first
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: grapnel
      app.kubernetes.io/instance: first
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  template:
    metadata:
      labels:
        app.kubernetes.io/name: grapnel
        app.kubernetes.io/instance: first
    spec:
      serviceAccountName: first
      enableServiceLinks: false
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: grapnel
            app.kubernetes.io/instance: first
      - topologyKey: topology.kubernetes.io/zone
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: grapnel
            app.kubernetes.io/instance: first
      containers:
      - name: grapnel
        image: grapnel:0.1.0
        args:
        - serve
        - --config=/run/grapnel/config
        - --config-map=first-system/first
        - --name=first
        - --own-namespace=first-system
        - --listen=:8443
        - --probe-listen=:8080
        - --drain-delay=5s
        - --tls-secret=first-system/first-tls
        - --tls-lifetime=876000h
        - --ca-lifetime=2190000h
        ports:
        - name: https
          containerPort: 8443
        - name: metrics
          containerPort: 8080
        startupProbe:
          httpGet:
            path: /healthz
            port: metrics
          periodSeconds: 1
          timeoutSeconds: 3
          failureThreshold: 120
        livenessProbe:
          httpGet:
            path: /healthz
            port: metrics
          periodSeconds: 10
          timeoutSeconds: 3
          failureThreshold: 3
        readinessProbe:
          httpGet:
            path: /readyz
            port: metrics
          periodSeconds: 2
          timeoutSeconds: 3
          failureThreshold: 2
        resources:
          requests:
            cpu: 50m
            memory: 32Mi
          limits:
            memory: 1Gi
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop:
            - ALL
        volumeMounts:
        - name: config
          mountPath: /run/grapnel/config
          readOnly: true
      volumes:
      - name: config
        configMap:
          name: first
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: first
  labels:
    app.kubernetes.io/name: grapnel
    app.kubernetes.io/instance: first
webhooks:
- name: mutate-ignore.first.grapnel
  admissionReviewVersions:
  - v1
  clientConfig:
    service:
      namespace: first-system
      name: first
      port: 8443
      path: /mutate/ignore
  failurePolicy: Ignore
  matchPolicy: Equivalent
  sideEffects: None
  timeoutSeconds: 10
  rules:
  - apiGroups:
    - shop.example.com
    apiVersions:
    - v1
    resources:
    - widgets
    operations:
    - CREATE
    scope: '*'
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-system
      - first-system
  reinvocationPolicy: IfNeeded
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: first
  labels:
    app.kubernetes.io/name: grapnel
    app.kubernetes.io/instance: first
webhooks:
- name: validate-fail.first.grapnel
  admissionReviewVersions:
  - v1
  clientConfig:
    service:
      namespace: first-system
      name: first
      port: 8443
      path: /validate/fail
  failurePolicy: Fail
  matchPolicy: Equivalent
  sideEffects: None
  timeoutSeconds: 10
  rules:
  - apiGroups:
    - shop.example.com
    apiVersions:
    - v1
    resources:
    - widgets
    operations:
    - CREATE
    - UPDATE
    scope: '*'
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-system
      - first-system
- name: observe.first.grapnel
  admissionReviewVersions:
  - v1
  clientConfig:
    service:
      namespace: first-system
      name: first
      port: 8443
      path: /observe
  failurePolicy: Ignore
  matchPolicy: Equivalent
  sideEffects: NoneOnDryRun
  timeoutSeconds: 2
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    resources:
    - nodes
    operations:
    - CREATE
    - UPDATE
    - DELETE
    scope: '*'
  - apiGroups:
    - ""
    apiVersions:
    - v1
    resources:
    - nodes/status
    operations:
    - UPDATE
    scope: '*'
  - apiGroups:
    - node.katalyst.kubewharf.io
    apiVersions:
    - v1alpha1
    resources:
    - customnoderesources
    operations:
    - CREATE
    - UPDATE
    - DELETE
    scope: '*'
  - apiGroups:
    - shop.example.com
    apiVersions:
    - v1
    resources:
    - widgets
    operations:
    - CREATE
    - UPDATE
    - DELETE
    scope: '*'
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-system
      - first-system
  matchConditions:
  - name: nodes
    expression: request.resource.group != '' || request.resource.resource != 'nodes' || !has(request.subResource) || request.subResource != 'status' || (object.metadata.?labels.orValue({}) != oldObject.metadata.?labels.orValue({}))
- name: observe-created.first.grapnel
  admissionReviewVersions:
  - v1
  clientConfig:
    service:
      namespace: first-system
      name: first
      port: 8443
      path: /observe
  failurePolicy: Ignore
  matchPolicy: Equivalent
  sideEffects: NoneOnDryRun
  timeoutSeconds: 2
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    resources:
    - configmaps
    operations:
    - CREATE
    - UPDATE
    - DELETE
    scope: '*'
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-system
      - first-system
  objectSelector:
    matchExpressions:
    - key: grapnel/rule
      operator: Exists
