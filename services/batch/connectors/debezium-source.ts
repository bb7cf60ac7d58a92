/** Files of Debezium's events as a replay's source. A row may need the large columns of an earlier one, so one thread reads them all. */
import { fileLane } from '../../engine/records/order.js'
import type { ValueType } from '../../engine/types/value-type.js'
import { capturedRows } from '../../formats/debezium/files.js'
import { capturedFormatOf, type DebeziumFormat } from '../../formats/debezium/format.js'
import type { InputRequest } from '../../formats/files/input.js'
import { type FileSource, fileSource, type NumberedSplit, readFiles } from './file-source.js'
import type { SourceDriver } from './ports.js'

export async function capturedFiles(request: InputRequest): Promise<FileSource> {
  return { ...(await fileSource(request)), driver, type: undefined, isSequential: true }
}

export const driver: SourceDriver<NumberedSplit> = {
  url: import.meta.url,
  read(split, intake) {
    const { source, partition, passedOver } = intake
    const type: ValueType | undefined = split.split.kind === 'file' ? split.split.rowType : undefined
    const skip = (): void => passedOver?.('tombstone', 1)
    const take = capturedRows(
      source,
      capturedFormatOf(source) as DebeziumFormat,
      partition,
      fileLane(source.index, split.file),
      type,
      skip,
    )
    return readFiles(split, take, { ...intake, wanted: undefined })
  },
}
