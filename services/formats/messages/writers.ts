/** Finds the schema that a message was written with, by its id in the registry or by its fingerprint. */
import { BadValueError } from '../../engine/errors.js'
import type { AvroJson } from '../../engine/schema.js'
import { fingerprintOf } from '../avro/fingerprint.js'
import { parseSchema } from '../avro/parse.js'
import type { Registered, RegistryClient } from '../registry/client.js'
import { readSchemaTree } from '../schemas/files.js'

/** Thrown for a record whose schema must be fetched first. Await the decoder's `learn`, then decode the record again. */
export class SchemaNeeded extends Error {
  override name = 'SchemaNeeded'

  constructor(readonly id: number) {
    super(`The schema with id ${id} has not been fetched yet.`)
  }
}

/** An id that is unknown now may be known later, from a registry that was restored or had fallen behind. */
const UNKNOWN_FOR_MS = 60_000
const PRIMITIVES = ['string', 'int', 'long', 'float', 'double', 'boolean', 'bytes']

export class Writers {
  private readonly known = new Map<number, AvroJson>()
  private readonly unknown = new Map<number, { readonly problem: string; readonly until: number }>()
  private readonly asking = new Map<number, Promise<Registered>>()
  private local?: Map<string, AvroJson>

  constructor(
    readonly registry: RegistryClient | undefined,
    private readonly folders: readonly string[],
  ) {}

  byId(id: number): AvroJson {
    const schema = this.known.get(id)
    if (schema !== undefined) return schema
    if (id < 0) throw new BadValueError("starts like Confluent's framing, but with a negative schema id")
    const { problem, until = 0 } = this.unknown.get(id) ?? {}
    if (until < Date.now()) throw new SchemaNeeded(id)
    throw new BadValueError(`was written with schema id ${id}, which ${problem}`)
  }

  async learn({ id }: SchemaNeeded): Promise<void> {
    if (!this.asking.has(id)) this.asking.set(id, (this.registry as RegistryClient).schemaById(id))
    const found = await (this.asking.get(id) as Promise<Registered>).finally(() => this.asking.delete(id))
    if ('schema' in found) {
      this.known.set(id, found.schema)
      return
    }
    // The map is in order of expiry.
    for (const [other, { until }] of this.unknown) {
      if (until >= Date.now()) break
      this.unknown.delete(other)
    }
    this.unknown.set(id, { problem: found.problem, until: Date.now() + UNKNOWN_FOR_MS })
  }

  /** The files are read only once a message has another schema than its source. */
  byFingerprint(fingerprint: string): AvroJson {
    this.local ??= new Map(
      [...PRIMITIVES, ...this.folders.flatMap(readSchemaTree).map(({ schema }) => schema)]
        .reverse()
        .map((schema) => [fingerprintOf(parseSchema(schema)).toString('hex'), schema]),
    )
    const schema = this.local.get(fingerprint)
    if (schema !== undefined) return schema
    throw new BadValueError(
      `was written with an unknown schema, of fingerprint ${fingerprint}. Put its .avsc file in schemas/, or in a folder below it`,
    )
  }
}
