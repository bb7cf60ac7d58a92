/** "Is it keeping up, and if not, why?" in one sentence. The first check that has something to say answers. */

import { amount, countedRoughly, instant, span } from './figures.js'
import { type HealthFacts, nameOfPartition } from './health-facts.js'
import { whyBlocked, whyHeldBack } from './held-back.js'
import { greatest, sum, tasksOf } from './reports.js'

export interface Verdict {
  readonly level: 'ok' | 'warning' | 'problem'
  readonly headline: string
  readonly reason: string
}

type Check = (facts: HealthFacts) => Verdict | undefined

const STALE_SECONDS = 4
const STALLED_SECONDS = 15
/** A backlog counts once it would take this long to read. */
const BACKLOG_SECONDS = 5
/** Transaction markers take offsets too, so a caught-up partition may show a few. */
const SLACK_PER_PARTITION = 10
/** A step is the slow one once it takes this much of a thread. */
const SLOW_SHARE = 0.5

const ok = (headline: string, reason: string): Verdict => ({ level: 'ok', headline, reason })
const warning = (headline: string, reason: string): Verdict => ({ level: 'warning', headline, reason })
const problem = (headline: string, reason: string): Verdict => ({ level: 'problem', headline, reason })

const lagOf = ({ partitions }: HealthFacts): number => sum(partitions, (partition) => partition.lag)

const workersCheck: Check = (facts) => {
  const { now, workers } = facts
  const stillest = greatest(workers, (worker) => now - worker.advancedAt)
  const seconds = (now - (stillest?.advancedAt ?? now)) / 1000
  const still = `thread ${stillest?.thread} has not advanced for ${span(seconds)}`
  if (seconds > STALLED_SECONDS) return problem('Stalled', `${still}, so a function may be stuck.`)
  if (seconds > STALE_SECONDS) return warning('Out of date', `${still}, and its figures are as old.`)
  if (workers.some((worker) => !worker.connected)) {
    return problem('Waiting for Kafka', 'the brokers do not answer, and are being tried again.')
  }
  if (workers.some((worker) => worker.paused)) {
    return warning(
      'Paused',
      `this process reads nothing until it is resumed, with ${countedRoughly(lagOf(facts), 'record')} waiting.`,
    )
  }
  return undefined
}

const tasksCheck: Check = ({ workers, job }) => {
  const tasks = tasksOf(workers)
  const recovering = tasks.find((task) => task.phase === 'recovering')
  if (recovering)
    return problem('Recovering', `task ${recovering.task} failed, and is going back to its last checkpoint.`)
  const restoring = tasks.filter((task) => task.phase === 'restoring')
  const stuck = restoring.find((task) => task.blocked !== null)
  if (stuck) return problem('Restore blocked', `task ${stuck.task} waits, as ${stuck.blocked}`)
  if (restoring.length > 0) {
    const done =
      sum(restoring, (task) => task.restore.done) /
      Math.max(
        1,
        sum(restoring, (task) => task.restore.total),
      )
    return warning(
      'Restoring',
      `${Math.floor(done * 100)}% of the state of ${countedRoughly(restoring.length, 'task')} is read.`,
    )
  }
  if (workers.length === 0 || workers.some((worker) => !worker.ready)) {
    return warning('Starting', 'this process is joining the group and has yet to get its tasks.')
  }
  if (tasks.length > 0 && tasks.every((task) => task.phase === 'finished')) {
    return ok('Finished', "this process's tasks have read all their input.")
  }
  if (!job) return warning('Partly known', 'this process runs, but Kafka has not said how the whole job stands.')
  const unowned = job.taskCount - new Set(job.workers.flatMap((worker) => worker.tasks)).size
  return unowned > 0
    ? warning('Rebalancing', `no worker has ${unowned} of ${countedRoughly(job.taskCount, 'task')}.`)
    : undefined
}

function slowStepOf({ tasks }: HealthFacts): string | undefined {
  const loads = tasks.flatMap(({ slowStep }) => slowStep ?? [])
  const shareOf = (step: string): number => sum(loads, ({ id, share }) => (id === step ? share : 0))
  const slow = greatest(loads, ({ id }) => shareOf(id))
  return slow && shareOf(slow.id) >= SLOW_SHARE
    ? `as step "${slow.id}" takes ${span(slow.secondsEach)} for each`
    : undefined
}

