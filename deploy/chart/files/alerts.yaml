# Both replicas export every series, so each rule merges them.
groups:
  - name: slurm-health
    rules:
      - alert: SlurmctldDown
        expr: max by (resource_namespace, resource) (slurm_health_condition{type="Healthy"}) < 1
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "slurmctld of {{ $labels.resource_namespace }}/{{ $labels.resource }} is not known to answer."
          description: The Remediating condition of the SlurmControllerHealth says what is being waited for.
      - alert: SlurmctldRecoveryStuck
        expr: max by (resource_namespace, resource, reason) (slurm_health_condition{type="Remediating", reason=~"Overdue|DetachStuck"}) > -1
        labels: {severity: critical}
        annotations:
          summary: "The recovery of {{ $labels.resource_namespace }}/{{ $labels.resource }} needs a person: {{ $labels.reason }}."
          description: The Remediating condition of the SlurmControllerHealth says what to do.
      - alert: SlurmctldNotDurable
        expr: max by (resource_namespace, resource, reason) (slurm_health_condition{type="Durable", reason!="TurnedOff"}) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A crash of {{ $labels.resource_namespace }}/{{ $labels.resource }} could lose acknowledged jobs: {{ $labels.reason }}."
          description: The Durable condition of the SlurmControllerHealth has the cause.
      - alert: SlurmSnapshotsFailing
        expr: max by (resource_namespace, resource) (slurm_health_condition{type="Snapshots"}) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The state of {{ $labels.resource_namespace }}/{{ $labels.resource }} gets no snapshots."
          description: The Snapshots condition of the SlurmControllerHealth has the cause.
      - alert: SlurmHealthCrdStale
        expr: max by (resource_namespace, resource) (slurm_health_condition{type="Monitoring", reason="StaleCrd"}) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The CRD of {{ $labels.resource_namespace }}/{{ $labels.resource }} is older than the controller."
          description: Run kubectl apply -f deploy/crds, which helm upgrade does not do.
      - alert: SlurmJobsLost
        expr: time() - max by (resource_namespace, resource) (slurm_health_last_job_loss_timestamp_seconds) < 3600
        labels: {severity: warning}
        annotations:
          summary: "A crash of {{ $labels.resource_namespace }}/{{ $labels.resource }} lost jobs."
          description: status.lostJobs of the SlurmControllerHealth has their ids. Tell their owners.
      - alert: SlurmctldFailoverNotReady
        expr: max by (resource_namespace, resource, reason) (slurm_health_condition{type="FailoverReady", reason!="ModeForbids"}) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.resource_namespace }}/{{ $labels.resource }} could not fail over: {{ $labels.reason }}."
          description: The FailoverReady condition of the SlurmControllerHealth lists what is missing.
      - alert: SlurmNodeRemovalBlocked
        expr: max by (resource_namespace, resource) (slurm_health_condition{type="NodeRemovalBlocked", reason="LimitReached"}) == 1
        labels: {severity: warning}
        annotations:
          summary: "Too many nodes have failed under {{ $labels.resource_namespace }}/{{ $labels.resource }}."
          description: Find out why, then annotate the resource with health.slurm.nebius.io/manual-reset=true.
      - alert: SlurmControllerChangeRefused
        expr: max by (resource_namespace, resource, reason) (slurm_health_workload_condition{type="Reconciled"}) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "A change to {{ $labels.resource_namespace }}/{{ $labels.resource }} is not in effect: {{ $labels.reason }}."
          description: The Reconciled condition of the SlurmController has the cause and the cure.
      - alert: SlurmHealthControllerDown
        expr: absent(slurm_health_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No slurm-health-controller leads.
          description: slurmctld runs on, but nothing would move it off a failed node.
