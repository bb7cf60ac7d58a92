/**
 * A table step takes an old row back by giving it to the user's functions again. If they have been edited, it would take back
 * another row than it was given, and be wrong for good. So its state is tied to their text, to that of the constants and functions that they
 * name, and to the parameters that they may use. So is the state of a step that keeps a table's rows as the functions gave them.
 */

import { createHash } from 'node:crypto'
import { declarationsUsedBy, freeNamesIn } from './closure-declarations.js'
import type { Plan } from './plan.js'
import { isKeyed } from './step-queries.js'
import type { KeyedStep, SourceStep, Step } from './steps.js'

const TEXT_OR_COMMENT = /((["'`])(?:\\.|(?!\2)[^\\])*\2)|\/\*.*?\*\/|(?<!\\)\/\/[^\n]*/gs

/** Spaces within quotes are escaped, as they are no layout. */
const withoutComments = (apply: unknown): string =>
  String(apply).replace(TEXT_OR_COMMENT, (_, text = '') => text.replace(/[ ;]/g, encodeURIComponent))

/** Without its layout and comments. A bundler numbers a name that another module has too, and then spells out `{ name }`. */
function plainText(apply: unknown): string {
  return withoutComments(apply)
    .replace(/(?<![\w$.'"`])([A-Za-z_$]+)\d+\b/g, '$1')
    .replace(/\b(\w+): \1\b(?=\s*[,}])/g, '$1')
    .replace(/[\s;]|,(?=\s*[)\]}])/g, '')
    .replaceAll("'", '"')
}

const hashOf = (parts: unknown): string => createHash('sha256').update(JSON.stringify(parts)).digest('hex').slice(0, 16)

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
  return texts.flat().length === 0 ? 'none' : hashOf([texts, plan.params])
}

const TIME_FROM_CALL = /\btime: (([\w$]+)\(.*?\))(?=,|\s*\})/g

/** Of a source's time function, which has placed all the records that state was made of. Undefined for a field. */
export function fingerprintOfTime({ code, params }: Plan, { time }: SourceStep): string | undefined {
  if (typeof time !== 'function') return undefined
  if (code === undefined) {
    const mayUseParams = freeNamesIn(withoutComments(time)).some((name) => !(name in globalThis))
    return hashOf([[plainText(time)], mayUseParams ? Object.entries(params) : []])
  }
  // The arguments of a call that made it, as in `time: isoField('ts')`, are a part of it.
  const makers = [...code.matchAll(TIME_FROM_CALL)].flatMap(([, call, name]) =>
    declarationsUsedBy(name, code).some((declared) => declared.includes(String(time))) ? call : [],
  )
  const own = [String(time), ...makers]
  const texts = [...own, ...own.flatMap((text) => declarationsUsedBy(text, code, true)).sort()].map(plainText)
  const used = Object.entries(params).filter(([name]) => texts.some((text) => text.includes(`"${name}"`)))
  return hashOf([texts, used])
}
