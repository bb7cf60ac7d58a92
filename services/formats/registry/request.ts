/** One call to the registry's REST API, repeated through outages. It uses node:http, since `fetch` takes no private CA. */
import type { IncomingMessage } from 'node:http'
import { setTimeout as sleep } from 'node:timers/promises'
import { messageOf, TidemarkError } from '../../engine/diagnostics/errors.js'
import type { Log } from '../../engine/diagnostics/log.js'
import { MAX_RECORD_BYTES } from '../avro/limits.js'
import type { RegistryConfig } from './config.js'

export interface RequestContext {
  /** Ends the wait for a registry that is down. The call then rejects with the signal's reason. */
  readonly signal?: AbortSignal
  readonly log?: Log
}

export interface RegistryResponse {
  readonly status: number
  /** Empty if it was not a JSON object. */
  readonly body: Readonly<Record<string, unknown>>
}

const MEDIA_TYPE = 'application/vnd.schemaregistry.v1+json'
const TIMEOUT_MS = 15_000
const FIRST_PAUSE_MS = 50
const LONGEST_PAUSE_MS = 5000
const WARN_EVERY_MS = 30_000
const UNTRUSTED = /CERT|SELF_SIGNED|UNABLE_TO_VERIFY/

export async function call(
  config: RegistryConfig,
  { signal, log }: RequestContext,
  path: string,
  body?: object,
): Promise<RegistryResponse> {
  const started = Date.now()
  let warned = Number.NEGATIVE_INFINITY
  for (let pause = FIRST_PAUSE_MS; ; pause = Math.min(pause * 2, LONGEST_PAUSE_MS)) {
    const outcome = await attempt(config, path, body, signal)
    if (typeof outcome !== 'string') return outcome
    signal?.throwIfAborted()
    if (Date.now() - started >= (config.patienceMs ?? Number.POSITIVE_INFINITY)) {
      throw new TidemarkError(
        `The schema registry at ${config.url} is not available (${outcome}). Check --registry, and that it is running.`,
      )
    }
    if (Date.now() - warned >= WARN_EVERY_MS) {
      warned = Date.now()
      log?.warn({ registry: config.url, cause: outcome }, 'The schema registry is not available. Waiting for it')
    }
    await sleep(pause * (0.5 + Math.random() / 2), undefined, { signal }).catch(() => signal?.throwIfAborted())
  }
}

/** The answer, or the cause of an outage. */
async function attempt(
  config: RegistryConfig,
  path: string,
  body?: object,
  signal?: AbortSignal,
): Promise<RegistryResponse | string> {
  try {
    const answer = await send(config, path, body, signal)
    const passing = answer.status >= 500 || answer.status === 429 || answer.status === 408
    return passing ? `status ${answer.status}` : answer
  } catch (error) {
    if (error instanceof TidemarkError) throw error
    const code = (error as NodeJS.ErrnoException).code ?? messageOf(error)
    if (UNTRUSTED.test(code)) {
      throw new TidemarkError(
        `The certificate of the schema registry at ${config.url} is not trusted: ${messageOf(error)}. For a private CA, give --registry-ca FILE.`,
      )
    }
    if (code === 'EPROTO')
      throw new TidemarkError(
        `No TLS connection can be made to the schema registry at ${config.url}. Does it use http://?`,
      )
    return code
  }
}

async function send(
  { url, authorization, ca }: RegistryConfig,
  path: string,
  body?: object,
  signal?: AbortSignal,
): Promise<RegistryResponse> {
  const { request } = url.startsWith('https:') ? await import('node:https') : await import('node:http')
  const headers = {
    accept: `${MEDIA_TYPE}, application/json`,
    ...(body && { 'content-type': MEDIA_TYPE }),
    ...(authorization && { authorization }),
  }
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    const options = { method: body ? 'POST' : 'GET', headers, ca, signal, timeout: TIMEOUT_MS, agent: false }
    const sent = request(`${url}${path}`, options, resolve)
    sent.on('timeout', () => sent.destroy(new Error('no answer in time')))
    sent.on('error', reject).end(body && JSON.stringify(body))
  })
  const chunks: Buffer[] = []
  let length = 0
  for await (const chunk of response) {
    length += chunk.length
    if (length > MAX_RECORD_BYTES)
      throw new TidemarkError(`The schema registry at ${url} gave an answer of over ${MAX_RECORD_BYTES / 2 ** 20} MiB.`)
    chunks.push(chunk)
  }
  return { status: response.statusCode as number, body: objectIn(Buffer.concat(chunks).toString()) }
}

function objectIn(text: string): RegistryResponse['body'] {
  try {
    return Object(JSON.parse(text))
  } catch {
    return {}
  }
}
