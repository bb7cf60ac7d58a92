/** Confluent's Schema Registry API. A failure here is a TidemarkError that stops the job, never a bad record. */
import { sleep } from '../../engine/concurrency/abort.js'
import { messageOf, TidemarkError } from '../../engine/diagnostics/errors.js'
import type { AvroJson } from '../../engine/records/schema.js'
import { sameEncoding } from '../avro/fingerprint.js'
import { parseWriterSchema } from '../avro/parse.js'
import { schemaFromText, schemaToText } from '../avro/schema-text.js'
import { fileOfReference, type Language, type Original } from '../schemas/languages.js'
import { definitionsIn, selfContained } from '../schemas/named-types.js'
import type { RegistryConfig } from './config.js'
import { call, type RegistryResponse, type RequestContext } from './request.js'

/** An Avro schema with its references written into it, one in another language with their texts, or the reason why there is none to read with. */
export type Registered = { readonly schema: AvroJson } | { readonly original: Original } | { readonly problem: string }

interface Placed {
  readonly id: number
  readonly version?: number
  /** As the registry has it. */
  readonly registered: Original
}

interface Reference {
  readonly name: string
  readonly subject: string
  readonly version: number
}

/** The name of a schema that was asked for by itself. */
const ROOT = 'the schema'
const MAX_REFERENCES = 1000
const CONFLICT_PAUSES_MS = [200, 800]
const CREDENTIALS = 'TIDEMARK_REGISTRY_USERNAME and TIDEMARK_REGISTRY_PASSWORD, or TIDEMARK_REGISTRY_TOKEN'

/** Codes 40401 to 40499 are the registry's own. A plain 404 comes from a wrong base URL. */
const isNotFound = ({ status, body }: RegistryResponse): boolean =>
  status === 404 && Math.floor(Number(body.error_code) / 100) === 404

const subjectPath = (subject: string): string => `/subjects/${encodeURIComponent(subject)}`

export class RegistryClient {
  constructor(
    private readonly config: RegistryConfig,
    private readonly context: RequestContext = {},
  ) {}

  /** Each context of a registry numbers its schemas by itself, and the subject tells which is meant. */
  async schemaById(id: number, subject?: string): Promise<Registered> {
    const answer = await this.call(
      `/schemas/ids/${id}${subject === undefined ? '' : `?subject=${encodeURIComponent(subject)}`}`,
    )
    if (isNotFound(answer)) return { problem: 'is not in the registry. Is --registry the one that its writer used?' }
    return this.registered(answer, `schema id ${id}`)
  }

  async schemaOfSubject(subject: string, version: number | 'latest' = 'latest'): Promise<Registered> {
    const answer = await this.call(`${subjectPath(subject)}/versions/${version}`)
    if (isNotFound(answer)) return { problem: 'is not in the registry' }
    return this.registered(answer, `the subject ${subject}`)
  }

  /** The id to write with. The schema is registered, or only looked up where registering is off or refused. */
  async idOf(subject: string, schema: AvroJson): Promise<number> {
    return this.register(subject, { schema: schemaToText(schema) }, () => this.idOfLatestIfSame(subject, schema))
  }

  /** The same for Protobuf or JSON Schema. What it refers to has a subject under the name by which it does, as with Confluent's clients. */
  async placeOf(
    subject: string,
    original: Original,
    language: Language,
    within: readonly string[] = [],
  ): Promise<Placed> {
    const { root, files } = original
    if (within.includes(root))
      throw new TidemarkError(`${[...within, root].join(' refers to ')}, and a registry takes no such circle.`)
    // One that was pulled is registered already, perhaps as a descriptor, which would not be known as the same.
    const answer = await this.call(`${subjectPath(subject)}/versions/latest`)
    const latest = isNotFound(answer) ? undefined : await this.registered(answer, `the subject ${subject}`)
    if (latest && 'original' in latest && latest.original.language === original.language) {
      const isSame = ([name, text]: [string, string]): boolean =>
        language.fileText(text) === files[name === ROOT ? root : fileOfReference(name)]
      if (Object.entries(latest.original.files).every(isSame))
        return { id: this.idIn(answer, subject), version: answer.body.version as number, registered: latest.original }
    }
    const references: Reference[] = []
    for (const name of language.referencesIn(files[root])) {
      const { version } = await this.placeOf(name, { ...original, root: fileOfReference(name) }, language, [
        ...within,
        root,
      ])
      references.push({ name, subject: name, version: version as number })
    }
    const request = { schemaType: original.language, schema: files[root], references }
    const id = await this.register(subject, request)
    const version = within.length === 0 ? undefined : (await this.call(subjectPath(subject), request)).body.version
    return { id, version: version as number | undefined, registered: original }
  }

