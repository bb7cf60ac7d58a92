/**
 * What a table's message keys mean. A tombstone has only its key, and must delete the row that was written under that key.
 * The first row shows how keys are spelt, and a row whose key is not spelt that way is remembered by itself.
 */

import { BadValueError } from '../../engine/diagnostics/errors.js'
import { joinKeyOf, keyOfValues } from '../../engine/keys/keys.js'
import type { Row } from '../../engine/records/schema.js'
import type { StateTable } from '../../engine/state/store.js'
import { fieldReader } from '../../engine/values/codegen.js'
import { inField } from '../avro/value-checks.js'
import { CHANGE_EVENT, isChangeEvent } from '../debezium/detect.js'
import type { Spelling } from './key-spellings.js'
import { isKeyValue, KeySpellings, SPELLINGS } from './key-spellings.js'
import type { KeyDecoder } from './keys.js'

interface Learnt {
  readonly spelling: Spelling | null
  /** Whether any row is remembered by itself. */
  readonly exceptions: boolean
}

/** A task's state, so that it outlasts a restart. */
export type KeyMemory = Pick<StateTable<unknown>, 'get' | 'put' | 'delete'>

const LEARNT = ''
const NOTHING: Learnt = { spelling: null, exceptions: false }
const entryOf = (key: Buffer): string => `k${key.toString('latin1')}`

/** Whether an entry is the one to keep, of those that several tasks have under its key. */
export function outranksOtherTasks(key: string, read: () => unknown): boolean {
  return key === LEARNT && (read() as Learnt).exceptions
}

export class TableKeys {
  private readonly spellings: KeySpellings
  private readonly readers: readonly ((row: Row) => unknown)[]

  constructor(
    decoder: KeyDecoder,
    private readonly fields: readonly string[],
  ) {
    this.spellings = new KeySpellings(decoder, fields)
    this.readers = fields.map(fieldReader)
  }

  /** The row, with the key fields that it lacks taken from the key in `bytes[start, end)`, which is from 0 to 0 if it is null. It throws as a decoder does. */
  complete(row: Row, bytes: Buffer, start: number, end: number, memory: KeyMemory): Row {
    const learnt = (memory.get(LEARNT) ?? NOTHING) as Learnt
    if (
      learnt.spelling === 'plain' &&
      !learnt.exceptions &&
      this.readers.length === 1 &&
      spells(bytes, start, end, this.readers[0](row))
    )
      return row
    const key = bytes.subarray(start, end)
    const given = this.readers.map((read) => read(row) ?? null)
    const lacking = given.indexOf(null)
    if (lacking < 0) {
      this.remember(key, given, learnt, memory)
      return row
    }
    if (isChangeEvent(row)) throw new BadValueError(`is ${CHANGE_EVENT}`)
    const values = start === end ? given : inField(this.fields[lacking], () => this.rowKeysOf(key, learnt)[0])
    // A group of nulls has them in its key too: among several values, or as an empty key.
    const saysNull = start < end ? this.fields.length > 1 : start > 0 && this.fields.length === 1
    const filled = given.map((value, index) => value ?? values[index] ?? null)
    if (filled.includes(null) && !saysNull)
      throw new BadValueError(
        "is the table's key, and neither the value nor the message's key has it",
        this.fields[filled.indexOf(null)],
      )
    this.remember(key, filled, learnt, memory)
    return {
      ...row,
      ...Object.fromEntries(
        this.fields.flatMap((field, index) => (given[index] === null ? [[field, filled[index]]] : [])),
      ),
    }
  }

  /** The key fields' values of the row that a tombstone deletes. Where no row has shown how to read it, each reading's. */
  deleted(key: Buffer, memory: KeyMemory): unknown[][] {
    const learnt = (memory.get(LEARNT) ?? NOTHING) as Learnt
    const remembered = learnt.exceptions ? (memory.get(entryOf(key)) as unknown[] | undefined) : undefined
    if (remembered === undefined) return this.rowKeysOf(key, learnt)
    memory.delete(entryOf(key))
    return [remembered]
  }

  private rowKeysOf(key: Buffer, { spelling }: Learnt): unknown[][] {
    const values = spelling && this.spellings.read(spelling, key)
    return values ? [values] : this.spellings.readings(key)
  }

  private remember(key: Buffer, values: readonly unknown[], learnt: Learnt, memory: KeyMemory): void {
    if (key.length === 0 && values[0] !== null) return
    const own = joinKeyOf(keyOfValues(values))
    const explains = (spelling: Spelling): boolean => {
      const read = this.spellings.read(spelling, key)
      return read?.every(isKeyValue) === true && joinKeyOf(keyOfValues(read)) === own
    }
    // Binary comes before plain, which would ask the registry about a small number.
    const spelling = (learnt.spelling ? [learnt.spelling] : (['binary', ...SPELLINGS] as const)).find(explains)
    if (spelling === undefined) memory.put(entryOf(key), [...values])
    else if (learnt.exceptions && memory.get(entryOf(key)) !== undefined) memory.delete(entryOf(key))
    const now = { spelling: spelling ?? learnt.spelling, exceptions: learnt.exceptions || spelling === undefined }
    if (now.spelling !== learnt.spelling || now.exceptions !== learnt.exceptions) memory.put(LEARNT, now)
  }
}

const NO_MEMORY: KeyMemory = { get: () => undefined, put() {}, delete() {} }
/** A key that starts at 0 and ends there is null, and not empty. */
const PADDING = Buffer.of(0)

/** For rows in files, which threads read in stretches, so that none may depend on what earlier ones have shown. */
export function keyCompleter(
  decoder: KeyDecoder,
  fields: readonly string[],
): (row: Row, key: Uint8Array | null) => Row {
  const keys = new TableKeys(decoder, fields)
  const readers = fields.map(fieldReader)
  return (row, key) => {
    if (key === null || readers.every((read) => (read(row) ?? null) !== null)) return row
    return keys.complete(row, Buffer.concat([PADDING, key]), PADDING.length, PADDING.length + key.length, NO_MEMORY)
  }
}

/** The usual case, at no allocation: the key is the ASCII text of the one key field. */
function spells(bytes: Buffer, start: number, end: number, value: unknown): boolean {
  if (typeof value !== 'string' || value.length !== end - start) return false
  for (let at = 0; at < value.length; at++)
    if (bytes[start + at] !== value.charCodeAt(at) || bytes[start + at] > 0x7f) return false
  return true
}
