/** A plan for people and programs to read. */
import { outlineOf } from '../../engine/plan/outline.js'
import type { Plan } from '../../engine/plan/plan.js'
import type { PlanOutline } from '../../engine/reports/job.js'
import { typeText } from '../../engine/types/value-type.js'
import type { Check } from '../../stream/job/deployed-job.js'
import { INTERNAL_KINDS, internalTopic } from '../../stream/job/internal-topics.js'
import type { JobSettings } from '../../stream/settings.js'
import { table } from './print.js'

export interface PlanView extends PlanOutline {
  readonly appId: string
  /** A shuffle by the key leads to each, and its state is stored under its id. */
  readonly stages: readonly { id: string; kind: string; from: readonly string[]; key: readonly string[] }[]
  /** By step: the type of the rows that it gives, or a sink is given. */
  readonly types: Readonly<Record<string, string>>
  readonly topics: readonly { readonly topic: string; readonly role: string }[]
}

export function viewOf(plan: Plan, { appId, inputs, outputs }: Omit<JobSettings, 'kafka'>): PlanView {
  const bound = (role: string, topics: JobSettings['inputs']): PlanView['topics'] =>
    Object.entries(topics).map(([name, topic]) => ({ topic, role: `${role}:${name}` }))
  return {
    ...outlineOf(plan),
    appId,
    types: Object.fromEntries(plan.steps.map(({ id }) => [id, typeText(plan.rowTypes.of(id))])),
    stages: plan.stages.map(({ id, kind, origins, step }) => ({ id, kind, from: origins.flat(), key: step.keys[0] })),
    topics: [
      ...bound('source', inputs),
      ...bound('sink', outputs),
      ...INTERNAL_KINDS.map((kind) => ({ topic: internalTopic(appId, kind), role: "the job's own" })),
    ],
  }
}

export function planText({ steps, stages, topics, types }: PlanView): string {
  const stepRows = steps.map(({ id, operator, inputs, detail }) => [id, operator, inputs.join(', ') || '-', detail])
  const stageRows = stages.map(({ id, kind, from, key }) => [id, kind, from.join(', '), key.join(', ') || '-'])
  return [
    table(['STEP', 'OPERATOR', 'INPUTS', 'DETAILS'], stepRows),
    table(['STEP', 'ROWS'], Object.entries(types)),
    stages.length > 0 ? table(['STATE', 'KIND', 'SHUFFLED FROM', 'BY'], stageRows) : 'It has no state and no shuffle.',
    table(
      ['TOPIC', 'ROLE'],
      topics.map(({ topic, role }) => [topic, role]),
    ),
  ].join('\n\n')
}

/** Nodes are numbered, and labels hold only plain characters and entity codes, so that no name is read as Mermaid. */
export function planMermaid({ steps }: PlanView): string {
  const nodeOf = (id: string): string => `s${steps.findIndex((step) => step.id === id)}`
  const escaped = (text: string): string => text.replace(/[^\p{L}\p{N} ,.:-]/gu, (char) => `#${char.codePointAt(0)};`)
  const nodes = steps.map(({ id, operator, detail, stateful }) => {
    const label = `"${[id, stateful ? operator : '', detail].filter(Boolean).map(escaped).join('<br/>')}"`
    return `  ${nodeOf(id)}${stateful ? `[(${label})]` : `[${label}]`}`
  })
  const edges = steps.flatMap(({ id, inputs, stateful }) =>
    inputs.map((input) => `  ${nodeOf(input)} ${stateful ? '==>|shuffle|' : '-->'} ${nodeOf(id)}`),
  )
  return ['flowchart LR', ...nodes, ...edges].join('\n')
}

export function checkText(appId: string, check: Check | undefined): string {
  if (check === undefined) return `There is no job "${appId}" yet. A worker would start a new one.`
  const { deployed, record, changes, refusals } = check
  const rows = changes.map(({ id, fate, why }) => [id, fate, why])
  const outcome =
    refusals.length > 0
      ? 'cannot take this topology'
      : record === deployed
        ? `can take this topology, and stays at generation ${deployed.generation}`
        : `can take this topology, as generation ${record.generation}`
  return `${table(['STEP', 'STATE', 'WHY'], rows)}\n\nJob "${appId}" ${outcome}.`
}
