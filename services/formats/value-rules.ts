/**
 * The one way from the engine into the formats. The engine imports no format, so each driver hands it these rules, by
 * which a value means the same in a step as in a file or a topic.
 */

import type { Plan } from '../engine/plan/plan.js'
import type { Format } from '../engine/records/schema.js'
import { statedOption } from '../engine/records/schema.js'
import type { ValueRules } from '../engine/values/rules.js'
import { rowConverter } from './conversion/rows.js'
import { TIME_OPTIONS } from './options.js'
import type { TimeOptions } from './text/parse-time.js'
import { eventTimeParser } from './text/parse-time.js'

const loadAvro = async () => ({
  ...(await import('./avro/codec.js')),
  ...(await import('./avro/evolve.js')),
  ...(await import('./avro/parse.js')),
})

/** avsc takes time to load, so a plan that reshapes nothing goes without it, unless the caller reshapes too. */
export async function valueRulesFor(plan: Plan, callerReshapes = false): Promise<ValueRules> {
  const reshapes =
    callerReshapes || plan.steps.some((step) => step.kind === 'reshape' || (step.kind === 'process' && step.state))
  const loaded = reshapes ? await loadAvro() : undefined
  const avro = (): NonNullable<typeof loaded> => {
    if (loaded === undefined) throw new Error('The plan has no step that reshapes')
    return loaded
  }
  return {
    timeParser: (formats) => eventTimeParser(timeOptionsOf(formats)),
    converter: (from, to, formats = []) => rowConverter(from, to, timeOptionsOf(formats)),
    reshaper: (schema) => avro().conformer(avro().parseSchema(schema.avro)),
    evolver: (later, earlier) => avro().evolver(avro().parseSchema(later.avro), avro().parseSchema(earlier.avro)),
  }
}

/** A source's formats for files and for topics describe the same rows, so what one of them says of times holds for both. */
export function timeOptionsOf(formats: readonly Format[]): TimeOptions {
  return Object.fromEntries(TIME_OPTIONS.map((name) => [name, statedOption(formats, name)]))
}
