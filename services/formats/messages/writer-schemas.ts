/** Finds the schema that a message was written with, by its id in the registry or by its fingerprint. */
import { BadValueError, messageOf, UsageError } from '../../engine/diagnostics/errors.js'
import type { AvroJson, AvroRecord } from '../../engine/records/schema.js'
import { fingerprintOf, meaningChange, meaningsOf } from '../avro/fingerprint.js'
import { parseSchema } from '../avro/parse.js'
import type { Registered, RegistryClient } from '../registry/client.js'
import { readSchemaTree, type SchemaFile } from '../schemas/files.js'
import type { Language, Original } from '../schemas/languages.js'
import { languageNamed } from '../schemas/load-language.js'

/** Thrown for a record whose schema must be fetched first. Await the decoder's `learn`, then decode the record again. */
export class SchemaNeeded extends Error {
  override name = 'SchemaNeeded'

  constructor(
    readonly id: number,
    readonly subject?: string,
    /** If set, it is these that must be looked for, and the schema is known. */
    readonly sought?: readonly string[],
  ) {
    super(`The schema with id ${id} has not been fetched yet.`)
  }
}

/** An id that is unknown now may be known later, from a registry that was restored or had fallen behind. */
const UNKNOWN_FOR_MS = 60_000
const PRIMITIVES = ['string', 'int', 'long', 'float', 'double', 'boolean', 'bytes']

/** A schema in Protobuf or JSON Schema. */
export interface OtherWriter {
  readonly original: Original
  readonly language: Language
  readonly typeAt: ReturnType<Language['typesWritten']>
}

type Writer = { readonly schema: AvroJson } | OtherWriter

async function usable(found: Registered): Promise<Writer | { readonly problem: string }> {
  if (!('original' in found)) return found
  const { original } = found
  const language = await languageNamed(original.language)
  try {
    return { original, language, typeAt: language.typesWritten(original) }
  } catch (error) {
    return { problem: `cannot be used: ${messageOf(error)}` }
  }
}

type Local = Pick<SchemaFile, 'path' | 'schema'>

const hexFingerprint = (schema: AvroJson): string => fingerprintOf(parseSchema(schema)).toString('hex')

/** A message has only the fingerprint, which leaves logical types out, so it would be read in the wrong unit. */
function refuseTwins([first, ...others]: readonly Local[]): void {
  for (const other of others) {
    const change = meaningChange(meaningsOf(parseSchema(first.schema)), meaningsOf(parseSchema(other.schema)))
    if (change === undefined) continue
    throw new UsageError(
      `${first.path} and ${other.path} have one fingerprint, so their messages cannot be told apart, and ${change}. Rename that field in the newer schema, and keep its old name as an alias.`,
    )
  }
}

export class WriterSchemas {
  private readonly known = new Map<string, Writer>()
  private readonly unknown = new Map<string, { readonly problem: string; readonly until: number }>()
  private readonly asking = new Map<string, Promise<Registered>>()
  private readonly subjects = new Map<string, boolean>()
  private local?: Map<string, Local[]>

  constructor(
    readonly registry: RegistryClient | undefined,
    private readonly folders: readonly string[],
  ) {}

  byId(id: number, subject?: string): Writer {
    const name = `${id} ${subject}`
    const schema = this.known.get(name)
    if (schema !== undefined) return schema
    if (id < 0) throw new BadValueError("starts like Confluent's framing, but with a negative schema id")
    const { problem, until = 0 } = this.unknown.get(name) ?? {}
    if (until < Date.now()) throw new SchemaNeeded(id, subject)
    throw new BadValueError(`was written with schema id ${id}, which ${problem}`)
  }

  /** Whether the registry has any of these subjects, which a message with this id has raised the question of. */
  hasSubject(id: number, names: readonly string[]): boolean {
    if (names.some((name) => !this.subjects.has(name))) throw new SchemaNeeded(id, undefined, names)
    return names.some((name) => this.subjects.get(name))
  }

  async learn({ id, subject, sought }: SchemaNeeded): Promise<void> {
    if (sought) {
      for (const name of sought)
        this.subjects.set(name, !('problem' in (await (this.registry as RegistryClient).schemaOfSubject(name))))
      return
    }
    const name = `${id} ${subject}`
    if (!this.asking.has(name)) this.asking.set(name, (this.registry as RegistryClient).schemaById(id, subject))
    const found = await (this.asking.get(name) as Promise<Registered>)
      .then(usable)
      .finally(() => this.asking.delete(name))
    if (!('problem' in found)) {
      this.known.set(name, found)
      return
    }
    // The map is in order of expiry.
    for (const [other, { until }] of this.unknown) {
      if (until >= Date.now()) break
      this.unknown.delete(other)
    }
    this.unknown.set(name, { problem: found.problem, until: Date.now() + UNKNOWN_FOR_MS })
  }

  /** Refuses a schema for single-object messages if it, or an earlier version of it, has a twin among the files. */
  checkVersionsOf(own: AvroRecord): void {
    if (meaningsOf(parseSchema(own)).every((meaning) => meaning.endsWith(': '))) return
    refuseTwins([{ path: `The schema ${own.name}`, schema: own }, ...(this.files().get(hexFingerprint(own)) ?? [])])
    for (const twins of this.files().values()) if (Object(twins[0].schema).name === own.name) refuseTwins(twins)
  }

  /** By fingerprint. They are read only once they are needed. */
  private files(): Map<string, Local[]> {
    if (this.local) return this.local
    const local = new Map<string, Local[]>()
    for (const file of [
      ...PRIMITIVES.map((schema) => ({ path: schema, schema })),
      ...this.folders.flatMap(readSchemaTree),
    ]) {
      const fingerprint = hexFingerprint(file.schema)
      local.set(fingerprint, [...(local.get(fingerprint) ?? []), file])
    }
    this.local = local
    return local
  }

  byFingerprint(fingerprint: string): AvroJson {
    const twins = this.files().get(fingerprint)
    if (twins !== undefined) {
      refuseTwins(twins)
      return twins[0].schema
    }
    throw new BadValueError(
      `was written with an unknown schema, of fingerprint ${fingerprint}. Put its .avsc file in schemas/, or in a folder below it`,
    )
  }
}
