/** Values in Confluent's framing, under any of its three ways of naming subjects. */
import type { ByteWriter } from '../../engine/bytes/writer.js'
import { UsageError } from '../../engine/diagnostics/errors.js'
import { type AvroRecord, declaredBy, type Row } from '../../engine/records/schema.js'
import { AvroEncoder } from '../avro/codec.js'
import { parseSchema } from '../avro/parse.js'
import { fullNameOf, type RecordType } from '../avro/types.js'
import { branchOf } from '../avro/unions.js'
import type { RegistryClient } from '../registry/client.js'
import { originalOf, originalOfChoice } from '../schemas/languages.js'
import { languageNamed } from '../schemas/load-language.js'
import { definitionsIn, selfContained } from '../schemas/named-types.js'
import { recordsOf } from './event-types.js'
import type { RegisteredMessages } from './formats.js'
import { confluentHeader } from './framing.js'

type Encode = (row: Row, out: ByteWriter) => void

const LANGUAGES = { protobuf: ['PROTOBUF', '.proto'], jsonSchema: ['JSON', '.schema.json'] } as const

/** With no topic nothing is registered, and every id is 0. */
export async function registeredEncoder(
  registry: RegistryClient,
  topic: string | undefined,
  schema: AvroRecord,
  { kind, naming = 'topic', subject }: RegisteredMessages,
): Promise<Encode> {
  const type = parseSchema(schema)
  const records = recordsOf(type)
  const subjectOf = (record: string): string =>
    naming === 'topic' ? (subject ?? `${topic}-value`) : naming === 'record' ? record : `${topic}-${record}`

  const ofAvro = async (json: AvroRecord): Promise<Encode> => {
    const own = parseSchema(json)
    const header = confluentHeader(
      topic === undefined ? 0 : await registry.idOf(subjectOf(fullNameOf(recordsOf(own)[0])), json),
    )
    const encoder = new AvroEncoder(own)
    return (row, out) => encoder.encode(row, out, header)
  }
  if (kind === 'avro' && (naming === 'topic' || type.kind !== 'union')) return ofAvro(schema)

  const ofOther = async (record: RecordType, [name, extension]: readonly [string, string]): Promise<Encode> => {
    const whole = naming === 'topic' ? originalOfChoice(schema, records.map(fullNameOf)) : undefined
    const original = whole ?? originalOf(schema, fullNameOf(record))
    if (original?.language !== name) {
      throw new UsageError(
        `${kind}() needs a schema from a ${extension} file, and ${fullNameOf(record)} is not one. Put the file in schemas/, and run: tidemark schema types`,
      )
    }
    if (
      !whole &&
      naming === 'topic' &&
      records.some((other) => originalOf(schema, fullNameOf(other))?.root !== original.root)
    ) {
      throw new UsageError(
        `The types of ${schema.name} are in several files, and one subject holds one. Give the sink format: ${kind}({ naming: 'topic-record' }).`,
      )
    }
    const language = await languageNamed(original.language)
    const { id, registered } =
      topic === undefined
        ? { id: 0, registered: original }
        : await registry.placeOf(subjectOf(language.recordName(original, record)), original, language)
    const [header, encode] = [confluentHeader(id), language.encoder(original, record, registered)]
    return (row, out) => {
      const start = out.length
      try {
        out.append(header)
        encode(row, out)
      } catch (error) {
        out.length = start
        throw error
      }
    }
  }

  const definitions = new Map(definitionsIn(declaredBy(schema)))
  const encoders: Encode[] = []
  for (const record of records)
    encoders.push(
      await (kind === 'avro'
        ? ofAvro(selfContained(fullNameOf(record), definitions) as AvroRecord)
        : ofOther(record, LANGUAGES[kind])),
    )
  return type.kind === 'union' ? (row, out) => encoders[branchOf(type, row)](row, out) : encoders[0]
}
