# For `promtool test rules`. Each value is one minute.
rule_files: [../../../helm/tidemark/rules/job.yaml]
evaluation_interval: 1m
tests:
  - name: one process leaves, and later the last
    interval: 1m
    input_series:
      - { series: 'tidemark_process_info{app_id="candles", instance="a"}', values: "1x5 stale" }
      - { series: 'tidemark_process_info{app_id="candles", instance="b"}', values: "1x20 stale" }
    alert_rule_test:
      - { alertname: TidemarkJobGone, eval_time: 15m, exp_alerts: [] }
      - { alertname: TidemarkJobGone, eval_time: 23m, exp_alerts: [] }
      - alertname: TidemarkJobGone
        eval_time: 27m
        exp_alerts:
          - exp_labels: { app_id: candles, severity: critical }
            exp_annotations:
              summary: "No process of candles answers."
              runbook: docs/operating/runbook.md#tidemarkjobgone

  - name: a short restart, then a crash; another program is down throughout
    interval: 1m
    input_series:
      - { series: 'tidemark_process_info{app_id="candles", instance="a", job="t"}', values: "1x5 stale _ 1x10 stale" }
      - { series: 'up{instance="a", job="t"}', values: "1x5 0 0 1x10 0x20" }
      - { series: 'up{instance="z", job="t"}', values: "0x40" }
    alert_rule_test:
      - { alertname: TidemarkProcessDown, eval_time: 7m, exp_alerts: [] }
      - { alertname: TidemarkProcessDown, eval_time: 15m, exp_alerts: [] }
      - alertname: TidemarkProcessDown
        eval_time: 26m
        exp_alerts:
          - exp_labels: { app_id: candles, instance: a, job: t, severity: warning }
            exp_annotations:
              summary: "The process of candles at a does not answer."
              runbook: docs/operating/runbook.md#tidemarkprocessdown

  - name: a slow function, then a hang
    interval: 1m
    input_series:
      - {
          series: 'tidemark_worker_stalled_seconds{app_id="candles", instance="a", thread="0"}',
          values: "0 40 70 0 0 0+60x10",
        }
    alert_rule_test:
      - { alertname: TidemarkStalled, eval_time: 2m, exp_alerts: [] }
      - { alertname: TidemarkStalled, eval_time: 4m, exp_alerts: [] }
      - alertname: TidemarkStalled
        eval_time: 8m
        exp_alerts:
          - exp_labels: { app_id: candles, instance: a, severity: critical }
            exp_annotations:
              summary: "A thread of candles at a has stood still for 3m 0s."
              runbook: docs/operating/runbook.md#tidemarkstalled

  - name: a broker's restart, then an outage
    interval: 1m
    input_series:
      - { series: 'tidemark_worker_connected{app_id="candles", instance="a", thread="0"}', values: "1 0 0 1x5 0x10" }
    alert_rule_test:
      - { alertname: TidemarkKafkaUnreachable, eval_time: 2m, exp_alerts: [] }
      - { alertname: TidemarkKafkaUnreachable, eval_time: 8m, exp_alerts: [] }
      - alertname: TidemarkKafkaUnreachable
        eval_time: 15m
        exp_alerts:
          - exp_labels: { app_id: candles, instance: a, severity: critical }
            exp_annotations:
              summary: "candles at a cannot reach Kafka."
              runbook: docs/operating/runbook.md#tidemarkkafkaunreachable

  - name: a restore of ten minutes, then one that does not end; an outage has its own alert
    interval: 1m
    input_series:
      - { series: 'tidemark_worker_ready{app_id="candles", instance="a"}', values: "0x10 1x5 0x20" }
      - { series: 'tidemark_worker_connected{app_id="candles", instance="a"}', values: "1x40" }
      - { series: 'tidemark_worker_ready{app_id="candles", instance="b"}', values: "0x40" }
      - { series: 'tidemark_worker_connected{app_id="candles", instance="b"}', values: "0x40" }
    alert_rule_test:
      - { alertname: TidemarkNotReady, eval_time: 10m, exp_alerts: [] }
      - { alertname: TidemarkNotReady, eval_time: 16m, exp_alerts: [] }
      - alertname: TidemarkNotReady
        eval_time: 35m
        exp_alerts:
          - exp_labels: { app_id: candles, instance: a, severity: warning }
            exp_annotations:
              summary: "candles at a is still joining or restoring."
              runbook: docs/operating/runbook.md#tidemarknotready

  - name: a steady lag of ten seconds
    interval: 1m
    input_series:
      - { series: 'tidemark_source_lag_records{app_id="candles"}', values: "10000x30" }
      - { series: 'tidemark_source_read_total{app_id="candles"}', values: "0+60000x30" }
    alert_rule_test:
      - { alertname: TidemarkFallingBehind, eval_time: 30m, exp_alerts: [] }

  - name: a large backlog that shrinks
    interval: 1m
    input_series:
      - { series: 'tidemark_source_lag_records{app_id="candles"}', values: "9000000-100000x30" }
      - { series: 'tidemark_source_read_total{app_id="candles"}', values: "0+120000x30" }
    alert_rule_test:
      - { alertname: TidemarkFallingBehind, eval_time: 30m, exp_alerts: [] }

  - name: an idle job with a few markers unread
    interval: 1m
    input_series:
      - { series: 'tidemark_source_lag_records{app_id="candles"}', values: "4x30" }
      - { series: 'tidemark_source_read_total{app_id="candles"}', values: "500x30" }
    alert_rule_test:
      - { alertname: TidemarkFallingBehind, eval_time: 30m, exp_alerts: [] }

  - name: a backlog that grows
    interval: 1m
    input_series:
      - { series: 'tidemark_source_lag_records{app_id="candles"}', values: "0+50000x30" }
      - { series: 'tidemark_source_read_total{app_id="candles"}', values: "0+60000x30" }
    alert_rule_test:
      - { alertname: TidemarkFallingBehind, eval_time: 5m, exp_alerts: [] }
      - alertname: TidemarkFallingBehind
        eval_time: 20m
        exp_alerts:
          - exp_labels: { app_id: candles, severity: critical }
            exp_annotations:
              summary: "candles is falling behind: 1M records wait."
              runbook: docs/operating/runbook.md#tidemarkfallingbehind

  - name: a backlog that nothing reads
    interval: 1m
    input_series:
      - { series: 'tidemark_source_lag_records{app_id="candles"}', values: "5000x30" }
      - { series: 'tidemark_source_read_total{app_id="candles"}', values: "500x30" }
    alert_rule_test:
      - alertname: TidemarkFallingBehind
        eval_time: 20m
        exp_alerts:
          - exp_labels: { app_id: candles, severity: critical }
            exp_annotations:
              summary: "candles is falling behind: 5k records wait."
              runbook: docs/operating/runbook.md#tidemarkfallingbehind

  - name: all input goes quiet, and another source has a longer grace
    interval: 1m
    input_series:
      - {
          series: 'tidemark_source_watermark_seconds{app_id="candles", source="trades", partition="0"}',
          values: "90000x40",
        }
      - {
          series: 'tidemark_source_watermark_seconds{app_id="candles", source="trades", partition="1"}',
          values: "90005x40",
        }
      - {
          series: 'tidemark_source_watermark_seconds{app_id="candles", source="quotes", partition="0"}',
          values: "3600x40",
        }
    alert_rule_test:
      - { alertname: TidemarkTimeHeldBack, eval_time: 40m, exp_alerts: [] }

  - name: one partition stands still
    interval: 1m
    input_series:
      - {
          series: 'tidemark_source_watermark_seconds{app_id="candles", source="trades", partition="0"}',
          values: "1000x40",
        }
      - {
          series: 'tidemark_source_watermark_seconds{app_id="candles", source="trades", partition="1"}',
          values: "1000+60x40",
        }
    alert_rule_test:
      - { alertname: TidemarkTimeHeldBack, eval_time: 15m, exp_alerts: [] }
      - alertname: TidemarkTimeHeldBack
        eval_time: 30m
        exp_alerts:
          - exp_labels: { app_id: candles, source: trades, severity: warning }
            exp_annotations:
              summary: "A partition of trades in candles trails the others by 30m 0s."
              runbook: docs/operating/runbook.md#tidemarktimeheldback

  - name: one bad record
    interval: 1m
    input_series:
      - { series: 'tidemark_source_bad_total{app_id="candles", source="trades"}', values: "0x20 1x30" }
    alert_rule_test:
      - { alertname: TidemarkBadRecords, eval_time: 19m, exp_alerts: [] }
      - { alertname: TidemarkBadRecords, eval_time: 45m, exp_alerts: [] }
      - alertname: TidemarkBadRecords
        eval_time: 22m
        exp_alerts:
          - exp_labels: { app_id: candles, source: trades, severity: warning }
            exp_annotations:
              summary: "candles has sent records of trades to its dead-letter topic."
              runbook: docs/operating/runbook.md#tidemarkbadrecords

  - name: a bad record before the first scrape
    interval: 1m
    input_series:
      - { series: 'tidemark_source_bad_total{app_id="candles", source="trades"}', values: "1x30" }
    alert_rule_test:
      - { alertname: TidemarkBadRecords, eval_time: 20m, exp_alerts: [] }
      - alertname: TidemarkBadRecords
        eval_time: 2m
        exp_alerts:
          - exp_labels: { app_id: candles, source: trades, severity: warning }
            exp_annotations:
              summary: "candles has sent records of trades to its dead-letter topic."
              runbook: docs/operating/runbook.md#tidemarkbadrecords

  - name: one in a thousand is late, then one in twenty
    interval: 1m
    input_series:
      - { series: 'tidemark_source_late_total{app_id="candles", source="trades"}', values: "0+1x20 70+50x20" }
      - { series: 'tidemark_source_read_total{app_id="candles", source="trades"}', values: "0+1000x41" }
    alert_rule_test:
      - { alertname: TidemarkLateRecords, eval_time: 20m, exp_alerts: [] }
      - alertname: TidemarkLateRecords
        eval_time: 40m
        exp_alerts:
          - exp_labels: { app_id: candles, source: trades, severity: warning }
            exp_annotations:
              summary: "5% of trades in candles is late."
              runbook: docs/operating/runbook.md#tidemarklaterecords

  - name: a burst of failures, then a steady run of them
    interval: 1m
    input_series:
      - { series: 'tidemark_checkpoint_failures_total{app_id="candles"}', values: "0 0 12x20 13+1x20" }
    alert_rule_test:
      - { alertname: TidemarkCheckpointsFailing, eval_time: 4m, exp_alerts: [] }
      - { alertname: TidemarkCheckpointsFailing, eval_time: 20m, exp_alerts: [] }
      - alertname: TidemarkCheckpointsFailing
        eval_time: 40m
        exp_alerts:
          - exp_labels: { app_id: candles, severity: warning }
            exp_annotations:
              summary: "Checkpoints of candles keep failing."
              runbook: docs/operating/runbook.md#tidemarkcheckpointsfailing

  - name: a rolling restart, then a worker that keeps dropping out
    interval: 1m
    input_series:
      - { series: 'tidemark_worker_rebalances_total{app_id="candles"}', values: "1+2x8 17x30 18+1x40" }
    alert_rule_test:
      - { alertname: TidemarkRebalancing, eval_time: 10m, exp_alerts: [] }
      - { alertname: TidemarkRebalancing, eval_time: 35m, exp_alerts: [] }
      - alertname: TidemarkRebalancing
        eval_time: 75m
        exp_alerts:
          - exp_labels: { app_id: candles, severity: warning }
            exp_annotations:
              summary: "candles has been rebalancing again and again for half an hour."
              runbook: docs/operating/runbook.md#tidemarkrebalancing

  - name: a short pause, then a forgotten one
    interval: 1m
    input_series:
      - { series: 'tidemark_worker_paused{app_id="candles", instance="a"}', values: "1x10 0 1x40" }
    alert_rule_test:
      - { alertname: TidemarkPaused, eval_time: 10m, exp_alerts: [] }
      - { alertname: TidemarkPaused, eval_time: 30m, exp_alerts: [] }
      - alertname: TidemarkPaused
        eval_time: 45m
        exp_alerts:
          - exp_labels: { app_id: candles, instance: a, severity: warning }
            exp_annotations:
              summary: "candles at a has been paused for half an hour."
              runbook: docs/operating/runbook.md#tidemarkpaused
