# For kube-state-metrics' --custom-resource-state-config-file. It also needs list and watch on both
# resources and on customresourcedefinitions. Unknown shows as 0, like false.
kind: CustomResourceStateMetrics
spec:
  resources:
    - groupVersionKind: {group: health.slurm.io, version: v1, kind: SlurmControllerHealth}
      labelsFromPath: {name: [metadata, name], namespace: [metadata, namespace]}
      metrics:
        - name: slurmctld_healthy
          help: Whether ping and sinfo both answer.
          each: {type: Gauge, gauge: {path: [status, overallHealthy], nilIsZero: true}}
        - name: slurmctld_ping_healthy
          help: Whether scontrol ping answers.
          each: {type: Gauge, gauge: {path: [status, pingHealthy], nilIsZero: true}}
        - name: slurmctld_sinfo_healthy
          help: Whether sinfo answers.
          each: {type: Gauge, gauge: {path: [status, sinfoHealthy], nilIsZero: true}}
        - name: slurmctld_consecutive_failures
          help: Checks that have failed in a row.
          each: {type: Gauge, gauge: {path: [status, consecutiveFailures]}}
        - name: slurmctld_last_ping_check
          help: When scontrol ping last gave a result, in Unix seconds.
          each: {type: Gauge, gauge: {path: [status, lastPingCheck], nilIsZero: true}}
        - name: slurmctld_health_condition
          help: Whether each condition holds.
          each:
            type: Gauge
            gauge: {path: [status, conditions], valueFrom: [status], labelsFromPath: {type: [type], reason: [reason]}}
    - groupVersionKind: {group: health.slurm.io, version: v1, kind: SlurmController}
      labelsFromPath: {name: [metadata, name], namespace: [metadata, namespace]}
      metrics:
        - name: slurmctld_ready_placeholders
          help: Placeholders that are running.
          each: {type: Gauge, gauge: {path: [status, readyPlaceholders]}}
        - name: slurmctld_workload_condition
          help: Whether each condition holds.
          each:
            type: Gauge
            gauge: {path: [status, conditions], valueFrom: [status], labelsFromPath: {type: [type], reason: [reason]}}
