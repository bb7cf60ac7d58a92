# Alerts for live jobs. Every selector holds app_id!="", so replacing that text narrows the file to one job.
groups:
  - name: tidemark-job
    rules:
      - alert: TidemarkJobGone
        expr: |
          max by (namespace, app_id) (max_over_time(tidemark_process_info{app_id!=""}[1h]))
          unless max by (namespace, app_id) (tidemark_process_info{app_id!=""})
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "No process of {{ $labels.app_id }} answers."
          runbook: docs/operating/runbook.md#tidemarkjobgone

      - alert: TidemarkProcessDown
        expr: |
          max by (namespace, app_id, job, instance) (max_over_time(tidemark_process_info{app_id!=""}[1d]))
          and on (job, instance) up == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The process of {{ $labels.app_id }} at {{ $labels.instance }} does not answer."
          runbook: docs/operating/runbook.md#tidemarkprocessdown

      - alert: TidemarkStalled
        expr: max by (namespace, app_id, instance) (tidemark_worker_stalled_seconds{app_id!=""}) > 60
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "A thread of {{ $labels.app_id }} at {{ $labels.instance }} has stood still for {{ $value | humanizeDuration }}."
          runbook: docs/operating/runbook.md#tidemarkstalled

      - alert: TidemarkKafkaUnreachable
        expr: min by (namespace, app_id, instance) (tidemark_worker_connected{app_id!=""}) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.app_id }} at {{ $labels.instance }} cannot reach Kafka."
          runbook: docs/operating/runbook.md#tidemarkkafkaunreachable

      - alert: TidemarkNotReady
        expr: |
          min by (namespace, app_id, instance) (
            tidemark_worker_ready{app_id!=""} and tidemark_worker_connected{app_id!=""} == 1
          ) == 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.app_id }} at {{ $labels.instance }} is still joining or restoring."
          runbook: docs/operating/runbook.md#tidemarknotready

      # More than a minute's reading waits, and it is not shrinking. Transaction markers alone never reach 1,000.
      - alert: TidemarkFallingBehind
        expr: |
          sum by (namespace, app_id) (tidemark_source_lag_records{app_id!=""}) > 1000
          > 60 * sum by (namespace, app_id) (rate(tidemark_source_read_total{app_id!=""}[5m]))
          unless sum by (namespace, app_id) (deriv(tidemark_source_lag_records{app_id!=""}[10m])) < 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.app_id }} is falling behind: {{ $value | humanize }} records wait."
          runbook: docs/operating/runbook.md#tidemarkfallingbehind

      # By source, since sources differ in grace, and not against the clock, which leaves every quiet job behind.
      - alert: TidemarkTimeHeldBack
        expr: |
          max by (namespace, app_id, source) (tidemark_source_watermark_seconds{app_id!=""})
          - min by (namespace, app_id, source) (tidemark_source_watermark_seconds{app_id!=""}) > 600
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "A partition of {{ $labels.source }} in {{ $labels.app_id }} trails the others by {{ $value | humanizeDuration }}."
          runbook: docs/operating/runbook.md#tidemarktimeheldback

      # The second half is for records that came before a new series' first scrape, which increase() cannot see.
      - alert: TidemarkBadRecords
        expr: |
          sum by (namespace, app_id, source) (increase(tidemark_source_bad_total{app_id!=""}[15m])) > 0
          or sum by (namespace, app_id, source) (
            tidemark_source_bad_total{app_id!=""} unless tidemark_source_bad_total{app_id!=""} offset 15m
          ) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.app_id }} has sent records of {{ $labels.source }} to its dead-letter topic."
          runbook: docs/operating/runbook.md#tidemarkbadrecords

      - alert: TidemarkLateRecords
        expr: |
          sum by (namespace, app_id, source) (rate(tidemark_source_late_total{app_id!=""}[5m]))
          / sum by (namespace, app_id, source) (rate(tidemark_source_read_total{app_id!=""}[5m])) > 0.01
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of {{ $labels.source }} in {{ $labels.app_id }} is late."
          runbook: docs/operating/runbook.md#tidemarklaterecords

      # A rebalance or a broker's restart fails each task once or twice, and is over before this fires.
      - alert: TidemarkCheckpointsFailing
        expr: sum by (namespace, app_id) (increase(tidemark_checkpoint_failures_total{app_id!=""}[5m])) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Checkpoints of {{ $labels.app_id }} keep failing."
          runbook: docs/operating/runbook.md#tidemarkcheckpointsfailing

      - alert: TidemarkRebalancing
        expr: max by (namespace, app_id) (increase(tidemark_worker_rebalances_total{app_id!=""}[10m])) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.app_id }} has been rebalancing again and again for half an hour."
          runbook: docs/operating/runbook.md#tidemarkrebalancing

      - alert: TidemarkPaused
        expr: max by (namespace, app_id, instance) (tidemark_worker_paused{app_id!=""}) == 1
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.app_id }} at {{ $labels.instance }} has been paused for half an hour."
          runbook: docs/operating/runbook.md#tidemarkpaused
