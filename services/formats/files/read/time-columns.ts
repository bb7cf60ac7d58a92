/** With no schema, a time is a count in some files and text in others. All the rows of one input must hold it in one way. */
import { UsageError } from '../../../engine/diagnostics/errors.js'
import type { ValueType } from '../../../engine/types/value-type.js'
import { asRecord, isTemporal, recordType, typeText } from '../../../engine/types/value-type.js'
import { rowConverter } from '../../conversion/rows.js'
import type { FileSplit, Receiver } from './contract.js'

/** Refuses a column that is a time in one file, and something else in another. */
export class TimeColumns {
  private readonly times = new Map<string, string>()
  private readonly others = new Map<string, string>()

  /** `common` is the type of this file and those before it. */
  check(path: string, own: ValueType, common: ValueType): void {
    for (const [name, type] of asRecord(own).fields) {
      const isTime = isTemporal(type)
      const found = isTime ? this.times : this.others
      if (!found.has(name) || !isTime) found.set(name, `${typeText({ ...type, nullable: false })} in ${path}`)
      if (asRecord(common).fields.get(name)?.kind !== 'unknown' || !this.times.has(name) || !this.others.has(name))
        continue
      throw new UsageError(
        `The field ${name} is ${this.times.get(name)}, and ${this.others.get(name)}. Give the source a schema.`,
      )
    }
  }
}

/** Folders and sheets give times as text. Where the input's other files have counts, they become counts too. */
export function countingTimes({ file, rowType, folderFields = [] }: FileSplit, receiver: Receiver): Receiver {
  if (!rowType) return receiver
  const mayBeText = (name: string): boolean =>
    file.format.kind === 'excel' || folderFields.some((field) => field.name === name)
  const times = [...asRecord(rowType).fields].filter(([name, type]) => isTemporal(type) && mayBeText(name))
  const convert = rowConverter(recordType(times, true), recordType(times, true))
  if (!convert) return receiver
  return { ...receiver, row: (row, position) => receiver.row(convert(row, Number.NaN), position) }
}
