import { UsageError } from '../diagnostics/errors.js'
import type { SortStep } from '../plan/steps.js'
import { sortFieldsOf } from './columns.js'
import type { Flow } from './graph.js'

/** It keeps no state from one run to another, so it needs no name. After `#` a number would be taken for a part of a step. */
const idOf = ({ graph }: Flow, operator: string): string => graph.numbered(operator).replace('#', ':')

function adding({ graph, id: input }: Flow, step: Pick<SortStep, 'id' | 'operator' | 'by' | 'limit'>): Flow {
  return { graph, id: graph.add({ kind: 'sort', inputs: [input], keys: [[]], ...step }), table: undefined }
}

export function addOrderBy(flow: Flow, fields: readonly string[]): Flow {
  const id = idOf(flow, 'orderBy')
  if (fields.length === 0 || fields.some((field) => typeof field !== 'string'))
    throw new UsageError("orderBy takes the names of fields, as in orderBy('-cents', 'name').")
  return adding(flow, { id, operator: 'orderBy', by: sortFieldsOf(flow, id, fields), limit: Infinity })
}

export function addLimit(flow: Flow, limit: number): Flow {
  if (!Number.isSafeInteger(limit) || limit < 0) throw new UsageError(`limit takes a count of 0 or more, not ${limit}.`)
  return adding(flow, { id: idOf(flow, 'limit'), operator: 'limit', by: [], limit })
}
