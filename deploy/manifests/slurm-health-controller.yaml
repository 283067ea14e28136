# Made by deploy/render-manifests: do not edit. Apply deploy/crds first.
apiVersion: v1
kind: Namespace
metadata:
  name: slurm-health
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
# Source: slurm-health-controller/templates/priority-classes.yaml
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: slurm-health-controller-slurmctld
  # Kept after an uninstall: without its class, no slurmctld pod could be created again.
  annotations: {helm.sh/resource-policy: keep}
description: slurmctld, which a whole cluster waits for.
value: 1000000000
---
# Source: slurm-health-controller/templates/priority-classes.yaml
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: slurm-health-controller-placeholder
  annotations: {helm.sh/resource-policy: keep}
description: Holds room for a slurmctld.
value: -1
preemptionPolicy: Never
---
# Source: slurm-health-controller/templates/quota.yaml
# GKE admits a pod of a system class only where a quota names that class. This one limits nothing.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: "controller"
  namespace: "slurm-health"
  labels:
    app.kubernetes.io/name: slurm-health-controller
    app.kubernetes.io/instance: "controller"
spec:
  hard: {pods: 1G}
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: ["system-cluster-critical"]}
---
# Source: slurm-health-controller/templates/deployment.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: "controller"
  namespace: "slurm-health"
  labels:
    app.kubernetes.io/name: slurm-health-controller
    app.kubernetes.io/instance: "controller"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: slurm-health-controller
      app.kubernetes.io/instance: "controller"
---
# Source: slurm-health-controller/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "controller"
  namespace: "slurm-health"
  labels:
    app.kubernetes.io/name: slurm-health-controller
    app.kubernetes.io/instance: "controller"
---
# Source: slurm-health-controller/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: controller
    app.kubernetes.io/name: slurm-health-controller
  name: slurm-health-controller-cluster
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [persistentvolumes], verbs: [get]}
  - {apiGroups: [storage.k8s.io], resources: [volumeattachments], verbs: [get]}
  - {apiGroups: [""], resources: [nodes, nodes/status], verbs: [patch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list]}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [get]}
  - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [get]}
---
# Source: slurm-health-controller/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: controller
    app.kubernetes.io/name: slurm-health-controller
  name: slurm-health-controller-cluster
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "slurm-health-controller-cluster"}
subjects:
  - {kind: ServiceAccount, name: "controller", namespace: "slurm-health"}
---
# Source: slurm-health-controller/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: controller
    app.kubernetes.io/name: slurm-health-controller
  name: slurm-health-controller-own
  namespace: slurm-health
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: ["controller"], verbs: [get, update]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [slurm-health-node-ledger], verbs: [get]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [slurm-health-node-ledger], verbs: [update]}
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
---
# Source: slurm-health-controller/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: controller
    app.kubernetes.io/name: slurm-health-controller
  name: slurm-health-controller-watched
  namespace: slurm-health
rules:
  - {apiGroups: [health.slurm.io], resources: [slurmcontrollerhealths], verbs: [get, list, watch, patch]}
  - {apiGroups: [health.slurm.io], resources: [slurmcontrollerhealths/status], verbs: [update]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  - {apiGroups: [""], resources: [services], verbs: [list]}
  - {apiGroups: [""], resources: [pods/exec], verbs: [get, create]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get]}
  - {apiGroups: [batch], resources: [cronjobs, jobs], verbs: [get]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
  - {apiGroups: [""], resources: [pods], verbs: [delete]}
  - {apiGroups: [""], resources: [pods/ephemeralcontainers], verbs: [patch]}
  - {apiGroups: [batch], resources: [jobs], verbs: [create]}
  - {apiGroups: [health.slurm.io], resources: [slurmcontrollers], verbs: [get, list, watch]}
  - {apiGroups: [health.slurm.io], resources: [slurmcontrollers/status], verbs: [patch]}
  - {apiGroups: [health.slurm.io], resources: [slurmcontrollerhealths], verbs: [create]}
  - {apiGroups: [apps], resources: [statefulsets, deployments], verbs: [get, list, watch, create, patch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [get, list, watch, create, patch]}
  - {apiGroups: [""], resources: [services, persistentvolumeclaims, secrets], verbs: [get, list, watch, create, patch]}
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [pods], verbs: [patch]}
---
# Source: slurm-health-controller/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: controller
    app.kubernetes.io/name: slurm-health-controller
  name: slurm-health-controller-node-leases
  namespace: kube-node-lease
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch]}
---
# Source: slurm-health-controller/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: controller
    app.kubernetes.io/name: slurm-health-controller
  name: slurm-health-controller-node-events
  namespace: default
