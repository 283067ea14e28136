# Prometheus rules for the metrics of flurm-reserve balance: set metrics_file under [balance].
groups:
  - name: flurm-lending
    rules:
      - alert: FlurmNodeNotBack
        expr: time() - flurm_fleet_loan_end_timestamp_seconds > 3600
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.node }} is not home an hour after its loan to {{ $labels.feature }} ended"
      - alert: FlurmNodeNeedsAPerson
        expr: flurm_fleet_node_alert == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.node }} is {{ $labels.alert }}: see flurm-status --all"
      - alert: FlurmClusterUnseen
        expr: flurm_fleet_cluster_up == 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.cluster }} cannot be read, so its loans cannot end"
      - alert: FlurmFeatureHalted
        expr: flurm_fleet_halted == 1
        labels: { severity: critical }
        annotations:
          summary: "Nodes keep breaking at {{ $labels.feature }}, which gets no more by itself"
      - alert: FlurmBalanceFailing
        expr: flurm_fleet_pass_failures > 0 or flurm_fleet_untold_events > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "A part of each pass, or its hook, fails: see journalctl -t flurm-balance"
      - alert: FlurmBalanceSilent
        expr: >-
          time() - flurm_fleet_last_pass_timestamp_seconds > 900
          or absent(flurm_fleet_last_pass_timestamp_seconds)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "flurm-reserve balance has stopped: see systemctl status flurm-balance.timer"
