import type { Plan } from '../plan/plan.js'
import type { ValueType } from './value-type.js'
import { asRecord, isTemporal, recordType, typeAt } from './value-type.js'

/**
 * For each field's name, the type that it last had on the way to a step. After a function it is only a guess, to be
 * checked against the values: most functions hand most fields on as they are.
 */
export function likelyTypeOf({ steps, rowTypes }: Pick<Plan, 'steps' | 'rowTypes'>, id: string): ValueType {
  const fields = new Map<string, ValueType>()
  const nearestFirst = new Set([id])
  for (const each of nearestFirst) {
    for (const [name, type] of asRecord(rowTypes.of(each)).fields)
      if (type.kind !== 'unknown' && !fields.has(name)) fields.set(name, type)
    for (const input of steps.find((step) => step.id === each)?.inputs ?? []) nearestFirst.add(input)
  }
  return recordType(fields, true)
}

/** The type, in which each field that a function has made unknown tells what kind of time it was before. */
export function withEarlierTimes(type: ValueType, likely: ValueType): ValueType {
  const earlier = [...asRecord(likely).fields].flatMap(([name, before]) => {
    const wasText = before.kind === 'text'
    const was = wasText ? before.spells : isTemporal(before) ? before : undefined
    return was && typeAt(type, name)?.kind === 'unknown' ? [[name, { kind: 'unknown', was, wasText }] as const] : []
  })
  return earlier.length === 0 || type.kind === 'union' ? type : recordType([...asRecord(type).fields, ...earlier], true)
}
