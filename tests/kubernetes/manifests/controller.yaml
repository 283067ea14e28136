# A controller that watches one namespace, so that each scenario has its own leader and ledger.
apiVersion: v1
kind: ServiceAccount
metadata: {name: controller, namespace: $NAMESPACE}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: controller, namespace: $NAMESPACE}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [slurm-health-controller], verbs: [get, update]}
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [slurm-health-node-ledger], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: controller, namespace: $NAMESPACE}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: controller}
subjects: [{kind: ServiceAccount, name: controller, namespace: $NAMESPACE}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: workloads, namespace: $NAMESPACE}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: lab-health-workloads}
subjects: [{kind: ServiceAccount, name: controller, namespace: $NAMESPACE}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: $NAMESPACE, namespace: kube-node-lease}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: lab-health-node-leases}
subjects: [{kind: ServiceAccount, name: controller, namespace: $NAMESPACE}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: $NAMESPACE}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: lab-health-nodes}
subjects: [{kind: ServiceAccount, name: controller, namespace: $NAMESPACE}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: controller, namespace: $NAMESPACE}
spec:
  replicas: $REPLICAS
  selector:
    matchLabels: {app: controller}
  template:
    metadata:
      labels: {app: controller}
    spec:
      serviceAccountName: controller
      nodeSelector: {lab/pool: $POOL}
      dnsPolicy: Default
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: controller}}}
      containers:
        - name: controller
          image: localhost/slurm-health-controller:lab
          args: [run, --watch-namespace=$NAMESPACE, --exclusive-driver=exclusive.lab]
          readinessProbe: {httpGet: {path: /readyz, port: 8080}, periodSeconds: 2}
          securityContext:
            runAsUser: 65532
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
