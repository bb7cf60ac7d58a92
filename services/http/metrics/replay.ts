import type { ReplayReport } from '../../engine/reports/job.js'
import { type Metric, metricsOf, toSeconds } from './metric.js'

// All gauges: each run replaces the last one's values.
const ofRun = metricsOf([], (report: ReplayReport) => [[{}, report]])
const ofSource = metricsOf(['source'], ({ sources }: ReplayReport) => sources.map((s) => [{ source: s.name }, s]))
const ofSink = metricsOf(['sink'], ({ sinks }: ReplayReport) => sinks.map((sink) => [{ sink: sink.name }, sink]))
const ofStep = metricsOf(['step'], ({ steps }: ReplayReport) => steps.map((step) => [{ step: step.id }, step]))
const ofCounter = metricsOf(['name'], ({ counters }: ReplayReport) =>
  Object.entries(counters).map(([name, count]) => [{ name }, count]),
)

export const REPLAY_METRICS: readonly Metric<ReplayReport>[] = [
  ofRun('tidemark_replay_success_time_seconds', 'When the replay last succeeded.', () => toSeconds(Date.now())),
  ofRun('tidemark_replay_duration_seconds', 'How long it took.', (report) => report.seconds),
  ofSource('tidemark_replay_read_records', 'Records read.', (source) => source.read),
  ofSource('tidemark_replay_rejected_records', 'Bad records set aside.', (source) => source.rejected),
  ofSource('tidemark_replay_earliest_time_seconds', 'The least event time read.', (s) => toSeconds(s.earliest)),
  ofSource('tidemark_replay_latest_time_seconds', 'The greatest event time read.', (s) => toSeconds(s.latest)),
  ofSink('tidemark_replay_written_records', 'Records written.', (sink) => sink.written),
  ofStep('tidemark_replay_step_in_records', 'Records that a step took.', (step) => step.recordsIn),
  ofStep('tidemark_replay_step_out_records', 'Records that a step gave.', (step) => step.recordsOut),
  ofCounter('tidemark_replay_user_events', "The topology's own counters.", (count) => count),
]
