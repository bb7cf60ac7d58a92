import { checkOptions } from '../diagnostics/check-options.js'
import { UsageError } from '../diagnostics/errors.js'
import type { JoinReach, JoinStep } from '../plan/steps.js'
import type { Row } from '../records/schema.js'
import { toLength, toMillis } from '../time/duration.js'
import { isFixed } from '../time/windows.js'
import { fieldNamesOf } from '../types/value-type.js'
import { checkFields, listOf, needsStream } from './flow.js'
import type { Flow } from './graph.js'
import type { JoinOptions } from './types.js'

export const GIVES = {
  join: { matches: true, left: false, right: false },
  leftJoin: { matches: true, left: true, right: false },
  rightJoin: { matches: true, left: false, right: true },
  outerJoin: { matches: true, left: true, right: true },
  antiJoin: { matches: false, left: true, right: false },
} satisfies Record<string, JoinStep['gives']>

export const NEEDS_ON = 'name the fields to join on, with `on`. For every row to meet every other, give `on: []`'

export type JoinOperator = keyof typeof GIVES
export type AnyJoinOptions = JoinOptions<Row, Row> & { readonly as?: string }

export function addJoin(operator: JoinOperator, name: string, left: Flow, right: Flow, options: AnyJoinOptions): Flow {
  const { graph } = left
  const id = graph.named(operator, name)
  const refuse = (reason: string): never => {
    throw new UsageError(`Step "${id}": ${reason}.`)
  }
  checkOptions(`Step "${id}"`, options, ['on', 'as', 'within', 'window', 'maxAge', 'ties', 'final'])
  if (right.fromTable) throw needsStream(`Step "${id}"`)
  const gives = GIVES[operator]
  const as = gives.matches ? (options.as ?? refuse('name the field that takes the other side, with `as`')) : undefined
  const reach = reachOf(options, right, refuse)

  const pairs = keyPairs(options.on)
  const side = (index: number): string[] => pairs.map((pair) => pair[index])
  if (pairs.length === 0 && !Array.isArray(options.on)) refuse(NEEDS_ON)
  if (right.table && (reach.kind === 'asOf' || reach.kind === 'reference')) {
    const { key } = right.table
    if (gives.right) refuse('a table has no moment at which a row is unmatched. Use join, leftJoin or antiJoin')
    pairs.sort(([, a], [, b]) => key.indexOf(a) - key.indexOf(b))
    if (String(side(1)) !== String(key))
      refuse(`a table is joined on its key, which is ${key.join(', ') || 'empty, so give `on: []`'}`)
  } else checkFields(right, id, side(1))
  checkFields(left, id, side(0))

  const keys = [side(0), side(1)]
  graph.add({
    kind: 'join',
    id,
    operator,
    inputs: [left.id, right.id],
    keys,
    reach,
    gives,
    as,
    leftFields: fieldNamesOf(graph.rowTypes.of(left.id)) ?? [],
  })
  return { graph, id, table: undefined }
}

export function keyPairs(on: AnyJoinOptions['on']): string[][] {
  const named = typeof on === 'object' && !Array.isArray(on)
  return (named ? Object.entries(on) : listOf(on).map((field) => [field, field])) as string[][]
}

function reachOf(
  { within, window, maxAge, ties, final }: AnyJoinOptions,
  right: Flow,
  refuse: (reason: string) => never,
): JoinReach {
  if (within !== undefined && window !== undefined) refuse('give `within` or `window`, not both')
  if (final) {
    if (!right.table || (within ?? window ?? maxAge ?? ties) !== undefined)
      refuse('`final` is for joining a table, with no `within`, `window`, `maxAge` or `ties`')
    return { kind: 'reference', final: !right.table?.reference }
  }
  if (within === undefined && window === undefined && right.table?.reference === false) {
    if (![undefined, 'include', 'exclude'].includes(ties)) refuse("`ties` is 'include' or 'exclude'")
    return {
      kind: 'asOf',
      maxAge: maxAge === undefined ? Infinity : toLength(maxAge, 'maxAge'),
      ties: ties ?? 'include',
    }
  }
  if (maxAge !== undefined || ties !== undefined) refuse('`maxAge` and `ties` are for joining a table that has a time')
  if (within !== undefined) {
    if (!Array.isArray(within) || within.length !== 2) refuse("`within` is a pair of bounds, such as ['-1s', '0s']")
    const [lower, upper] = within.map((bound) => toMillis(bound, 'within'))
    return lower <= upper
      ? { kind: 'interval', lower, upper }
      : refuse('the first bound of `within` is after the second')
  }
  if (window !== undefined && !isFixed(window)) refuse('a join takes a tumbling or hopping window')
  return window === undefined && right.table ? { kind: 'reference' } : { kind: 'window', window }
}
