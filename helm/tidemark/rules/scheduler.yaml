# Alerts for schedulers. Those on one history report the same runs, so each workflow's series are merged.
groups:
  - name: tidemark-scheduler
    rules:
      - alert: TidemarkWorkflowFailed
        expr: |
          max by (namespace, workflow) (
            tidemark_workflow_failure_time_seconds > tidemark_workflow_success_time_seconds
            or tidemark_workflow_failure_time_seconds > time() - 900 > 0
          )
        labels: { severity: warning }
        annotations:
          summary: "A run of {{ $labels.workflow }} failed."
          runbook: docs/operating/runbook.md#tidemarkworkflowfailed

      - alert: TidemarkWorkflowOverdue
        expr: max by (namespace, workflow) (tidemark_workflow_overdue_runs) > 0
        labels: { severity: warning }
        annotations:
          summary: "A run of {{ $labels.workflow }} is taking too long."
          runbook: docs/operating/runbook.md#tidemarkworkflowoverdue

      - alert: TidemarkWorkflowMissed
        expr: max by (namespace, workflow) (tidemark_workflow_miss_time_seconds > 0) > time() - 3600
        labels: { severity: warning }
        annotations:
          summary: "A scheduled run of {{ $labels.workflow }} was missed."
          runbook: docs/operating/runbook.md#tidemarkworkflowmissed

      - alert: TidemarkSchedulerStopped
        expr: time() - max by (namespace, job) (max_over_time(tidemark_scheduler_tick_time_seconds[1d])) > 120
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: "No scheduler of {{ $labels.job }} is starting runs."
          runbook: docs/operating/runbook.md#tidemarkschedulerstopped

      - alert: TidemarkSchedulerMisconfigured
        expr: max by (namespace, job) (tidemark_scheduler_problems) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "A scheduler of {{ $labels.job }} cannot use a workflow or its settings."
          runbook: docs/operating/runbook.md#tidemarkschedulermisconfigured
