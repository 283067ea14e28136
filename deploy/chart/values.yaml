image:
  # Built by deploy/build-image. slurmctld's pods copy the guard from it too.
  repository: localhost/slurm-health-controller
  # The chart's appVersion if empty.
  tag: ""
imagePullSecrets: []

# The most that the controller's roles allow: Observe, Pod or Node.
remediation: Node
# Whether Node also allows deleting Node objects, for spec.nodes.removal: Delete.
allowNodeDeletion: false
# The namespaces where Slurm runs. The roles reach no others. The release's own if none is named.
watchNamespaces: []
# For naming just one.
watchNamespace: ""
# In place of those: exec into every pod, and with workloads.enabled read every Secret.
allNamespaces: false
# The only pods that the controller may exec into. Observe needs them; otherwise any if empty.
slurmctldPods: []
# CSI drivers whose detach cuts the old node off from a ReadWriteOnce volume.
exclusiveDrivers: []

# The SlurmController resource. Turn it off if another operator runs slurmctld.
workloads:
  enabled: true
  priority: 1000000000
  # Below every ordinary pod, so that slurmctld evicts a placeholder before anything else.
  placeholderPriority: -1

replicas: 2
priorityClassName: system-cluster-critical
resources:
  requests: {cpu: 20m, memory: 48Mi}
  limits: {memory: 256Mi}
nodeSelector: {}
tolerations: []
podAnnotations: {}
podLabels: {}

monitoring:
  # These two need the Prometheus Operator's CRDs.
  serviceMonitor: false
  alertRules: false
  # Labels by which your Prometheus selects them.
  labels: {}
