import { execFileSync } from 'node:child_process'
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { Command } from 'commander'
import { avro, BadValueError, TidemarkError, UsageError } from 'tidemark'
import { afterAll, afterEach, beforeEach, describe, expect, test, vi } from 'vitest'
import { addRegistryFlags, registryConfig } from '../../../services/cli/flags/registry.js'
import { silentLog } from '../../../services/engine/diagnostics/log.js'
import { MessageCodecs, SchemaNeeded } from '../../../services/formats/messages/codecs.js'
import { describeWith } from '../../support/programs.js'
import { MockRegistry } from '../../support/registry-mock.js'
import { decodeLearning, encode, field, hex, record, written } from '../avro/support.js'

const folder = mkdtempSync(join(tmpdir(), 'tidemark-registry-'))
let mock: MockRegistry
beforeEach(async () => {
  mock = await MockRegistry.start()
})
afterEach(() => {
  vi.unstubAllEnvs()
  vi.useRealTimers()
  return mock.stop()
})
afterAll(() => rmSync(folder, { recursive: true }))

const schema = record({ a: 'int' })
const framed = (id: number, json: unknown = schema, value: unknown = { a: 7 }) =>
  Buffer.concat([Buffer.of(0, 0, 0, 0, id), encode(json, value)])

function configOf(...args: string[]) {
  return registryConfig(addRegistryFlags(new Command()).parse(args, { from: 'user' }).opts())
}
const codecsOf = (args: string[] = [], context = {}) =>
  new MessageCodecs({ registry: configOf('--registry', `${mock.url}/`, ...args) }, context)

/** An error that stops the job, as a bad record does not. */
const fatal = (text: string) =>
  expect.objectContaining({ name: TidemarkError.name, message: expect.stringContaining(text) })

describe('a source', () => {
  test("follows its writers' schemas as they evolve, and asks once for each", async () => {
    const evolved = record({ a: 'int', b: 'string' })
    const ids = [mock.add('t-value', schema), mock.add('t-value', evolved)]
    const messages = [framed(ids[0]), framed(ids[1], evolved, { a: 8, b: 'new' })]
    const decoder = codecsOf().decoder({ schema: record({ a: 'long', b: field('string', { default: 'old' }) }) })
    expect(() => decoder.decode(messages[0], 0, 6)).toThrow(SchemaNeeded)
    const rows = await Promise.all([0, 1, 0, 1].map((at) => decodeLearning(decoder, messages[at])))
    expect(rows.map(({ a, b }) => `${a} ${b}`)).toEqual(['7 old', '8 new', '7 old', '8 new'])
    expect(mock.requests.sort()).toEqual(['GET /schemas/ids/1', 'GET /schemas/ids/2'])
  })

  test("with no schema reads Avro by the writer's, and JSON as it comes", async () => {
    const decoder = codecsOf().decoder({})
    expect(await decodeLearning(decoder, framed(mock.add('t-value', schema)))).toEqual({ a: 7 })
    expect(decoder.writerSchema).toEqual(schema)
    expect(await decodeLearning(decoder, Buffer.from('{"b":1}'))).toEqual({ b: 1 })
    await expect(decodeLearning(decoder, framed(mock.add('u-value', 'int'), 'int', 1))).rejects.toThrow('not a record')
  })

  test('follows references, shared ones too', async () => {
    const to = (...subjects: string[]) => ({
      references: subjects.map((subject) => ({ name: subject, subject, version: 1 })),
    })
    mock.add('geo/unit', { type: 'enum', name: 'Unit', namespace: 'geo', symbols: ['M', 'KM'] })
    mock.add('length', record({ n: 'int', unit: 'Unit' }, 'geo.Length'), to('geo/unit'))
    const id = mock.add(
      't-value',
      record({ length: 'geo.Length', shown: 'geo.Unit' }, 'app.Trip'),
      to('length', 'geo/unit'),
    )
    const row = await decodeLearning(
      codecsOf().decoder({}),
      Buffer.concat([Buffer.of(0, 0, 0, 0, id), hex('0e 02 00')]),
    )
    expect(row).toEqual({ length: { n: 7, unit: 'KM' }, shown: 'M' })
  })

  test('takes an unknown id for a bad record, and asks again a minute later', async () => {
    const decoder = codecsOf().decoder({ schema })
    await expect(decodeLearning(decoder, framed(1))).rejects.toThrow(BadValueError)
    mock.add('t-value', schema)
    await expect(decodeLearning(decoder, framed(1))).rejects.toThrow('schema id 1, which is not in the registry')
    vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 61_000 })
    expect(await decodeLearning(decoder, framed(1))).toEqual({ a: 7 })
  })

  test('takes a negative id for a bad record, without asking', async () => {
    await expect(decodeLearning(codecsOf().decoder({ schema }), hex('00 ffffffff 0e'))).rejects.toThrow(BadValueError)
    expect(mock.requests).toEqual([])
  })

  test('takes a schema that cannot be parsed for a bad record', async () => {
    const id = mock.add('t-value', 'message A {', { schemaType: 'PROTOBUF' })
    await expect(decodeLearning(codecsOf().decoder({ schema }), framed(id))).rejects.toThrow(
      /id 1, which cannot be used: .*not valid Protobuf/,
    )
  })

  test('stops at a wrong base path, where every id would seem unknown', async () => {
    const codecs = new MessageCodecs({ registry: configOf('--registry', new URL(mock.url).origin) })
    await expect(decodeLearning(codecs.decoder({ schema }), framed(1))).rejects.toThrow(fatal('base URL'))
  })
})

