/**
 * Protobuf and JSON Schema. Each of their types is described as an Avro record, which gives its rows their types everywhere, and
 * keeps its original text for the registry.
 */
import type { ByteWriter } from '../../engine/bytes/writer.js'
import { type AvroJson, type AvroRecord, ORIGINALS, type Row } from '../../engine/records/schema.js'
import type { RecordType } from '../avro/types.js'

/** As a registry's `schemaType`. */
export type LanguageName = 'PROTOBUF' | 'JSON'

/** One schema's text, with the texts that it refers to, by the names that it uses for them. */
export interface Original {
  readonly language: LanguageName
  readonly root: string
  readonly files: Readonly<Record<string, string>>
}

/** What `tidemark schema types` adds to a schema that was not written in Avro. `homes` gives each type's file. */
export interface Originals extends Pick<Original, 'files'> {
  readonly homes: Readonly<Record<string, string>>
}

export type ReadValue = (bytes: Buffer, start: number, end: number) => unknown

/** Which of its schema's types a message has. */
export interface WrittenType {
  /** Undefined if the schema gives it none. */
  readonly name: string | undefined
  /** Its schema is a choice of it and others. */
  readonly isChoice?: boolean
  /** Undefined if its values are read as they come. */
  readonly schema: AvroJson | undefined
  /** Takes what follows the schema's id. */
  readonly read: ReadValue
}

/** The methods throw UsageError for a schema that cannot be used, and what they give throws BadValueError. */
export interface Language {
  /** The names that a text refers to, without those that every client has built in. */
  referencesIn(text: string): string[]
  /** A registry's text as a file would have it. */
  fileText(text: string): string
  /** The root file's records, or for a file that is a choice of them, their union. Each is whole in itself. */
  describe(original: Original): AvroJson[]
  /** For a writer's schema. What it gives tells a message's type from what follows the schema's id. */
  typesWritten(original: Original): (bytes: Buffer, start: number, end: number) => WrittenType
  /** Reads messages of a written type as records of the source's, whose own text is given if it is of this language. */
  reader(written: WrittenType, type: RecordType, own: Original | undefined): ReadValue
  /** Appends what follows the schema's id. `registered` is the same schema as the registry has it. */
  encoder(original: Original, type: RecordType, registered: Original): (row: Row, out: ByteWriter) => void
  /** What Confluent's record naming calls the type. */
  recordName(original: Original, type: RecordType): string
}

export const languageOfFile = (name: string): LanguageName => (name.endsWith('.proto') ? 'PROTOBUF' : 'JSON')

/** The path from a project's folder of schemas for a reference, which may be a URL. It never leaves the folder. */
export function fileOfReference(name: string): string {
  const parts = name.replace(/^\w+:\/*/, '').split('/')
  return parts.flatMap((part) => (/^\.*$/.test(part) ? [] : part.replace(/[^\w.-]/g, '_'))).join('/')
}

/** The text of one of a schema's types, if it came from a file that is not Avro. */
export function originalOf(schema: AvroJson | undefined, name: string): Original | undefined {
  const { files, homes } = ((schema as AvroRecord | undefined)?.[ORIGINALS] ?? { homes: {} }) as Originals
  return Object.hasOwn(homes, name) ? { language: languageOfFile(homes[name]), root: homes[name], files } : undefined
}

/** The text of a file that is a choice of these types, or of more, if there is one. The narrowest is taken. */
export function originalOfChoice(schema: AvroRecord, names: readonly string[]): Original | undefined {
  const choices = Object.keys((schema[ORIGINALS] as Originals | undefined)?.homes ?? {}).map((name) =>
    name.split(' or '),
  )
  const [narrowest] = choices
    .filter((choice) => names.every((name) => choice.includes(name)))
    .sort((a, b) => a.length - b.length)
  return narrowest && originalOf(schema, narrowest.join(' or '))
}
