/**
 * Turns a user's look-up, range or prefix into requests to tasks. `relay.ts` takes each to the worker that owns the
 * task, which answers from its last confirmed checkpoint. So a look-up never shows state that a crash could undo.
 */

import { checkOptions } from '../../engine/diagnostics/check-options.js'
import { BadValueError, UsageError } from '../../engine/diagnostics/errors.js'
import { joinKeyOf, type Key, keyOfValues, keyPrefixOf, taskOfKey, valuesOfKey } from '../../engine/keys/keys.js'
import { type Plan, type Stage, stageNamed } from '../../engine/plan/plan.js'
import { ownerOf } from '../../engine/plan/step-queries.js'
import type { JobControl, StatePage, StateQuery } from '../../engine/reports/job.js'
import type { ScanRange } from '../../engine/state/store.js'
import { likelyTypeOf } from '../../engine/types/guessed-types.js'
import { typeAt, type ValueType } from '../../engine/types/value-type.js'
import { Decimal } from '../../engine/values/decimal.js'
import { isNumeric, spellsNumber } from '../../engine/values/numeric.js'
import { parseBigTimestamp, parseDate, parseTimeOfDay } from '../../formats/text/parse-time.js'
import { groupBy } from '../../kafka/protocol/wire.js'
import type { LookupRequest } from './answer.js'

const PAGE_KEYS = 100
const MOST_KEYS = 1000

export class StateApi {
  constructor(
    private readonly plan: Plan,
    private readonly taskCount: number,
    private readonly ask: (question: LookupRequest) => Promise<unknown[]>,
  ) {}

  async lookUp(step: string, values: readonly unknown[]): ReturnType<JobControl['state']> {
    const stage = this.stageOf(step)
    const [fields] = stage.step.keys
    if (!Array.isArray(values) || values.length !== fields.length)
      throw new UsageError(`Step "${step}" takes one value for each of its key fields: ${fields.join(', ')}.`)
    const types = this.keyTypesOf(stage)
    const readings = values
      .reduce<unknown[][]>(
        (heads, given, at) => heads.flatMap((head) => readingsOf(given, types[at]).map((value) => [...head, value])),
        [[]],
      )
      .map(keyOfValues)
    const keys = [...new Set(stage.step.inputs.length > 1 ? readings.map(joinKeyOf) : readings)]
    const answers = await Promise.all(
      groupBy(keys, (key) => taskOfKey(key, this.taskCount)).map(async ([task, own]) => ({
        task,
        entries: (await this.ask({ task, stage: stage.id, keys: own })).flat(),
      })),
    )
    const { task } = answers.find(({ entries }) => entries.length > 0) ?? answers[0]
    return { task, entries: answers.flatMap(({ entries }) => entries) }
  }

  async scan(step: string, query: StateQuery): Promise<StatePage> {
    const stage = this.stageOf(step)
    checkOptions('A scan', query, ['prefix', 'from', 'until', 'after', 'limit'])
    const { limit = PAGE_KEYS } = query
    if (!Number.isInteger(limit) || limit < 1 || limit > MOST_KEYS)
      throw new UsageError(`A page has from 1 to ${MOST_KEYS} keys.`)
    const found = await this.keys(stage, await this.rangeOf(stage, query), limit + 1)
    const page = found.slice(0, limit).map((key) => ({ key, task: taskOfKey(key, this.taskCount) }))
    const entries = new Map<Key, unknown[]>()
    const lookUps = [...new Set(page.map(({ task }) => task))].map(async (task) => {
      const keys = page.flatMap((row) => (row.task === task ? row.key : []))
      for (const [at, each] of (await this.ask({ task, stage: stage.id, keys })).entries())
        entries.set(keys[at], each as unknown[])
    })
    await Promise.all(lookUps)
    const [fields] = stage.step.keys
    const rows = page.map(({ key, task }) => ({
      key: Object.fromEntries(fields.map((field, at) => [field, valuesOfKey(key)[at]])),
      task,
      entries: entries.get(key) as unknown[],
    }))
    const next = found.length > limit ? cursorOf(stage, found[limit]) : null
    // A key may have nothing left but a timer that no longer counts.
    return { rows: rows.filter((row) => row.entries.length > 0), next }
  }

