# Manifests as charts render them: with nulls, zeros, unknown fields and loose quantities, and with no defaults.
apiVersion: v1
kind: Pod
metadata: {name: plain, labels: null, annotations: {}, creationTimestamp: null}
spec:
  initContainers: null
  hostNetwork: false
  hostNetwrok: true
  nodeSelector: {}
  containers:
  - {name: a, image: web, env: null, args: [], resources: null}
  - {name: b, image: "registry.example:5000/web", ports: [{containerPort: 80, hostPort: 0}]}
  - {name: c, image: "web:latest", securityContext: {privileged: false, capabilities: {add: []}}}
  - {name: d, image: "web@sha256:0000000000000000000000000000000000000000000000000000000000000000"}
  - name: e
    image: "web:1"
    env: [{name: EMPTY, value: ""}, {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
    livenessProbe: {httpGet: {port: 80}, initialDelaySeconds: 0}
    resources: {limits: {cpu: 0.5, memory: 1024Mi}, requests: {memory: 0.5Gi, ephemeral-storage: 1000k}}
  volumes:
  - {name: sourceless}
  - {name: sized, emptyDir: {sizeLimit: 1.5Gi}}
  - {name: settings, configMap: {name: settings}}
  - {name: host, hostPath: {path: /tmp}}
  - {name: picture, image: {reference: "data:latest"}}
status: {phase: Running}
---
apiVersion: v1
kind: Pod
metadata: {name: special, labels: {blank: null}}
spec:
  serviceAccount: puller
  hostNetwork: true
  runtimeClassName: boxed
  priorityClassName: system-node-critical
  tolerations: [{key: node.kubernetes.io/not-ready, operator: Exists}]
  initContainers: [{name: i, image: "init:1", resources: {limits: {cpu: 1000m, memory: "1e9"}}}]
  containers:
  - {name: a, image: "web:1", ports: [{containerPort: 8080}], resources: {limits: {cpu: 0.0015, memory: 129M}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: null
  selector: {matchLabels: {app: web}}
  template: &template
    metadata: {labels: {app: web}, annotations: null}
    spec:
      serviceAccountName: puller
      affinity: {}
      containers: [{name: web, image: "web:1", resources: {limits: {cpu: 1}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: recreated}
spec:
  replicas: 0
  strategy: {type: Recreate, rollingUpdate: null}
  selector: &selector {matchLabels: {app: web}}
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: web}]}}
---
apiVersion: v1
kind: List
items:
- apiVersion: apps/v1
  kind: StatefulSet
  metadata: {name: db}
  spec:
    serviceName: db
    selector: &selector {matchLabels: {app: db}}
    template: &template {metadata: {labels: {app: db}}, spec: {containers: [{name: db, image: db}]}}
    volumeClaimTemplates:
    - {metadata: {name: data}, spec: &claim {accessModes: [ReadWriteOnce], resources: {requests: {storage: 2048Mi}}}}
- apiVersion: apps/v1
  kind: StatefulSet
  metadata: {name: rolled}
  spec: {selector: *selector, template: *template, updateStrategy: {type: RollingUpdate}}
- {apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent}, spec: {selector: *selector, template: *template}}
- {apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: copies}, spec: {selector: *selector, template: *template}}
- {apiVersion: v1, kind: ReplicationController, metadata: {name: old}, spec: {template: *template}}
- {apiVersion: v1, kind: PodTemplate, metadata: {name: mould}, template: *template}
- apiVersion: batch/v1
  kind: Job
  metadata: {name: once}
  spec: &job
    template: {metadata: {labels: {a: b}}, spec: {restartPolicy: Never, containers: [{name: job, image: "job:1"}]}}
- apiVersion: batch/v1
  kind: Job
  metadata: {name: wide, labels: {c: d}}
  spec:
    <<: *job
    parallelism: 3
    podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}
- {apiVersion: batch/v1, kind: CronJob, metadata: {name: nightly}, spec: {schedule: "@daily", jobTemplate: {spec: *job}}}
- {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: *claim}
- apiVersion: v1
  kind: PersistentVolume
  metadata: {name: disk}
  spec: {capacity: {storage: 1024Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /tmp}}
