rule_files: [../../examples/config/alerts.yaml]
tests:
  - name: a node that never comes back is seen, and so is a timer that stops
    interval: 1m
    input_series:
      - series: flurm_fleet_loan_end_timestamp_seconds{node="n1",feature="xyz"}
        values: 600x120
      - series: flurm_fleet_last_pass_timestamp_seconds
        values: 0+60x80 4800x40
    alert_rule_test:
      - { eval_time: 69m, alertname: FlurmNodeNotBack }
      - eval_time: 71m
        alertname: FlurmNodeNotBack
        exp_alerts:
          - exp_labels: { severity: critical, node: n1, feature: xyz }
            exp_annotations: { summary: n1 is not home an hour after its loan to xyz ended }
      - { eval_time: 90m, alertname: FlurmBalanceSilent }
      - eval_time: 105m
        alertname: FlurmBalanceSilent
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: "flurm-reserve balance has stopped: see systemctl status flurm-balance.timer"