  private stageOf(step: string): Stage {
    const { stages } = this.plan
    const stage = stageNamed(this.plan, step)
    if (stage !== undefined) return stage
    throw new UsageError(
      `There is no stateful step "${step}". There are: ${[...new Set(stages.map(({ id }) => ownerOf(id)))].join(', ') || 'none'}.`,
    )
  }

  private keyTypesOf({ step }: Stage): (ValueType | undefined)[] {
    const rows = likelyTypeOf(this.plan, step.inputs[0])
    return step.keys[0].map((field) => typeAt(rows, field))
  }

  private async keys({ id: stage }: Stage, range: ScanRange, limit: number): Promise<Key[]> {
    const byTask = await Promise.all(
      Array.from({ length: this.taskCount }, (_, task) => this.ask({ task, stage, range, limit })),
    )
    return (byTask.flat() as Key[]).sort().slice(0, limit)
  }

  private async rangeOf(stage: Stage, { prefix = [], from = [], until = [], after }: StateQuery): Promise<ScanRange> {
    const [fields] = stage.step.keys
    const bounds = [prefix, from, until]
    if (bounds.some((values) => !Array.isArray(values) || values.length > fields.length))
      throw new UsageError(
        `A prefix or a bound is a list of at most one value for each key field: ${fields.join(', ')}.`,
      )
    // A text may stand for a number, and the keys themselves show whether it must.
    const samples = (bounds.flat().length > 0 ? await this.keys(stage, {}, PAGE_KEYS) : []).map(valuesOfKey)
    const typed = (given: unknown, at: number): unknown => {
      const like = samples.find((values) => values[at] !== null)?.[at]
      const readings = readingsOf(given, this.keyTypesOf(stage)[at])
      const fitting = readings.find((value) => typeof value === typeof like && value !== null)
      if (fitting !== undefined || !isNumeric(like)) return fitting ?? given
      const number = readings.find((value) => value === null || isNumeric(value))
      if (number === undefined)
        throw new UsageError(
          `Key field "${fields[at]}" holds numbers, and ${JSON.stringify(given)} is none. A time is given as its count.`,
        )
      return number
    }
    const [start, least, greatest] = bounds.map((values) =>
      values.length === 0 ? undefined : keyPrefixOf(values.map(typed), fields.length),
    )
    const ends = [greatest, start === undefined ? start : pastAll(start)].filter((key) => key !== undefined)
    const starts = [start ?? '', least ?? '', after ? keyOfCursor(stage, after) : '']
    return { from: starts.sort().at(-1), until: ends.sort()[0] }
  }
}

const cursorOf = ({ id }: Stage, key: Key): string => Buffer.from(`${id}\0${key}`, 'utf16le').toString('base64url')

function keyOfCursor({ id }: Stage, cursor: string): Key {
  const text = Buffer.from(cursor, 'base64url').toString('utf16le')
  if (!text.startsWith(`${id}\0`)) throw new UsageError(`"after" takes the "next" of an earlier page of this step.`)
  return text.slice(id.length + 1)
}

/** The first text after all that begin with this one, if there is one. */
function pastAll(prefix: string): string | undefined {
  const stem = prefix.replace(/\uffff+$/, '')
  return stem === '' ? undefined : stem.slice(0, -1) + String.fromCharCode(stem.charCodeAt(stem.length - 1) + 1)
}

function countOfTime(text: string, type: ValueType | undefined): number | bigint | undefined {
  try {
    if (type?.kind === 'timestamp') return parseBigTimestamp(text, type.unit)
    return type?.kind === 'date' ? parseDate(text) : type?.kind === 'time' ? parseTimeOfDay(text, type.unit) : undefined
  } catch (error) {
    if (error instanceof BadValueError) return undefined
    throw error
  }
}

/** A text may stand for itself or for a value that is spelt so, and a number for a long. */
function readingsOf(given: unknown, type?: ValueType): unknown[] {
  if (typeof given === 'object') return [given]
  const text = String(given)
  const count = spellsNumber(text) ? undefined : countOfTime(text, type)
  return [
    ...(count === undefined ? [] : readingsOf(count)),
    ...(typeof given === 'string' ? [text] : []),
    ...[null, true, false].filter((value) => String(value) === text),
    ...(spellsNumber(text) || String(Number(text)) === text ? [Number(text)] : []),
    ...(/^-?\d+$/.test(text) ? [BigInt(text)] : []),
    ...(/^-?\d+(\.\d+)?$/.test(text) ? [Decimal.from(text)] : []),
  ]
}
