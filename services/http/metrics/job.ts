import { CHECKPOINT_SECONDS, type TaskReport, type WorkerReport } from '../../engine/reports/job.js'
import { partitionReportsOf, secondsBehind, sum, tasksOf } from '../job/reports.js'
import { type Metric, type MetricReading, metricsOf, toSeconds } from './metric.js'

type Workers = readonly WorkerReport[]

// Counters are kept apart by task: a sum over tasks would fall when one leaves, which Prometheus takes for a restart.
const ofWorker = metricsOf(['thread'], (workers: Workers) => workers.map((each) => [{ thread: each.thread }, each]))
const ofTask = metricsOf(['task'], (workers: Workers) => tasksOf(workers).map((each) => [{ task: each.task }, each]))
const ofPhase = metricsOf(['task', 'phase'], (workers: Workers) =>
  tasksOf(workers).map(({ task, phase }) => [{ task, phase }, 1]),
)
const ofStep = metricsOf(['task', 'step'], (workers: Workers) =>
  tasksOf(workers).flatMap(({ task, steps }) => steps.map((step) => [{ task, step: step.id }, step] as const)),
)
const ofCounter = metricsOf(['task', 'name'], (workers: Workers) =>
  tasksOf(workers).flatMap(({ task, counters }) =>
    Object.entries(counters).map(([name, count]) => [{ task, name }, count] as const),
  ),
)
const ofCollection = metricsOf(['task', 'step', 'collection'], (workers: Workers) =>
  tasksOf(workers).flatMap(({ task, state }) =>
    state.collections.map(({ step, name, bytes }) => [{ task, step, collection: name }, bytes] as const),
  ),
)
const ofMissingField = metricsOf(['task', 'step', 'field'], (workers: Workers) =>
  tasksOf(workers).flatMap(({ task, missingFields = [] }) =>
    missingFields.map((each) => [{ task, ...each }, 1] as const),
  ),
)
const ofPartition = metricsOf(['source', 'topic', 'partition'], (workers: Workers) =>
  partitionReportsOf(workers).map((each) => [
    { source: each.source, topic: each.topic, partition: each.partition },
    each,
  ]),
)

function checkpointDurations({ task, checkpoints: { durations, seconds } }: TaskReport): MetricReading[] {
  return [
    ...[...CHECKPOINT_SECONDS, '+Inf'].map(
      (le, index): MetricReading => [{ task, le }, sum(durations.slice(0, index + 1), Number), '_bucket'],
    ),
    [{ task }, seconds, '_sum'],
    [{ task }, sum(durations, Number), '_count'],
  ]
}

