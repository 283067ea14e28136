# Watches the slurmctld of a Slinky cluster with one controller, whose pod is found by its labels.
# Apply it in that cluster's namespace.
apiVersion: health.slurm.io/v1
kind: SlurmControllerHealth
metadata: {name: slurm-controller-primary}
spec:
  fencing:
    # The provisioner of the statesave claim's class, if its detach cuts the old node off.
    exclusiveDrivers: [disk.csi.example.com]
  nodes:
    # Slinky has no operator to hand a failed node to.
    removal: Keep
