/** The rows of files that have a message field, as `dump --meta` writes it. A source takes them as it would their messages. */
import type { MessageField } from '../../engine/plan/message-field.js'
import type { SourceStep } from '../../engine/plan/steps.js'
import type { Row } from '../../engine/records/schema.js'
import type { MessageTarget } from '../../engine/task/source-input.js'
import { fieldReader } from '../../engine/values/codegen.js'
import { MessageCodecs } from '../../formats/messages/codecs.js'
import {
  bytesAsText,
  envelopeOf,
  headersKeptIn,
  type KeptFields,
  keptFieldsReader,
  messageFieldAdder,
  withKeptFields,
} from '../../formats/messages/message-fields.js'
import { keyCompleter } from '../../formats/messages/table-keys.js'

type MetaSource = SourceStep & { readonly meta: MessageField }

/** Gives what takes each row of a file with its position. */
export function dumpedRowPusher(
  source: MetaSource,
  into: MessageTarget,
  { file, lane }: { readonly file: number; readonly lane: number },
): (row: Row, position: number) => void {
  const [read, add] = [keptFieldsReader(source.meta.as, source.schema !== undefined), messageFieldAdder(source.meta)]
  const complete = completerOf(source)
  const keyReaders = source.tableKey?.map(fieldReader)
  return (given, position) => {
    const kept = read(given)
    const { tombstone } = kept
    // With no schema, a cell cannot tell a null from empty text.
    if (kept.key && typeof given[source.meta.as] === 'string')
      for (const field of source.tableKey ?? []) if (given[field] === '') given[field] = null
    const envelope = envelopeOf(kept.keyBytes ?? kept.key, headersKeptIn(kept))
    const place = {
      topic: kept.topic ?? source.name,
      partition: kept.partition ?? file,
      offset: kept.offset ?? position,
      timestamp: kept.timestamp ?? 0,
    }
    const added = add(given, envelope, () => kept.key, place)
    const row = complete?.(added, keyIn(kept)) ?? added
    const deletedKey = tombstone && keyReaders?.map((readKey) => readKey(row))
    into.push(row, lane, position, Infinity, false, envelope)
    if (!deletedKey) return
    // With a time, a tombstone deletes the rows that are before its position, in its own partition.
    if (source.time === undefined) into.remove(deletedKey, lane, position, Infinity)
    else if (tombstone.partition === null)
      into.remove(deletedKey, lane, position + 1, tombstone.timestamp ?? place.timestamp)
  }
}

/** Where a key's text is more than a spelling of its bytes, it is their Avro value, which spares the registry. */
function keyIn({ key, keyBytes }: KeptFields): Uint8Array | null {
  if (key === null) return null
  return keyBytes !== null && bytesAsText(Buffer.from(keyBytes)) === key ? keyBytes : Buffer.from(key)
}

function completerOf({ schema, meta, tableKey }: MetaSource): ReturnType<typeof keyCompleter> | undefined {
  const shape = { schema: schema && withKeptFields(schema.avro, meta.as) }
  return tableKey && keyCompleter(new MessageCodecs().keyDecoder(shape, tableKey), tableKey)
}