export const JOB_METRICS: readonly Metric<Workers>[] = [
  ofPartition('tidemark_source_read_total', 'Records read: admitted + late + bad + null + other type.', (p) => p.read),
  ofPartition('tidemark_source_admitted_total', 'Records that entered the topology on time.', (p) => p.admitted),
  ofPartition('tidemark_source_late_total', 'Records that came after their watermark, and were kept.', (p) => p.late),
  ofPartition('tidemark_source_bad_total', 'Records sent to the dead-letter topic.', (p) => p.bad),
  ofPartition('tidemark_source_null_total', 'Records with a null value.', (p) => p.null),
  ofPartition('tidemark_source_other_type_total', 'Records passed over for their type.', (p) => p.otherType),
  ofPartition('tidemark_source_lag_records', "Offsets from the position to the partition's end.", (p) => p.lag),
  ofPartition('tidemark_source_lag_seconds', 'The wall clock less the watermark, so it includes the grace.', (p) =>
    secondsBehind(p.watermark, Date.now()),
  ),
  ofPartition('tidemark_source_watermark_seconds', 'The watermark, as a Unix time.', (p) => toSeconds(p.watermark)),
  ofPartition('tidemark_source_holds_time_back', "1 if it has the job's least watermark.", (p) => p.holdsTimeBack),
  ofPartition('tidemark_source_quiet', '1 if it has had nothing to read for a second.', (p) => p.quiet),
  ofPartition('tidemark_source_paused', '1 if it waits because it is far ahead of the others.', (p) => p.paused),

  ofStep('tidemark_step_records_in_total', 'Records that a step took.', (step) => step.recordsIn),
  ofStep('tidemark_step_records_out_total', 'Records that a step gave.', (step) => step.recordsOut),
  ofStep(
    'tidemark_step_busy_seconds_total',
    'Time spent in a step, or waiting for a `call`.',
    (step) => step.busySeconds,
  ),
  ofStep('tidemark_step_dead_letters_total', "A step's results that `onError` kept.", (step) => step.deadLetters),
  ofStep('tidemark_step_watermark_seconds', "A stateful step's watermark, as a Unix time.", (step) =>
    toSeconds(step.watermark),
  ),
  ofMissingField('tidemark_step_missing_field', '1 for a field that a step names and no row has had.', (one) => one),
  ofCounter('tidemark_user_events_total', "The topology's own counters.", (count) => count),

  {
    name: 'tidemark_checkpoint_duration_seconds',
    type: 'histogram',
    help: 'How long checkpoints took.',
    labels: ['task'],
    read: (workers) => tasksOf(workers).flatMap(checkpointDurations),
  },
  ofTask('tidemark_checkpoint_bytes_total', 'Bytes that checkpoints wrote.', (task) => task.checkpoints.bytes),
  ofTask('tidemark_checkpoint_failures_total', 'Checkpoints that failed.', (task) => task.checkpoints.failures),
  ofTask('tidemark_checkpoint_last_time_seconds', 'When it last committed. An idle task commits nothing.', (task) =>
    toSeconds(task.checkpoints.lastAt),
  ),

  ofCollection('tidemark_state_bytes', "A collection of a step's state, as stored.", (bytes) => bytes),
  ofTask('tidemark_state_disk_bytes', 'State on disk.', (task) => task.state.diskBytes),
  ofTask('tidemark_state_cache_bytes', 'State in memory.', (task) => task.state.cacheBytes),
  ofTask('tidemark_state_cache_hits_total', 'Reads of state that memory answered.', (task) => task.state.cacheHits),
  ofTask('tidemark_state_cache_misses_total', 'Reads of state that went to disk.', (task) => task.state.cacheMisses),

  ofPhase('tidemark_task_phase', '1 for its phase: restoring, running, recovering or finished.', (one) => one),
  ofTask('tidemark_task_throttled', "1 while a quota of Kafka's holds it back.", (task) => task.throttled),
  ofTask(
    'tidemark_task_blocked',
    '1 while it waits for a transaction that stays open.',
    (task) => task.blocked !== null,
  ),
  ofTask('tidemark_task_restore_ratio', 'How much of its latest restore is done, from 0 to 1.', ({ restore }) =>
    restore.total > 0 ? restore.done / restore.total : 1,
  ),

  ofWorker('tidemark_worker_ready', '1 once it has joined and restored its tasks.', (worker) => worker.ready),
  ofWorker('tidemark_worker_connected', '0 while its requests to Kafka fail.', (worker) => worker.connected),
  ofWorker('tidemark_worker_paused', '1 while an operator has paused it.', (worker) => worker.paused),
  ofWorker('tidemark_worker_tasks', 'Tasks that it runs.', (worker) => worker.tasks.length),
  ofWorker('tidemark_worker_rebalances_total', 'Rebalances that it took part in.', (worker) => worker.rebalances),
  ofWorker('tidemark_worker_stalled_seconds', 'Time since its work last advanced.', (worker) =>
    secondsBehind(worker.advancedAt, Date.now()),
  ),
  ofWorker(
    'tidemark_worker_event_loop_delay_seconds',
    'How long work waits for its event loop.',
    (worker) => worker.eventLoopDelaySeconds,
  ),
]
