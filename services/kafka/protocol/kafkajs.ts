// Every part of kafkajs that we use, typed. They are internals of 2.2.4, so tests/kafka/kafkajs-contract.test.ts pins each.
import connectionModule from 'kafkajs/src/network/connection.js'
import errorModule from 'kafkajs/src/protocol/error.js'
import requestsModule from 'kafkajs/src/protocol/requests/index.js'
import type { Call } from './wire.js'

export type ApiVersions = Record<number, { readonly minVersion: number; readonly maxVersion: number } | undefined>

export interface KafkajsConnection {
  readonly requestQueue: {
    scheduleCheckPendingRequests(): void
    fulfillRequest(answer: { correlationId: number; payload: Buffer }): void
    push(request: {
      entry: { correlationId: number; resolve(answer: { payload: Buffer }): void; reject(error: unknown): void }
      expectResponse: true
      sendRequest(): void
    }): void
  }
  /** In milliseconds, as the broker gave it at the last login. 0 is no limit. */
  readonly sessionLifetime: { toNumber(): number }
  reauthenticationThreshold: number
  connect(): Promise<unknown>
  authenticate(): Promise<void>
  isAuthenticated(): boolean
  setVersions(versions: ApiVersions): void
  setSupportAuthenticationProtocol(supported: boolean): void
  nextCorrelationId(): number
  rejectRequests(error: Error): void
}

/** What kafkajs hands to a login mechanism. Both directions carry the bytes with their length before them. */
export interface SaslExchange {
  saslAuthenticate(step: {
    request: { encode(): Buffer }
    response: { decode(bytes: Buffer): Buffer; parse(bytes: Buffer): Buffer }
  }): Promise<Buffer>
}

interface Codec {
  readonly request: { readonly apiKey: number; encode(): Promise<{ readonly buffer: Buffer }> }
  readonly response: { decode(payload: Buffer): Promise<unknown> }
}

export const KafkajsConnection = connectionModule as new (options: object) => KafkajsConnection

export const { errorCodes } = errorModule as {
  errorCodes: readonly { code: number; type: string; retriable: boolean; message: string }[]
}

const { requests } = requestsModule as {
  requests: Record<string, { protocol(options: { version: number }): (fields: unknown) => Codec }>
}

/** A call by kafkajs's codec. Its `parse` step is left out, as that hides which partition failed, and newer error codes. */
export async function kafkajsCall<T>(api: string, version: number, fields: unknown): Promise<Call<T>> {
  const { request, response } = requests[api].protocol({ version })(fields)
  return {
    apiKey: request.apiKey,
    apiVersion: version,
    body: [(await request.encode()).buffer],
    decode: (payload) => response.decode(payload) as Promise<T>,
  }
}

const ignore = (): void => {}

/** Our errors say what matters, and kafkajs's debug lines would hold credentials. */
export const silentLogger = {
  debug: ignore,
  info: ignore,
  warn: ignore,
  error: ignore,
  namespace: (): object => silentLogger,
}