rules:
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
---
# Source: slurm-health-controller/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: controller
    app.kubernetes.io/name: slurm-health-controller
  name: slurm-health-controller-own
  namespace: slurm-health
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "slurm-health-controller-own"}
subjects:
  - {kind: ServiceAccount, name: "controller", namespace: "slurm-health"}
---
# Source: slurm-health-controller/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: controller
    app.kubernetes.io/name: slurm-health-controller
  name: slurm-health-controller-watched
  namespace: slurm-health
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "slurm-health-controller-watched"}
subjects:
  - {kind: ServiceAccount, name: "controller", namespace: "slurm-health"}
---
# Source: slurm-health-controller/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: controller
    app.kubernetes.io/name: slurm-health-controller
  name: slurm-health-controller-node-leases
  namespace: kube-node-lease
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "slurm-health-controller-node-leases"}
subjects:
  - {kind: ServiceAccount, name: "controller", namespace: "slurm-health"}
---
# Source: slurm-health-controller/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: controller
    app.kubernetes.io/name: slurm-health-controller
  name: slurm-health-controller-node-events
  namespace: default
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "slurm-health-controller-node-events"}
subjects:
  - {kind: ServiceAccount, name: "controller", namespace: "slurm-health"}
---
# Source: slurm-health-controller/templates/monitoring.yaml
apiVersion: v1
kind: Service
metadata:
  name: "controller"
  namespace: "slurm-health"
  labels:
    app.kubernetes.io/name: slurm-health-controller
    app.kubernetes.io/instance: "controller"
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: slurm-health-controller
    app.kubernetes.io/instance: "controller"
  ports:
    - {name: http, port: 8080, targetPort: http}
---
# Source: slurm-health-controller/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: "controller"
  namespace: "slurm-health"
  labels:
    app.kubernetes.io/name: slurm-health-controller
    app.kubernetes.io/instance: "controller"
spec:
  replicas: 2
  # There may be no node for one more.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  selector:
    matchLabels:
      app.kubernetes.io/name: slurm-health-controller
      app.kubernetes.io/instance: "controller"
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: controller
        app.kubernetes.io/name: slurm-health-controller
    spec:
      serviceAccountName: "controller"
      priorityClassName: "system-cluster-critical"
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app.kubernetes.io/name: slurm-health-controller
                  app.kubernetes.io/instance: "controller"
          # Only preferred: a requirement would also keep slurmctld from failing over to our nodes.
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 50
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                namespaceSelector: {}
                labelSelector:
                  matchLabels: {"health.slurm.io/role":"slurmctld"}
            - weight: 50
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                namespaceSelector: {}
                labelSelector:
                  matchLabels: {"slurm.nebius.ai/controller-type":"main"}
            - weight: 50
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                namespaceSelector: {}
                labelSelector:
                  matchLabels: {"app.kubernetes.io/name":"slurmctld"}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: controller
          image: "localhost/slurm-health-controller:0.2.0"
          args:
            - run
            - --lease-name=controller
            - --watch-namespace=slurm-health
            - --guard-image=localhost/slurm-health-controller:0.2.0
            - --priority-class=slurm-health-controller-slurmctld
            - --placeholder-priority-class=slurm-health-controller-placeholder
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 10
          resources: {"limits":{"memory":"256Mi"},"requests":{"cpu":"20m","memory":"48Mi"}}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
