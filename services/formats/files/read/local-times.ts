/** A stated zone makes instants of the local times that a typed file holds. */
import type { ValueType } from '../../../engine/types/value-type.js'
import { timeSpeller } from '../../conversion/times.js'
import { parseBigTimestamp } from '../../text/parse-time.js'
import type { FileFormat } from '../formats.js'

export function typeInZone(type: ValueType, { zone }: FileFormat): ValueType {
  return type.kind === 'timestamp' && type.local && zone ? { ...type, local: false, stored: undefined } : type
}

/** Undefined where there is nothing to convert. */
export function inZone(type: ValueType, format: FileFormat): ((count: unknown) => unknown) | undefined {
  if (type.kind !== 'timestamp' || !type.local || format.zone === undefined) return undefined
  const spell = timeSpeller(type)
  return (count) => {
    const instant = parseBigTimestamp(spell(count, Number.NaN) as string, type.unit, format)
    return type.big || !Number.isSafeInteger(Number(instant)) ? instant : Number(instant)
  }
}
