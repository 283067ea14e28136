apiVersion: health.slurm.io/v1
kind: SlurmControllerHealth
metadata:
  name: slurm-controller-primary
spec:
  checkInterval: 50s
status:
  nodeName: worker-node-1
  podName: slurm-controller-primary-0
  lastPingCheck: "2025-01-28T10:00:00Z"
  lastSinfoCheck: "2025-01-28T10:00:00Z"
  pingHealthy: true
  sinfoHealthy: false
  overallHealthy: false
  consecutiveFailures: 3
