/**
 * A table step takes an old row back by giving it to the user's functions again. If they have been edited, it would take back
 * another row than it was given, and be wrong for good. So its state is tied to their text, to that of the constants and functions that they
 * name, and to the parameters that they may use. So is the state of a step that keeps a table's rows as the functions gave them.
 */
import { createHash } from 'node:crypto'
import { declarationsUsedBy } from './closure-declarations.js'
import type { Plan } from './plan.js'
import { isKeyed, type KeyedStep, type Step } from './steps.js'

/** A bundler numbers a name that another module has too, and then spells out `{ name }`. */
function plainText(apply: unknown): string {
  return String(apply)
    .replace(/(?<![\w$.'"`])([A-Za-z_$]+)\d+\b/g, '$1')
    .replace(/\b(\w+): \1\b(?=\s*[,}])/g, '$1')
    .replace(/\/\*.*?\*\/|[\s;]/gs, '')
    .replaceAll("'", '"')
}

function wholeText({ code = '' }: Plan, apply: unknown): string {
  return plainText(apply) + declarationsUsedBy(String(apply), code).map(plainText).sort().join()
}

function textsBefore(plan: Plan, id: string): string[] {
  const step = plan.steps.find((each) => each.id === id) as Step
  if (step.kind === 'source' || isKeyed(step)) return []
  const own =
    'apply' in step
      ? wholeText(plan, ('written' in step && step.written) || step.apply)
      : JSON.stringify(step.kind === 'convert' ? step.types : Object(step).schema?.avro)
  return [...textsBefore(plan, step.inputs[0]), `${step.kind} ${own}`]
}

/** Of the functions that a step's old rows go through, or `none`. */
export function fingerprintOfFunctions(plan: Plan, step: KeyedStep): string {
  const own =
    step.kind === 'tableAggregate'
      ? step.aggregations.flatMap(({ where }) => (where ? wholeText(plan, where) : [])).sort()
      : []
  const texts = [...step.inputs.map((input) => textsBefore(plan, input)), own]
  if (texts.flat().length === 0) return 'none'
  return createHash('sha256')
    .update(JSON.stringify([texts, plan.params]))
    .digest('hex')
    .slice(0, 16)
}