- {apiVersion: v1, kind: Service, metadata: {name: inner}, spec: {ports: [{port: 80}], selector: {app: web}}}
- {apiVersion: v1, kind: Service, metadata: {name: headless}, spec: {clusterIP: None}}
- {apiVersion: v1, kind: Service, metadata: {name: alias}, spec: {type: ExternalName, externalName: a.example}}
- apiVersion: v1
  kind: Service
  metadata: {name: outer}
  spec: {type: LoadBalancer, sessionAffinity: ClientIP, ports: [{port: 443, targetPort: https, nodePort: null}]}
- {apiVersion: v1, kind: Secret, metadata: {name: key}, data: {a: "YQ==", b: "YW\nJj\n"}, stringData: {a: newer}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {empty: null}, binaryData: {}}
- {apiVersion: v1, kind: Namespace, metadata: {name: another}}
- {apiVersion: v1, kind: Node, metadata: {name: worker}}
- {apiVersion: v1, kind: ResourceQuota, metadata: {name: quota}, spec: {hard: {services.loadbalancers: 10}}}
- {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: out}, spec: {egress: [{ports: [{port: 53}]}]}}
- apiVersion: networking.k8s.io/v1
  kind: Ingress
  metadata: {name: front}
  spec: {defaultBackend: {service: {name: inner, port: {number: 80}}}, tls: []}
- {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: db}, spec: {selector: *selector, minAvailable: 0}}
- apiVersion: autoscaling/v2
  kind: HorizontalPodAutoscaler
  metadata: {name: web}
  spec:
    scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
    maxReplicas: 3
    behavior: {scaleDown: {stabilizationWindowSeconds: 60}}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata: {name: viewers, namespace: ignored}
  roleRef: {kind: ClusterRole, name: view}
  subjects: [{kind: Group, name: viewers}, {kind: ServiceAccount, name: puller, namespace: default}]
- {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: nothing}}
- apiVersion: v1
  kind: Pod
  metadata: {name: covered}
  spec:
    runtimeClassName: tolerant
    tolerations:
    - {key: a, operator: Exists}
    - {key: c, operator: Equal, value: d, effect: NoSchedule}
    - {key: e, operator: Exists, effect: NoExecute, tolerationSeconds: 301}
    - {key: f, operator: Exists, effect: NoExecute}
    - {key: f, operator: Exists, effect: NoExecute}
    containers:
    - {name: a, image: MyApp}
    - {name: b, image: "${IMAGE}"}
    - {name: c, image: "reg.example/Org/app:latest"}
    - {name: d, image: "Reg.example:5000/app"}
- {apiVersion: v1, kind: Service, metadata: {name: alias2}, spec: {type: ExternalName, externalName: a.example, internalTrafficPolicy: Local}}
- {apiVersion: v1, kind: Node, metadata: {name: one-range}, spec: {podCIDR: 10.0.0.0/24}}
- apiVersion: v1
  kind: Node
  metadata: {name: tainted}
  spec: {podCIDRs: [10.0.1.0/24], taints: [{key: node.kubernetes.io/not-ready, value: x, effect: NoSchedule}]}
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: wordy}, secrets: [{name: a, namespace: b, kind: Secret}]}
- apiVersion: v1
  kind: ConfigMap
  metadata:
    name: owned-twice
    ownerReferences: [&owner {apiVersion: v1, kind: ConfigMap, name: a, uid: u}, *owner]
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: odd-source}
  spec:
    accessModes: [ReadWriteOnce]
    resources: {requests: {storage: 1Gi}}
    dataSource: {apiGroup: sea.example.com, kind: Octopus, name: inky}
- {apiVersion: storage.k8s.io/v1, kind: VolumeAttributesClass, metadata: {name: fast}, driverName: a.example, parameters: {a: b}}
- {apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: any}, spec: {}}
- apiVersion: flowcontrol.apiserver.k8s.io/v1
  kind: FlowSchema
  metadata: {name: nobody}
  spec: {priorityLevelConfiguration: {name: catch-all}}
- apiVersion: flowcontrol.apiserver.k8s.io/v1
  kind: PriorityLevelConfiguration
  metadata: {name: low}
  spec: {type: Limited, limited: {limitResponse: {type: Reject}}}
- {apiVersion: sea.example.com/v1, kind: Octopus, metadata: {name: blank}, spec: {moods: {a: null}, inks: [null, red]}}
- apiVersion: sea.example.com/v1
  kind: Octopus
  metadata: {name: inky, annotations: {}}
  spec: {arms: null, shy: false, rival: null, legs: 2, diet: {crab: often, kelp: null}, anything: {a: null}, toys: [{}]}
  status: {mood: calm}