  private async register(
    subject: string,
    request: object,
    otherwise?: () => Promise<number | undefined>,
  ): Promise<number> {
    let why = '--no-register is set'
    if (this.config.register) {
      const answer = await this.addVersion(subject, request)
      if (answer.status === 409) {
        throw new TidemarkError(
          `The schema is not compatible with the earlier ones of the subject ${subject}${said(answer)}. Give each new field a default, or write to another topic.`,
        )
      }
      const refused = answer.status === 403 || answer.status === 405 || answer.body.error_code === 42205
      if (!refused) return this.idIn(answer, subject)
      why = `the registry refuses to register it (status ${answer.status})`
    }
    const answer = await this.call(subjectPath(subject), request)
    if (!isNotFound(answer)) return this.idIn(answer, subject)
    const id = await otherwise?.()
    if (id !== undefined) return id
    throw new TidemarkError(
      `The subject ${subject} does not have this schema, and ${why}. Register it first, or use the subject's own: tidemark schema pull ${subject}`,
    )
  }

  /** Apicurio also answers 409 to all but one of those who create a subject at once, as a job's tasks and workers do. */
  private async addVersion(subject: string, request: object): Promise<RegistryResponse> {
    const add = (): Promise<RegistryResponse> => this.call(`${subjectPath(subject)}/versions`, request)
    let answer = await add()
    for (const pause of CONFLICT_PAUSES_MS) {
      if (answer.status !== 409) break
      await sleep(pause, [this.context.signal])
      answer = await add()
    }
    return answer
  }

  /** The registry compares text, so it misses a schema that it holds with references, and `schema pull` gave whole. */
  private async idOfLatestIfSame(subject: string, schema: AvroJson): Promise<number | undefined> {
    const answer = await this.call(`${subjectPath(subject)}/versions/latest`)
    if (isNotFound(answer)) return undefined
    const latest = await this.registered(answer, `the subject ${subject}`)
    const same = 'schema' in latest && sameEncoding(parseWriterSchema(latest.schema), parseWriterSchema(schema))
    return same ? this.idIn(answer, subject) : undefined
  }

  private call(path: string, body?: object): Promise<RegistryResponse> {
    return call(this.config, this.context, path, body)
  }

  private idIn(answer: RegistryResponse, subject: string): number {
    if (answer.status === 200 && Number.isInteger(answer.body.id)) return answer.body.id as number
    throw this.unexpected(answer, `the subject ${subject}`)
  }

  private schemaTextIn(answer: RegistryResponse, what: string): string {
    if (answer.status === 200 && typeof answer.body.schema === 'string') return answer.body.schema
    throw this.unexpected(answer, what)
  }

  private async registered(answer: RegistryResponse, what: string): Promise<Registered> {
    const text = this.schemaTextIn(answer, what)
    const kind = answer.body.schemaType ?? 'AVRO'
    const referenced = await this.referencedTexts(answer, what)
    if (kind === 'PROTOBUF' || kind === 'JSON')
      return { original: { language: kind, root: ROOT, files: { [ROOT]: text, ...Object.fromEntries(referenced) } } }
    if (kind !== 'AVRO') return { problem: `is a schema of the type ${JSON.stringify(kind)}, which is not read` }
    try {
      const definitions = new Map(referenced.flatMap(([, other]) => definitionsIn(schemaFromText(other))))
      const schema = selfContained(schemaFromText(text), definitions)
      parseWriterSchema(schema)
      return { schema }
    } catch (error) {
      return { problem: `cannot be used: ${messageOf(error)}` }
    }
  }

  private async referencedTexts(root: RegistryResponse, what: string): Promise<[name: string, text: string][]> {
    const paths = new Map<string, string>()
    const note = ({ body }: RegistryResponse): void => {
      for (const { name, subject, version } of (body.references ?? []) as Reference[])
        paths.set(`${subjectPath(subject)}/versions/${Number(version)}`, name)
    }
    note(root)
    const texts: [string, string][] = []
    for (const [path, name] of paths) {
      if (paths.size > MAX_REFERENCES)
        throw new TidemarkError(`In the registry, ${what} has more than ${MAX_REFERENCES} references.`)
      // A version that others refer to can still be soft-deleted.
      const answer = await this.call(`${path}?deleted=true`)
      texts.push([name, this.schemaTextIn(answer, `${path}, which ${what} refers to`)])
      note(answer)
    }
    return texts
  }

  private unexpected(answer: RegistryResponse, what: string): TidemarkError {
    const { status, body } = answer
    const registry = `The schema registry at ${this.config.url}`
    if (status === 401)
      return new TidemarkError(
        `${registry} refuses the login. ${this.config.authorization ? 'Check' : 'Set'} ${CREDENTIALS}.`,
      )
    if (status === 403)
      return new TidemarkError(`${registry} denies access to ${what}. Grant it to the login in ${CREDENTIALS}.`)
    if (Number(body.error_code) > 999)
      return new TidemarkError(`${registry} answered ${status} for ${what}${said(answer)}.`)
    return new TidemarkError(
      `${registry} gave status ${status} and no schema for ${what}. Give --registry the base URL of a Confluent API, with its path: for Apicurio, /apis/ccompat/v7.`,
    )
  }
}

function said({ body }: RegistryResponse): string {
  return typeof body.message === 'string' ? ` (${JSON.stringify(body.message.slice(0, 500))})` : ''
}
