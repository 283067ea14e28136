rule_files: [../../deploy/chart/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a failover is no outage, a long one is, and one replica's doubt is neither
    interval: 1m
    input_series:
      - series: slurm_health_condition{pod="a",resource_namespace="n",resource="r",type="Healthy"}
        values: 1 0 1 0 0 0 0 0 0 0 0 0 0
      - series: slurm_health_condition{pod="b",resource_namespace="n",resource="r",type="Healthy"}
        values: 1 0 1 1 1 1 1 1 0 -1 -1 0 0
    alert_rule_test:
      - {eval_time: 1m, alertname: SlurmctldDown}
      - {eval_time: 7m, alertname: SlurmctldDown}
      - eval_time: 11m
        alertname: SlurmctldDown
        exp_alerts:
          - exp_labels: {severity: critical, resource_namespace: "n", resource: r}
            exp_annotations:
              summary: slurmctld of n/r is not known to answer.
              description: The Remediating condition of the SlurmControllerHealth says what is being waited for.

  - name: what needs a person alerts, and what was chosen does not
    interval: 1m
    input_series:
      - series: slurm_health_condition{resource_namespace="n",resource="r",type="Remediating",reason="DetachStuck"}
        values: 1x9
      - series: slurm_health_condition{resource_namespace="n",resource="s",type="Remediating",reason="Detaching"}
        values: 1x9
      - series: slurm_health_condition{resource_namespace="n",resource="r",type="Durable",reason="Unsupported"}
        values: 0x9
      - series: slurm_health_condition{resource_namespace="n",resource="s",type="Durable",reason="TurnedOff"}
        values: 0x9
      - series: slurm_health_condition{resource_namespace="n",resource="r",type="Snapshots",reason="Failing"}
        values: 0x19
      - series: slurm_health_condition{resource_namespace="n",resource="r",type="Monitoring",reason="StaleCrd"}
        values: 0x9
    alert_rule_test:
      - eval_time: 1m
        alertname: SlurmctldRecoveryStuck
        exp_alerts:
          - exp_labels: {severity: critical, resource_namespace: "n", resource: r, reason: DetachStuck}
            exp_annotations:
              summary: "The recovery of n/r needs a person: DetachStuck."
              description: The Remediating condition of the SlurmControllerHealth says what to do.
      - eval_time: 6m
        alertname: SlurmctldNotDurable
        exp_alerts:
          - exp_labels: {severity: warning, resource_namespace: "n", resource: r, reason: Unsupported}
            exp_annotations:
              summary: "A crash of n/r could lose acknowledged jobs: Unsupported."
              description: The Durable condition of the SlurmControllerHealth has the cause.
      - eval_time: 16m
        alertname: SlurmSnapshotsFailing
        exp_alerts:
          - exp_labels: {severity: warning, resource_namespace: "n", resource: r}
            exp_annotations:
              summary: The state of n/r gets no snapshots.
              description: The Snapshots condition of the SlurmControllerHealth has the cause.
      - eval_time: 6m
        alertname: SlurmHealthCrdStale
        exp_alerts:
          - exp_labels: {severity: warning, resource_namespace: "n", resource: r}
            exp_annotations:
              summary: The CRD of n/r is older than the controller.
              description: Run kubectl apply -f deploy/crds, which helm upgrade does not do.

  - name: lost jobs alert for an hour
    interval: 1m
    input_series:
      - series: slurm_health_last_job_loss_timestamp_seconds{resource_namespace="n",resource="r"}
        values: _x5 300x70
    alert_rule_test:
      - {eval_time: 4m, alertname: SlurmJobsLost}
      - eval_time: 6m
        alertname: SlurmJobsLost
        exp_alerts:
          - exp_labels: {severity: warning, resource_namespace: "n", resource: r}
            exp_annotations:
              summary: A crash of n/r lost jobs.
              description: status.lostJobs of the SlurmControllerHealth has their ids. Tell their owners.
      - {eval_time: 66m, alertname: SlurmJobsLost}

  - name: a missing fence alerts, a chosen mode does not
    interval: 1m
    input_series:
      - series: slurm_health_condition{resource_namespace="n",resource="r",type="FailoverReady",reason="NoFence"}
        values: 0x20
      - series: slurm_health_condition{resource_namespace="n",resource="s",type="FailoverReady",reason="ModeForbids"}
        values: 0x20
    alert_rule_test:
      - {eval_time: 14m, alertname: SlurmctldFailoverNotReady}
      - eval_time: 16m
        alertname: SlurmctldFailoverNotReady
        exp_alerts:
          - exp_labels: {severity: warning, resource_namespace: "n", resource: r, reason: NoFence}
            exp_annotations:
              summary: "n/r could not fail over: NoFence."
              description: The FailoverReady condition of the SlurmControllerHealth lists what is missing.

  - name: the latch needs a person, the cooldown does not
    interval: 1m
    input_series:
      - series: slurm_health_condition{resource_namespace="n",resource="r",type="NodeRemovalBlocked",reason="LimitReached"}
        values: 1x2
      - series: slurm_health_condition{resource_namespace="n",resource="s",type="NodeRemovalBlocked",reason="Cooldown"}
        values: 1x2
    alert_rule_test:
      - eval_time: 1m
        alertname: SlurmNodeRemovalBlocked
        exp_alerts:
          - exp_labels: {severity: warning, resource_namespace: "n", resource: r}
            exp_annotations:
              summary: Too many nodes have failed under n/r.
              description: Find out why, then annotate the resource with health.slurm.nebius.io/manual-reset=true.

  - name: a refused change alerts until it is mended
    interval: 1m
    input_series:
      - series: slurm_health_workload_condition{resource_namespace="n",resource="r",type="Reconciled",reason="ConfigRejected"}
        values: 0x4 stale
      - series: slurm_health_workload_condition{resource_namespace="n",resource="r",type="Reconciled",reason="Reconciled"}
        values: _x5 1x5
    alert_rule_test:
      - {eval_time: 1m, alertname: SlurmControllerChangeRefused}
      - eval_time: 3m
        alertname: SlurmControllerChangeRefused
        exp_alerts:
          - exp_labels: {severity: warning, resource_namespace: "n", resource: r, reason: ConfigRejected}
            exp_annotations:
              summary: "A change to n/r is not in effect: ConfigRejected."
              description: The Reconciled condition of the SlurmController has the cause and the cure.
      - {eval_time: 8m, alertname: SlurmControllerChangeRefused}

  - name: a change of leader is quiet, and a standby alone is not enough
    interval: 1m
    input_series:
      - {series: 'slurm_health_leader{pod="a"}', values: 1 stale}
      - {series: 'slurm_health_leader{pod="b"}', values: 0 0 1x5 0x10}
    alert_rule_test:
      - {eval_time: 7m, alertname: SlurmHealthControllerDown}
      - eval_time: 14m
        alertname: SlurmHealthControllerDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No slurm-health-controller leads.
              description: slurmctld runs on, but nothing would move it off a failed node.
