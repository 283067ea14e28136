# Adds slurmctld-guard to a StatefulSet. Fill in the three marked values, set
# StateSaveLocation=/run/slurmctld-guard/state in slurm.conf, and then:
#   kubectl patch statefulset NAME --patch-file guard-patch.yaml
# If an operator owns the StatefulSet, put the same fields in that operator's resource.
spec:
  template:
    spec:
      volumes:
        - {name: guard, emptyDir: {}}
      initContainers:
        - name: guard
          image: localhost/slurm-health-controller:0.2.0 # the chart's image
          command: [/slurmctld-guard, install]
          volumeMounts: [{name: guard, mountPath: /run/slurmctld-guard}]
      containers:
        - name: slurmctld
          command:
            - /run/slurmctld-guard/slurmctld-guard
            - --volume=/var/spool/slurmctld # the old StateSaveLocation
            - --
            - /usr/local/bin/entrypoint.sh # the old command, or the image's entrypoint
          volumeMounts: [{name: guard, mountPath: /run/slurmctld-guard}]
