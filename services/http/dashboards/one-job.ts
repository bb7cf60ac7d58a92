import { type Dashboard, lines, stat } from './grafana.js'

const JOB = 'namespace=~"$namespace", app_id="$app_id"'

const of = (metric: string, more = ''): string => `tidemark_${metric}{${JOB}${more && `, ${more}`}}`
const rate = (metric: string, more = ''): string => `rate(${of(metric, more)}[$__rate_interval])`
const checkpointQuantile = (quantile: number): string =>
  `histogram_quantile(${quantile}, sum by (le) (${rate('checkpoint_duration_seconds_bucket')}))`
const hits = `sum(${rate('state_cache_hits_total')})`

const PARTITION = '{{topic}} {{partition}}'
const THREAD = '{{instance}} thread {{thread}}'

export const ONE_JOB: Dashboard = {
  uid: 'tidemark-job',
  title: 'Tidemark: one job',
  variables: [
    { name: 'namespace', label: 'Namespace', from: 'tidemark_worker_ready', all: true },
    { name: 'app_id', label: 'Job', from: 'tidemark_worker_ready{namespace=~"$namespace"}' },
  ],
  rows: [
    {
      panels: [
        stat('Reading', 'Records a second, from all sources.', 'short', `sum(${rate('source_read_total')})`),
        stat(
          'Waiting',
          'Records in the source topics that are yet to be read.',
          'short',
          `sum(${of('source_lag_records')})`,
        ),
        stat('Event time behind', 'The clock less the least watermark.', 's', `max(${of('source_lag_seconds')})`),
        stat(
          'Workers not ready',
          'Threads that are joining or restoring.',
          'none',
          `sum(1 - ${of('worker_ready')})`,
          1,
        ),
        stat('Late', 'In the range shown.', 'short', `round(sum(increase(${of('source_late_total')}[$__range])))`),
        stat('Bad', 'In the range shown.', 'short', `round(sum(increase(${of('source_bad_total')}[$__range])))`, 1),
      ],
    },
    {
      title: 'Is it keeping up?',
      panels: [
        lines('Throughput', 'Records a second, read from each source and written to each sink.', 'short', {
          'source:{{source}}': `sum by (source) (${rate('source_read_total')})`,
          '{{step}}': `sum by (step) (${rate('step_records_in_total', 'step=~"sink:.*"')})`,
        }),
        lines(
          'Records waiting',
          'One partition alone has hot keys or a slow worker. All together need more threads.',
          'short',
          {
            [PARTITION]: `max by (topic, partition) (${of('source_lag_records')})`,
          },
        ),
        lines('Event time behind', 'The clock less each watermark. It is never less than the grace.', 's', {
          [PARTITION]: `max by (topic, partition) (${of('source_lag_seconds')})`,
        }),
      ],
    },
    {
      panels: [
        lines('What holds time back', 'Results wait for this partition, shown with how far behind it is.', 's', {
          [PARTITION]: `max by (topic, partition) (${of('source_lag_seconds')} and ${of('source_holds_time_back')} == 1)`,
        }),
        lines('Late, bad and null records', 'Records a second.', 'short', {
          '{{source}} late': `sum by (source) (${rate('source_late_total')})`,
          '{{source}} bad': `sum by (source) (${rate('source_bad_total')})`,
          '{{source}} null': `sum by (source) (${rate('source_null_total')})`,
        }),
        lines('Steps', 'Records a second.', 'short', {
          '{{step}} in': `sum by (step) (${rate('step_records_in_total')})`,
          '{{step}} out': `sum by (step) (${rate('step_records_out_total')})`,
        }),
      ],
    },
    {
      title: 'Checkpoints and state',
      panels: [
        lines('Checkpoint time', 'Mostly the time that the brokers take to commit a transaction.', 's', {
          median: checkpointQuantile(0.5),
          '99th percentile': checkpointQuantile(0.99),
        }),
        lines('Checkpoints', 'Checkpoints a second. An idle job has none.', 'short', {
          committed: `sum(${rate('checkpoint_duration_seconds_count')})`,
          failed: `sum(${rate('checkpoint_failures_total')})`,
        }),
        lines('Checkpoint size', 'What each task writes to Kafka.', 'Bps', {
          'task {{task}}': `sum by (task) (${rate('checkpoint_bytes_total')})`,
        }),
      ],
    },
    {
      panels: [
        lines('State size', 'Steady growth is state that nothing expires.', 'bytes', {
          disk: `sum(${of('state_disk_bytes')})`,
          memory: `sum(${of('state_cache_bytes')})`,
        }),
        lines(
          'Cache hits',
          'The share of state reads that memory answered. A new key is always a miss.',
          'percentunit',
          {
            hits: `${hits} / (${hits} + sum(${rate('state_cache_misses_total')}))`,
          },
        ),
        lines('Restore', 'How much of its changelog each task has read.', 'percentunit', {
          'task {{task}}': `min by (task) (${of('task_restore_ratio')})`,
        }),
      ],
    },
    {
      title: 'Workers',
      panels: [
        lines('Tasks', 'Tasks on each thread.', 'none', { [THREAD]: of('worker_tasks') }),
        lines('Rebalances', 'Each start or stop of a worker causes one.', 'none', {
          rebalances: `round(max(increase(${of('worker_rebalances_total')}[$__rate_interval])))`,
        }),
        lines('Out of service', 'Threads that read nothing, by cause.', 'none', {
          'cannot reach Kafka': `sum(1 - ${of('worker_connected')})`,
          'not ready': `sum(1 - ${of('worker_ready')})`,
          paused: `sum(${of('worker_paused')})`,
        }),
      ],
    },
    {
      panels: [
        lines('CPU', 'Cores in use. Near one for each thread, the process is at its limit.', 'short', {
          '{{instance}}': rate('process_cpu_seconds_total'),
        }),
        lines('Memory', 'Resident memory, with mapped state files.', 'bytes', {
          '{{instance}}': of('process_resident_memory_bytes'),
        }),
        lines('Event-loop delay', 'A long delay is a slow function, or a starved CPU.', 's', {
          [THREAD]: of('worker_event_loop_delay_seconds'),
        }),
      ],
    },
  ],
}