describe('an outage', () => {
  test.each([503, 429, 'reset'] as const)('(%s) is waited out, with a warning and no bad record', async (outage) => {
    const warn = vi.fn()
    mock.outage = outage
    const row = decodeLearning(
      codecsOf([], { log: { ...silentLog, warn } }).decoder({ schema }),
      framed(mock.add('t-value', schema)),
    )
    await expect.poll(() => mock.requests.length, { timeout: 60_000 }).toBeGreaterThan(2)
    mock.outage = undefined
    expect(await row).toEqual({ a: 7 })
    expect(warn.mock.calls[0][0]).toEqual({ registry: mock.url, cause: expect.any(String) })
  })

  test("ends with the signal's reason, or with an error for a command that will not wait", async () => {
    mock.outage = 500
    const [stop, reason] = [new AbortController(), new Error('stopping')]
    const waiting = codecsOf([], { signal: stop.signal, log: { ...silentLog, warn: () => stop.abort(reason) } })
    await expect(waiting.encoder('t', { schema })).rejects.toBe(reason)
    const hasty = new MessageCodecs({ registry: registryConfig({ registry: mock.url }, 1) })
    await expect(hasty.encoder('t', { schema })).rejects.toThrow(fatal('is not available (status 500)'))
  })
})

describe('a sink', () => {
  const headerOf = async (codecs: MessageCodecs, json = schema) => {
    const encoder = await codecs.encoder('t', { schema: json })
    return written((out) => encoder.encode({ a: 7 }, out)).subarray(0, 5)
  }

  test('registers its value and key schemas, and frames with their ids', async () => {
    const codecs = codecsOf()
    const encoder = await codecs.encoder('t', { schema, format: avro({ key: 'long' }) }, ['a'])
    expect(mock.requests).toEqual(['POST /subjects/t-value/versions', 'POST /subjects/t-key/versions'])
    expect(written((out) => encoder.encode({ a: 7 }, out))).toEqual(hex('00 00000001 0e'))
    const key = written((out) => encoder.encodeKey([7], out))
    expect(key).toEqual(hex('00 00000002 0e'))
    expect(await decodeLearning(codecs.keyDecoder({ schema }, ['a']), key)).toEqual([7])
  })

  test('only looks its schema up with --no-register', async () => {
    await expect(headerOf(codecsOf(['--no-register']))).rejects.toThrow(fatal('--no-register is set'))
    mock.add('t-value', schema)
    vi.stubEnv('TIDEMARK_NO_REGISTER', 'true')
    expect(await headerOf(codecsOf())).toEqual(hex('00 00000001'))
    expect(mock.requests).not.toContain('POST /subjects/t-value/versions')
  })

  test('takes the latest version when that differs only in how it is written, but not in another unit', async () => {
    const stamped = (logicalType: string) => record({ a: { type: 'long', logicalType } })
    mock.add('t-value', { ...stamped('timestamp-millis'), doc: 'Registered by someone else.' })
    expect(await headerOf(codecsOf(['--no-register']), stamped('timestamp-millis'))).toEqual(hex('00 00000001'))
    await expect(headerOf(codecsOf(['--no-register']), stamped('timestamp-micros'))).rejects.toThrow(
      fatal('does not have'),
    )
  })

  test.each<[number, number]>([
    [403, 40301],
    [422, 42205],
  ])('looks its schema up when registering is refused with %i', async (status, code) => {
    mock.refusal = [status, code]
    await expect(headerOf(codecsOf())).rejects.toThrow(fatal('refuses to register'))
    mock.add('t-value', schema)
    expect(await headerOf(codecsOf())).toEqual(hex('00 00000001'))
  })

  test('registers again when it has met another writer of a new subject', async () => {
    mock.conflicts = 1
    expect(await headerOf(codecsOf())).toEqual(hex('00 00000001'))
  })

  test('stops if its schema is incompatible', async () => {
    mock.refusal = [409, 409]
    await expect(headerOf(codecsOf())).rejects.toThrow(
      fatal('not compatible with the earlier ones of the subject t-value'),
    )
  })
})

