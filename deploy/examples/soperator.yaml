# Watches the slurmctld of a Soperator cluster, whose pod is found by its labels. Apply it in that
# cluster's namespace. A failed node is handed to soperatorchecks.
apiVersion: health.slurm.io/v1
kind: SlurmControllerHealth
metadata: {name: slurm-controller-primary}
spec:
  fencing:
    # The provisioner of the controller-spool claim's class, if its detach cuts the old node off.
    exclusiveDrivers: [disk.csi.example.com]
