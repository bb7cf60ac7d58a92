import type { VNode } from 'preact'
import type { JobStatus, TaskReport, WorkerReport } from '../../../engine/reports/job.js'
import { amount, span } from '../../job/figures.js'
import type { Status } from '../../job/monitor.js'
import { isOwn, tasksOf } from '../../job/reports.js'
import { Badge, Card, type Column, Table, type Tone } from '../parts/basics.js'

const PHASE_TONES: Record<TaskReport['phase'], Tone> = {
  running: 'ok',
  restoring: 'warning',
  recovering: 'problem',
  finished: 'neutral',
}

function bytes(size: number): string {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(size, 1)) / 10))
  return `${Number((size / 1024 ** power).toPrecision(3))} ${['B', 'KiB', 'MiB', 'GiB', 'TiB'][power]}`
}

function percent(part: number, whole: number): string {
  return whole === 0 ? '–' : `${Math.floor((part / whole) * 100)}%`
}

export function Tasks({ status: { now, workers } }: { status: Status }): VNode {
  const figure = (title: string, cell: (task: TaskReport) => string): Column<TaskReport> => ({
    title,
    kind: 'figure',
    cell,
  })
  const columns: Column<TaskReport>[] = [
    { title: 'Task', cell: ({ task }) => <b>{task}</b> },
    {
      title: 'Phase',
      cell: ({ phase, restore }) => (
        <Badge tone={PHASE_TONES[phase]}>
          {phase} {phase === 'restoring' && restore.total > 0 && percent(restore.done, restore.total)}
        </Badge>
      ),
    },
    figure('Checkpoints', ({ checkpoints }) => amount(checkpoints.count)),
    figure('Failed', ({ checkpoints }) => amount(checkpoints.failures)),
    figure('Mean time', ({ checkpoints: { count, seconds } }) => (count === 0 ? '–' : span(seconds / count))),
    figure('Last', ({ checkpoints: { lastAt } }) =>
      lastAt === null ? '–' : `${span(Math.max(0, now - lastAt) / 1000)} ago`,
    ),
    figure('On disk', ({ state }) => bytes(state.diskBytes)),
    figure('In memory', ({ state }) => bytes(state.cacheBytes)),
    figure('Cache hits', ({ state }) => percent(state.cacheHits, state.cacheHits + state.cacheMisses)),
  ]
  return (
    <Card title="Tasks" note="in this process">
      <Table columns={columns} rows={tasksOf(workers)} empty="This process has no task." />
    </Card>
  )
}

function ProcessState({ threads }: { threads: readonly WorkerReport[] }): VNode {
  if (threads.some((thread) => !thread.connected)) return <Badge tone="problem">cannot reach Kafka</Badge>
  if (threads.some((thread) => thread.paused)) return <Badge tone="warning">paused</Badge>
  return threads.every((thread) => thread.ready) ? (
    <Badge tone="ok">ready</Badge>
  ) : (
    <Badge tone="warning">starting</Badge>
  )
}

export function Workers({ status: { job, workers: threads } }: { status: Status }): VNode {
  type Member = JobStatus['workers'][number]
  const ifOwn = (cell: string) => (member: Member) => (isOwn(member, threads) ? cell : '–')
  const stateOf = (member: Member): VNode | string =>
    job?.tasks.some(({ task, paused }) => paused && member.tasks.includes(task)) ? (
      <Badge tone="warning">paused</Badge>
    ) : (
      '–'
    )
  const most = (value: (thread: WorkerReport) => number): number => Math.max(0, ...threads.map(value))
  const columns: Column<Member>[] = [
    {
      title: 'Host',
      cell: (member) => (
        <>
          <b title={member.id}>{member.name}</b>
          {isOwn(member, threads) && <Badge tone="neutral">this process</Badge>}
        </>
      ),
    },
    { title: 'Tasks', kind: 'data', cell: ({ tasks }) => tasks.join(', ') || 'none' },
    {
      title: 'State',
      cell: (member) => (isOwn(member, threads) ? <ProcessState threads={threads} /> : stateOf(member)),
    },
    { title: 'Threads', kind: 'figure', cell: ifOwn(amount(threads.length)) },
    { title: 'Rebalances', kind: 'figure', cell: ifOwn(amount(most((thread) => thread.rebalances))) },
    { title: 'Event-loop delay', kind: 'figure', cell: ifOwn(span(most((thread) => thread.eventLoopDelaySeconds))) },
  ]
  return (
    <Card title="Workers" note="every process of the job">
      <Table columns={columns} rows={job?.workers ?? []} empty="Kafka has named no worker." />
    </Card>
  )
}
