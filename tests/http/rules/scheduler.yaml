# For `promtool test rules`. Each value is one minute, and the clock starts at 0.
rule_files: [../../../helm/tidemark/rules/scheduler.yaml]
evaluation_interval: 1m
tests:
  - name: one workflow fails for good, one fails once, and one has never run; two schedulers report the first
    interval: 1m
    input_series:
      - { series: 'tidemark_workflow_failure_time_seconds{workflow="lasting", instance="a"}', values: "0x9 600x50" }
      - { series: 'tidemark_workflow_success_time_seconds{workflow="lasting", instance="a"}', values: "0 60x59" }
      - { series: 'tidemark_workflow_failure_time_seconds{workflow="lasting", instance="b"}', values: "0x9 600x50" }
      - { series: 'tidemark_workflow_success_time_seconds{workflow="lasting", instance="b"}', values: "0 60x59" }
      - { series: 'tidemark_workflow_failure_time_seconds{workflow="once"}', values: "0x9 590x50" }
      - { series: 'tidemark_workflow_success_time_seconds{workflow="once"}', values: "0x9 595x50" }
      - { series: 'tidemark_workflow_failure_time_seconds{workflow="new"}', values: "0x60" }
      - { series: 'tidemark_workflow_success_time_seconds{workflow="new"}', values: "0x60" }
    alert_rule_test:
      - { alertname: TidemarkWorkflowFailed, eval_time: 5m, exp_alerts: [] }
      - alertname: TidemarkWorkflowFailed
        eval_time: 11m
        exp_alerts:
          - &lasting
            exp_labels: { workflow: lasting, severity: warning }
            exp_annotations:
              summary: "A run of lasting failed."
              runbook: docs/operating/runbook.md#tidemarkworkflowfailed
          - exp_labels: { workflow: once, severity: warning }
            exp_annotations:
              summary: "A run of once failed."
              runbook: docs/operating/runbook.md#tidemarkworkflowfailed
      - alertname: TidemarkWorkflowFailed
        eval_time: 50m
        exp_alerts:
          - *lasting

  - name: a run is overdue, then ends
    interval: 1m
    input_series:
      - { series: 'tidemark_workflow_overdue_runs{workflow="orders"}', values: "0x5 1x5 0x5" }
    alert_rule_test:
      - { alertname: TidemarkWorkflowOverdue, eval_time: 4m, exp_alerts: [] }
      - { alertname: TidemarkWorkflowOverdue, eval_time: 14m, exp_alerts: [] }
      - alertname: TidemarkWorkflowOverdue
        eval_time: 8m
        exp_alerts:
          - exp_labels: { workflow: orders, severity: warning }
            exp_annotations:
              summary: "A run of orders is taking too long."
              runbook: docs/operating/runbook.md#tidemarkworkflowoverdue

  - name: a missed slot alerts for an hour
    interval: 1m
    input_series:
      - { series: 'tidemark_workflow_miss_time_seconds{workflow="orders"}', values: "0x9 600x80" }
    alert_rule_test:
      - { alertname: TidemarkWorkflowMissed, eval_time: 5m, exp_alerts: [] }
      - { alertname: TidemarkWorkflowMissed, eval_time: 75m, exp_alerts: [] }
      - alertname: TidemarkWorkflowMissed
        eval_time: 11m
        exp_alerts:
          - exp_labels: { workflow: orders, severity: warning }
            exp_annotations:
              summary: "A scheduled run of orders was missed."
              runbook: docs/operating/runbook.md#tidemarkworkflowmissed

  - name: one scheduler loses the history, and later the other dies
    interval: 1m
    input_series:
      - { series: 'tidemark_scheduler_tick_time_seconds{job="s", instance="a"}', values: "0+60x5 300x40" }
      - { series: 'tidemark_scheduler_tick_time_seconds{job="s", instance="b"}', values: "0+60x20 stale" }
    alert_rule_test:
      - { alertname: TidemarkSchedulerStopped, eval_time: 19m, exp_alerts: [] }
      - alertname: TidemarkSchedulerStopped
        eval_time: 30m
        exp_alerts:
          - exp_labels: { job: s, severity: critical }
            exp_annotations:
              summary: "No scheduler of s is starting runs."
              runbook: docs/operating/runbook.md#tidemarkschedulerstopped

  - name: a broken edit that is mended at once, and one that is not
    interval: 1m
    input_series:
      - { series: 'tidemark_scheduler_problems{job="s"}', values: "0 1 1 0x5 1x20" }
    alert_rule_test:
      - { alertname: TidemarkSchedulerMisconfigured, eval_time: 2m, exp_alerts: [] }
      - alertname: TidemarkSchedulerMisconfigured
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: s, severity: warning }
            exp_annotations:
              summary: "A scheduler of s cannot use a workflow or its settings."
              runbook: docs/operating/runbook.md#tidemarkschedulermisconfigured
