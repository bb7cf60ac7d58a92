/** Refuses the steps after which a time's count, such as 19783, would stand where text such as 2024-03-01 is meant. */

import { UsageError } from '../diagnostics/errors.js'
import type { Plan } from '../plan/plan.js'
import { refuseTimeAggregates } from './time-aggregates.js'
import type { ValueType } from './value-type.js'
import { asRecord, isTemporal, typeAt, typeText, UNKNOWN } from './value-type.js'

const named = (type: ValueType): string => typeText({ ...type, nullable: false })

export function refuseBareCounts({ steps, rowTypes }: Plan): void {
  for (const step of steps) {
    const inputs = step.inputs.map((id) => rowTypes.of(id))
    refuseTimeAggregates(step, inputs[0])
    if (step.kind === 'merge') refuseTextBesideTime(step.id, inputs)
    if (step.kind !== 'convert') continue
    for (const [name, wanted] of Object.entries(step.types)) {
      const type = typeAt(inputs[0], name) ?? UNKNOWN
      if (!wanted.startsWith('string') || !isTemporal(type)) continue
      throw new UsageError(
        `Step "${step.id}": ${name} is a ${named(type)}, and as a string would be the digits of its count. To match it with text, convert both to 'timestamp'. For the digits, convert it to 'long' first.`,
      )
    }
  }
}

function refuseTextBesideTime(step: string, inputs: readonly ValueType[]): void {
  const fields = inputs.flatMap((input) => [...asRecord(input).fields])
  for (const [name, type] of fields.filter(([, type]) => isTemporal(type))) {
    if (!fields.some(([other, text]) => other === name && text.kind === 'text' && !text.spells)) continue
    throw new UsageError(
      `Step "${step}": ${name} is a ${named(type)} in one input, and text in another. Give both one type, with a schema or convert.`,
    )
  }
}
