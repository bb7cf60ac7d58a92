import { type Dashboard, lines, stat } from './grafana.js'

const of = (metric: string): string => `tidemark_${metric}{namespace=~"$namespace", app_id!=""}`
const rate = (metric: string): string => `rate(${of(metric)}[$__rate_interval])`
const increase = (metric: string): string => `round(increase(${of(metric)}[$__range]))`
const byJob = (how: 'sum' | 'max', series: string): string => `${how} by (namespace, app_id) (${series})`
const column = (name: string, id: string, value: unknown): object => ({
  matcher: { id: 'byName', options: name },
  properties: [{ id, value }],
})

const JOB = '{{namespace}} {{app_id}}'
const JOB_LINK = {
  title: "This job's dashboard",
  url: `/d/tidemark-job?var-app_id=\${__value.raw}&\${namespace:queryparam}&\${datasource:queryparam}&\${__url_time_range}`,
}

export const ALL_JOBS: Dashboard = {
  uid: 'tidemark-jobs',
  title: 'Tidemark: all jobs',
  variables: [{ name: 'namespace', label: 'Namespace', from: 'tidemark_worker_ready', all: true }],
  rows: [
    {
      panels: [
        stat('Jobs', 'Jobs with a running worker.', 'none', `count(${byJob('max', of('worker_ready'))})`),
        stat(
          'Workers not ready',
          'Threads that are joining or restoring.',
          'none',
          `sum(1 - ${of('worker_ready')})`,
          1,
        ),
        stat('Reading', 'Records a second.', 'short', `sum(${rate('source_read_total')})`),
        stat('Bad', 'Bad records in the range shown.', 'short', `sum(${increase('source_bad_total')})`, 1),
      ],
    },
    {
      panels: [
        {
          type: 'table',
          title: 'Jobs',
          description: 'Late and bad records are counted over the range shown. A name leads to its dashboard.',
          unit: 'short',
          queries: {
            'Ready workers': byJob('sum', of('worker_ready')),
            'Records a second': byJob('sum', rate('source_read_total')),
            Waiting: byJob('sum', of('source_lag_records')),
            'Event time behind': byJob('max', of('source_lag_seconds')),
            Late: byJob('sum', increase('source_late_total')),
            Bad: byJob('sum', increase('source_bad_total')),
          },
          overrides: [column('Event time behind', 'unit', 's'), column('app_id', 'links', [JOB_LINK])],
        },
      ],
    },
    {
      panels: [
        lines('Throughput', 'Records read a second.', 'short', { [JOB]: byJob('sum', rate('source_read_total')) }),
        lines('Records waiting', 'Yet to be read.', 'short', { [JOB]: byJob('sum', of('source_lag_records')) }),
        lines('Event time behind', 'The clock less the least watermark.', 's', {
          [JOB]: byJob('max', of('source_lag_seconds')),
        }),
      ],
    },
    {
      panels: [
        lines('CPU', 'Cores in use.', 'short', { [JOB]: byJob('sum', rate('process_cpu_seconds_total')) }),
        lines('Memory', 'Resident memory.', 'bytes', { [JOB]: byJob('sum', of('process_resident_memory_bytes')) }),
        lines('State size', 'On disk.', 'bytes', { [JOB]: byJob('sum', of('state_disk_bytes')) }),
      ],
    },
  ],
}
