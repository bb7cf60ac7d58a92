/** What a sink says of a row's key, headers and topic. Its functions see the message field, which the written row then lacks. */

import { BadValueError } from '../diagnostics/errors.js'
import type { Plan } from '../plan/plan.js'
import type { SinkStep, Step } from '../plan/steps.js'
import { type Header, OWN_HEADERS } from '../records/envelope.js'
import type { Row } from '../records/schema.js'
import { fieldReader } from '../values/codegen.js'
import { describeType } from '../values/numeric.js'
import { FunctionError, refusePromise } from './step-errors.js'

/** What is undefined is left to the record that the row came from. */
export interface Address {
  /** The values of the key's fields, or the one that its function gave. */
  readonly key: readonly unknown[] | undefined
  readonly headers: readonly Header[] | undefined
  readonly topic: string | undefined
}

export const TOPIC_NAME = /^(?!\.\.?$)[\w.-]{1,249}$/

/** Undefined for a sink that says nothing. */
export function addresser({ name, key, keyOf, headersOf, topicOf }: SinkStep): ((row: Row) => Address) | undefined {
  if (!key && !headersOf && !topicOf) return undefined
  const guarded = <T>(what: string, apply: (row: Row) => unknown, take: (given: unknown) => T) => {
    return (row: Row): T => {
      try {
        const given = apply(row)
        refusePromise(given)
        return take(given)
      } catch (error) {
        throw error instanceof BadValueError ? error : new FunctionError(`the ${what} of "${name}"`, error, apply)
      }
    }
  }
  const readers = keyOf ? [guarded('key', keyOf, (given) => given)] : key?.map(fieldReader)
  const headers = headersOf && guarded('headers', headersOf, asHeaders)
  const topic = topicOf && guarded('topic', topicOf, asTopic)
  return (row) => ({ key: readers?.map((read) => read(row)), headers: headers?.(row), topic: topic?.(row) })
}

function asTopic(given: unknown): string {
  if (typeof given === 'string' && TOPIC_NAME.test(given)) return given
  throw new BadValueError('cannot name a topic. Use letters, digits, ".", "-" and "_"', 'topic', String(given))
}

/** A header that is null or undefined is left out. */
export function asHeaders(given: unknown): Header[] {
  if (Object.prototype.toString.call(given) !== '[object Object]')
    throw new BadValueError(
      `must be a plain object of values by name, and are ${given instanceof Map ? 'a Map' : describeType(given)}`,
      'headers',
    )
  return Object.entries(given as object).flatMap(([name, value]): Header[] => {
    if (name.startsWith(OWN_HEADERS)) throw new BadValueError("is a name of Tidemark's own", 'headers', name)
    if (value === undefined || value === null) return []
    if (value instanceof Uint8Array) return [[name, value]]
    if (['string', 'number', 'bigint', 'boolean'].includes(typeof value)) return [[name, Buffer.from(String(value))]]
    throw new BadValueError(`is ${describeType(value)}, and a header is text or bytes`, 'headers', name)
  })
}

/** Gives a row without its message fields. Undefined if it can have none, or if the sink's schema picks the fields. */
export function messageFieldRemover(plan: Plan, sink: SinkStep): ((row: Row) => Row) | undefined {
  const paths = sink.schema ? [] : messagePaths(plan, sink)
  return paths.length === 0 ? undefined : (row) => paths.reduce(without, row)
}

/** Where a step puts an input's rows inside its own. */
function fieldsHoldingRows(step: Step, side: number): readonly string[] {
  if (step.kind === 'join' || step.kind === 'tableJoin') return side === 1 ? [step.as ?? ''] : []
  if (step.kind === 'changes') return ['before', 'after']
  if (!('aggregations' in step) || (step.kind === 'aggregate' && step.spread)) return []
  return step.columns.filter((_, at) => step.aggregations[at].field === undefined)
}

function messagePaths(plan: Plan, step: Step): string[][] {
  if (step.kind === 'source') return step.meta ? [[step.meta.as]] : []
  const paths = step.inputs.flatMap((input, side) => {
    const inner = messagePaths(plan, plan.steps.find(({ id }) => id === input) as Step)
    // A function may take the row out again.
    return [...inner, ...fieldsHoldingRows(step, side).flatMap((field) => inner.map((path) => [field, ...path]))]
  })
  return [...new Map(paths.map((path) => [JSON.stringify(path), path])).values()]
}

/** A function may have put something else under the name, and that stays. */
function without(row: Row, [name, ...deeper]: readonly string[]): Row {
  const value = row[name]
  if (typeof value !== 'object') return row
  if (deeper.length > 0) {
    const inner = (held: unknown): unknown =>
      typeof held === 'object' && held !== null ? without(held as Row, deeper) : held
    return { ...row, [name]: Array.isArray(value) ? value.map(inner) : inner(value) }
  }
  if (value !== null && !('headers' in value && 'offset' in value)) return row
  const { [name]: _, ...rest } = row
  return rest
}
