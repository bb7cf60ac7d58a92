import { UsageError } from '../diagnostics/errors.js'
import type { AnySchema } from '../records/schema.js'
import { fieldNamesOf, typeAt } from '../types/value-type.js'
import type { Flow } from './graph.js'

export function isFromTable({ table, fromTable }: Flow): boolean {
  return table !== undefined || fromTable === true
}

/** The stream or table that the user goes on with. */
export function handleOf<Handle>(flow: Flow): Handle {
  return flow.graph.handleOf(flow) as Handle
}

export function needsStream(what: string): UsageError {
  return new UsageError(
    `${what} takes a stream, and is given a table's rows, which replace one another. ` +
      'Put .versions() after the table for every version of each row, or .changes() for { before, after }. After flatMap or merge, those rows can only go to a sink.',
  )
}

/** Kept beside the builder's objects, so that it is no part of their public types. */
const flows = new WeakMap<object, Flow>()

export function attach(owner: object, flow: Flow): void {
  flows.set(owner, flow)
}

/** `partner` is the flow that it is being combined with. */
export function flowOf(owner: object, partner?: Flow): Flow {
  const flow = flows.get(owner)
  if (flow === undefined || (partner !== undefined && flow.graph !== partner.graph)) {
    throw new UsageError('Only streams and tables of one topology can be combined.')
  }
  return flow
}

export function listOf<T>(given: T | readonly T[] | undefined): readonly T[] {
  return given === undefined ? [] : Array.isArray(given) ? given : [given as T]
}

/** Topologies are compiled without checking types, and a misspelt field would otherwise be one group of nulls. */
export function checkFields({ graph, id }: Pick<Flow, 'graph' | 'id'>, step: string, fields: readonly unknown[]): void {
  const type = graph.rowTypes.of(id)
  for (const field of fields) {
    if (typeof field !== 'string') throw new UsageError(`Step "${step}" takes names of fields, not a ${typeof field}.`)
    if (typeAt(type, field) === undefined) {
      throw new UsageError(
        `Step "${step}" names the field "${field}", and its rows have only ${fieldNamesOf(type)?.join(', ')}.`,
      )
    }
  }
}

/** The arguments of a source or sink, whose schema may be left out. */
export function schemaAndOptions<O extends object>(
  second?: AnySchema | O,
  third?: O,
): [AnySchema | undefined, O | undefined] {
  if (typeof second === 'object' && 'avro' in second) return [second, third]
  if (
    third === undefined &&
    (second === undefined || (typeof second === 'object' && !('fields' in second) && !Array.isArray(second)))
  )
    return [undefined, second]
  throw new UsageError(
    'A schema is a value from schemas/index.ts, which `tidemark schema types` writes, or schema({ ... }).',
  )
}
