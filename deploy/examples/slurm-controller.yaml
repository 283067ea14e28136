# One slurmctld with a placeholder on a second node. First create the key:
#   kubectl create secret generic slurm-key --from-file=munge.key=/etc/munge/munge.key
apiVersion: v1
kind: ConfigMap
metadata: {name: slurm-config}
data:
  slurm.conf: |
    ClusterName=example
    SlurmctldHost=slurm-0(slurm)
    StateSaveLocation=/run/slurmctld-guard/state
    SlurmUser=slurm
    NodeName=worker CPUs=4
    PartitionName=main Nodes=ALL Default=YES
---
apiVersion: health.slurm.io/v1
kind: SlurmController
metadata: {name: slurm}
spec:
  image: registry.example.com/slurm:24.11
  runAsUser: 64030 # `id -u slurm` in the image
  size: 2
  storage: {className: ssd, size: 10Gi}
  config: {configMapName: slurm-config}
  auth: {secretName: slurm-key}
  resources:
    requests: {cpu: 500m, memory: 1Gi}