describe('the login', () => {
  const read = () => decodeLearning(codecsOf().decoder({ schema }), framed(mock.add('t-value', schema)))

  test('is Basic, with a password from a file, and a wrong one stops the job without showing it', async () => {
    mock.authorization = `Basic ${btoa('app:pass:word')}`
    await expect(read()).rejects.toThrow(fatal('Set TIDEMARK_REGISTRY_USERNAME'))
    vi.stubEnv('TIDEMARK_REGISTRY_USERNAME', 'app')
    vi.stubEnv('TIDEMARK_REGISTRY_PASSWORD_FILE', join(folder, 'password'))
    writeFileSync(join(folder, 'password'), 'hunter2\n')
    await expect(read()).rejects.toThrow(/^(?!.*hunter2).*refuses the login/)
    writeFileSync(join(folder, 'password'), 'pass:word\n')
    expect(await read()).toEqual({ a: 7 })
  })

  test('is Bearer, and a denial stops the job', async () => {
    mock.authorization = 'Bearer abc.def'
    vi.stubEnv('TIDEMARK_REGISTRY_TOKEN', 'abc.def')
    expect(await read()).toEqual({ a: 7 })
    mock.outage = 403
    await expect(read()).rejects.toThrow(fatal('denies access to schema id'))
  })

  test('is refused in the URL, and when it is half given', () => {
    for (const url of [
      'http://app:hunter2@localhost',
      'app:hunter2@localhost',
      'http://localhost?token=hunter2',
      'localhost:8081',
    ]) {
      expect(() => configOf('--registry', url)).toThrow(/^--registry (?!.*hunter2)/)
    }
    vi.stubEnv('TIDEMARK_REGISTRY_USERNAME', 'app')
    expect(() => codecsOf()).toThrow(UsageError)
  })
})

describeWith(['openssl'], 'TLS', () => {
  test('a certificate is checked, against --registry-ca if that is given', async () => {
    const [key, cert] = [join(folder, 'key.pem'), join(folder, 'cert.pem')]
    const request =
      'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1'
    execFileSync('openssl', [...request.split(' '), '-keyout', key, '-out', cert], { stdio: 'ignore' })
    await mock.stop()
    mock = await MockRegistry.start({ key: readFileSync(key, 'utf8'), cert: readFileSync(cert, 'utf8') })
    const message = framed(mock.add('t-value', schema))
    await expect(decodeLearning(codecsOf().decoder({ schema }), message)).rejects.toThrow(fatal('--registry-ca'))
    expect(await decodeLearning(codecsOf(['--registry-ca', cert]).decoder({ schema }), message)).toEqual({ a: 7 })
  })
})
