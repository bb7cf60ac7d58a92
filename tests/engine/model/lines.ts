/** A sink's messages as lines that can be compared with the model's. */
import { rootsOf } from './model.js'
import { canonical, type Node, type Spec } from './spec.js'
import { isRunning, isTableStep } from './tables.js'

export const textOf = (key: unknown[] = []) =>
  key.length > 1 ? JSON.stringify(key) : key[0] == null ? null : String(key[0])

/** A live table, or a window with early results, is told of changes, so only the last of each counts. */
export function linesOf(spec: Spec, sink: Node, messages: { key: string | null; value: unknown; time: number }[]) {
  const [root] = rootsOf(sink)
  const isTable = isTableStep(root) || (isRunning(root) && !spec.bounded)
  const changes = isTable || (!spec.bounded && root.op === 'aggregate' && root.early)
  const placeOf = ({ key, time }: (typeof messages)[0]) => `${key} at ${isTable ? 'last' : time}`
  const final = changes
    ? [...new Map(messages.map((each) => [placeOf(each), each])).values()].filter(({ value }) => value)
    : messages
  return final.map((each) => `${placeOf(each)}: ${canonical(each.value)}`).sort()
}

export function describeSpec({ bounded, nodes, sinks }: Spec): string {
  const lines = nodes.map((node) => JSON.stringify({ ...node, inputs: node.inputs.map(({ name }) => name) }))
  return [bounded ? 'bounded' : 'live', ...lines, `sinks: ${sinks.map(({ name }) => name)}`].join('\n')
}
