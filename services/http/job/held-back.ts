/** Why results may not be coming out of a job that reads all that it is given. Each answer completes "Results are held back:". */
import type { PlanOutline, StepOutline } from '../../engine/reports/job.js'
import { countedRoughly, span } from './figures.js'
import { type HealthFacts, nameOfPartition } from './health-facts.js'
import { sum } from './reports.js'

const HELD_BACK_SECONDS = 60

type Partitions = HealthFacts['partitions']

function sourcesBefore(plan: PlanOutline, id: string): string[] {
  if (id.startsWith('source:')) return [id.slice('source:'.length)]
  return plan.steps.find((step) => step.id === id)?.inputs.flatMap((input) => sourcesBefore(plan, input)) ?? []
}

function partitionsBefore({ plan, partitions }: HealthFacts, id: string): Partitions {
  const sources = sourcesBefore(plan, id)
  return partitions.filter(({ source }) => sources.includes(source))
}

function emptySide(facts: HealthFacts, { id, inputs }: StepOutline): string | undefined {
  const sides = inputs.map((input) => partitionsBefore(facts, input))
  const isEmpty = (side: Partitions): boolean =>
    side.length > 0 && side.every(({ totals, position, lag }) => totals.read + position + lag === 0)
  const empty = sides.find(isEmpty)
  if (empty === undefined || sides.every(isEmpty)) return undefined
  return `topic ${empty[0].topic} has had no record, so step "${id}" has nothing to match.`
}

function slowClock(facts: HealthFacts, { id }: StepOutline): string | undefined {
  const timed = partitionsBefore(facts, id).filter((partition) => partition.timed)
  if (timed.every(({ watermark }) => watermark === null)) return undefined
  const unheard = timed.find(({ watermark }) => watermark === null)
  if (unheard) return `${nameOfPartition(unheard)} has no watermark yet.`
  // Sources differ in grace, so only a partition's siblings show that it trails.
  const last = timed.reduce((least, each) => (Number(each.watermark) < Number(least.watermark) ? each : least))
  const lead = Math.max(
    ...timed.filter(({ source }) => source === last.source).map(({ watermark }) => Number(watermark)),
  )
  const gap = (lead - Number(last.watermark)) / 1000
  return gap > HELD_BACK_SECONDS
    ? `${nameOfPartition(last)} is ${span(gap)} behind the others in event time.`
    : undefined
}

/** Causes that stand whatever the backlog. */
export function whyBlocked({ tasks, partitions }: HealthFacts): string | undefined {
  const blocked = tasks.find((task) => task.blocked !== null)?.blocked
  if (blocked) return blocked
  const loading = partitions.filter((partition) => partition.loading)
  if (loading.length === 0) return undefined
  const left = sum(loading, ({ lag }) => lag)
  const rest = left > 0 ? `, with ${countedRoughly(left, 'record')} to go` : ''
  return `table "${loading[0].source}" is still being loaded${rest}, and its joins wait for it.`
}

export function whyHeldBack(facts: HealthFacts): string | undefined {
  const { steps } = facts.plan
  const joins = steps.filter(({ stateful, inputs }) => stateful && inputs.length > 1)
  const waiting = steps.filter(({ waitsForTime }) => waitsForTime)
  return [...joins.map((step) => emptySide(facts, step)), ...waiting.map((step) => slowClock(facts, step))].find(
    Boolean,
  )
}