/** Where a backlog is, and its likeliest cause. */
function causeOf(facts: HealthFacts): string {
  const { partitions, workers, job, tasks } = facts
  if (tasks.some(({ throttled }) => throttled)) return "as Kafka throttles the job, so raise its client id's quota"
  const slow = slowStepOf(facts)
  if (slow) return slow
  const worst = greatest(partitions, (partition) => partition.lag) as HealthFacts['partitions'][number]
  const task = tasksOf(workers).find((each) => each.task === worst.task)
  const owner = job?.workers.find((worker) => worker.tasks.includes(worst.task))
  if (!task) return `the most in ${nameOfPartition(worst)}, which the worker on ${owner?.name ?? 'another host'} reads`
  const { seconds, count } = task.checkpoints
  if (seconds > count && count > 0) return `and checkpoints take ${span(seconds / count)} each, so look at the brokers`
  if (partitions.length > 2 && worst.lag > 0.8 * lagOf(facts))
    return `nearly all in ${nameOfPartition(worst)}, so its keys may be hot`
  if (workers.every(({ tasks }) => tasks.length <= 1)) return 'and each task here already has a thread of its own'
  return 'so add threads or workers'
}

const backlogCheck: Check = (facts) => {
  const { pace, partitions } = facts
  const lag = lagOf(facts)
  if (lag <= partitions.length * SLACK_PER_PARTITION) return undefined
  const waiting = `${countedRoughly(lag, 'record')} wait`
  if (!pace) return warning('Measuring', `${waiting}, and the pace will be known in a few seconds.`)
  if (lag <= pace.read * BACKLOG_SECONDS) return undefined
  if (pace.lagGrowth < 0) {
    const limit = facts.tasks.some(({ throttled }) => throttled) ? "which Kafka's quota sets" : slowStepOf(facts)
    return warning(
      'Catching up',
      `${waiting}, about ${span(lag / -pace.lagGrowth)} of work at this pace${limit ? `, ${limit}` : ''}.`,
    )
  }
  if (pace.read === 0) return problem('Falling behind', `${waiting}, and none is being read, so look at the log.`)
  return problem('Falling behind', `${waiting}, ${amount(pace.lagGrowth)} more each second, ${causeOf(facts)}.`)
}

const heldBack = (reason: string | undefined): Verdict | undefined =>
  reason === undefined ? undefined : warning('Results are held back', reason)

const othersCheck: Check = ({ now, job, tasks, stillSince, partitions }) => {
  for (const { id, name, tasks: own } of job?.workers ?? []) {
    const lag = sum(partitions, (partition) => (own.includes(partition.task) ? partition.lag : 0))
    if (tasks.some(({ task, paused }) => paused && own.includes(task)))
      return warning(
        'Paused',
        `the worker on ${name} reads nothing until it is resumed, with ${countedRoughly(lag, 'record')} waiting.`,
      )
    const seconds = (now - (stillSince.get(id) ?? now)) / 1000
    if (seconds >= STALE_SECONDS && lag > own.length * SLACK_PER_PARTITION) {
      return warning(
        'Out of date',
        `the worker on ${name} has committed nothing for ${span(seconds)} while records wait, so it may be frozen, restoring or gone.`,
      )
    }
  }
  return undefined
}

function steadyVerdict(facts: HealthFacts): Verdict {
  const { pace, partitions } = facts
  if (!pace) return ok('Caught up', 'no records wait.')
  if (pace.read === 0) {
    const time = partitions.find((partition) => partition.holdsTimeBack)?.watermark ?? Number.NaN
    const standing = Number.isFinite(time) ? `, and event time stands at ${instant(time)} UTC` : ''
    return ok('Caught up', `no records are arriving${standing}.`)
  }
  const reading = `reading ${countedRoughly(pace.read, 'record')} a second`
  const kind = pace.bad > pace.late ? 'bad' : 'late'
  const share = pace[kind] / pace.read
  if (share >= 0.01) return warning('Keeping up', `${reading}, but ${Math.round(share * 100)}% of them are ${kind}.`)
  return ok('Keeping up', `${reading}, with ${amount(lagOf(facts))} waiting.`)
}

export function verdictOf(facts: HealthFacts): Verdict {
  return (
    workersCheck(facts) ??
    tasksCheck(facts) ??
    heldBack(whyBlocked(facts)) ??
    othersCheck(facts) ??
    backlogCheck(facts) ??
    heldBack(whyHeldBack(facts)) ??
    steadyVerdict(facts)
  )
}
