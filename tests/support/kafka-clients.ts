// Other people's Kafka clients, to check ours with. Both read committed records only.
import { spawn } from 'node:child_process'
import { createHash, randomBytes } from 'node:crypto'
import { readFileSync } from 'node:fs'
import type { Socket } from 'node:net'
import { delimiter } from 'node:path'
import { createInterface } from 'node:readline'
import { fileURLToPath } from 'node:url'
import { cachedFolder, kafkaClassPath, QUICK_JVM, run } from '../../dev/kafka-jars.js'

type Bytes = Uint8Array | string

export interface RecordToWrite {
  readonly key?: Bytes | null
  readonly value: Bytes | null
  readonly partition?: number
}

export interface JavaRecordToWrite extends RecordToWrite {
  readonly timestamp?: number
  readonly headers?: readonly (readonly [name: string, value: Bytes | null])[]
}

export interface ReadRecord {
  readonly partition: number
  readonly offset: number
  readonly timestamp: number
  readonly key: Buffer | null
  readonly value: Buffer | null
  readonly headers: [name: string, value: Buffer | null][]
}

async function outputOf(program: string, args: readonly string[], input: Bytes = ''): Promise<string[]> {
  const running = run(program, args, { encoding: 'latin1', maxBuffer: 500 * 2 ** 20 })
  // A program that fails before it has read its input is reported by its exit status.
  running.child.stdin!.on('error', () => {}).end(input)
  return (await running).stdout.split('\n').filter(Boolean)
}

const inLogOrder = (a: ReadRecord, b: ReadRecord) => a.partition - b.partition || a.offset - b.offset

/** Writes with librdkafka. kcat takes an empty key or value for null, and gives every record the same headers. */
export async function kcatProduce(
  brokers: string,
  topic: string,
  records: readonly RecordToWrite[],
  options: { readonly compression?: string; readonly headers?: Readonly<Record<string, string>> } = {},
): Promise<void> {
  const [afterKey, afterValue] = ['K', 'V'].map((mark) => `<${mark}${randomBytes(6).toString('hex')}>`)
  const args = ['-P', '-b', brokers, '-t', topic, '-Z', '-K', afterKey, '-D', afterValue]
  args.push('-z', options.compression ?? 'none', '-X', 'enable.idempotence=false', '-X', 'max.in.flight=1')
  for (const [name, value] of Object.entries(options.headers ?? {})) args.push('-H', `${name}=${value}`)
  for (const partition of new Set(records.map((record) => record.partition))) {
    const parts = records
      .filter((record) => record.partition === partition)
      .flatMap(({ key, value }) => [key ?? '', afterKey, value ?? '', afterValue].map((part) => Buffer.from(part)))
    await outputOf('kcat', [...args, '-p', String(partition ?? -1)], Buffer.concat(parts))
  }
}

/** Every committed record before the first open transaction, by partition and offset. */
export async function kcatConsume(brokers: string, topic: string): Promise<ReadRecord[]> {
  const settings = ['isolation.level=read_committed', 'check.crcs=true', 'fetch.wait.max.ms=10']
  const args = ['-C', '-b', brokers, '-t', topic, '-e', '-q', '-J', ...settings.flatMap((setting) => ['-X', setting])]
  // kcat's JSON passes bytes above 127 through as they are, so Latin-1 gives each one back.
  const bytes = (text: string | null) => (text === null ? null : Buffer.from(text, 'latin1'))
  const records = (await outputOf('kcat', args)).map((line): ReadRecord => {
    const { partition, offset, ts, key, payload, headers: flat = [] } = JSON.parse(line)
    const headers: ReadRecord['headers'] = []
    for (let at = 0; at < flat.length; at += 2) headers.push([String(bytes(flat[at])), bytes(flat[at + 1])])
    return { partition, offset, timestamp: ts, key: bytes(key), value: bytes(payload), headers }
  })
  return records.sort(inLogOrder)
}

/** A JVM takes a second to start, so one serves all of a test file's requests. It ends with this process. */
async function startJava() {
  const source = fileURLToPath(new URL('KafkaClient.java', import.meta.url))
  const jars = await kafkaClassPath()
  const name = `kafka-client-${createHash('sha256').update(readFileSync(source)).digest('hex').slice(0, 12)}`
  const classes = await cachedFolder(name, (draft) => run('javac', ['-proc:none', '-cp', jars, '-d', draft, source]))
  const child = spawn('java', [...QUICK_JVM, '-cp', classes + delimiter + jars, 'KafkaClient'], {
    stdio: ['pipe', 'pipe', 'ignore'],
  })
  const output = child.stdout as unknown as Socket
  const waiting = new Map<string, (outcome: string, words: string[]) => void>()
  let count = 0
  child.unref()
  ;(child.stdin as unknown as Socket).unref()
  child.on('exit', (status) => {
    for (const answer of waiting.values()) answer('failed', [`it exited with ${status}`])
  })
  createInterface(output).on('line', (line) => {
    const [number, outcome, ...words] = line.split(' ')
    waiting.get(number)!(outcome, words)
    waiting.delete(number)
    if (waiting.size === 0) output.unref()
  })
  return (request: readonly string[]) =>
    new Promise<string[]>((resolve, reject) => {
      waiting.set(String(++count), (outcome, words) =>
        outcome === 'done' ? resolve(words) : reject(new Error(`Java's client failed: ${words.join(' ')}`)),
      )
      output.ref()
      child.stdin.write(`${count} ${request.join(' ')}\n`)
    })
}

let started: ReturnType<typeof startJava> | undefined

async function java(request: readonly string[]): Promise<string[]> {
  started ??= startJava()
  return (await started)(request)
}

const toField = (bytes?: Bytes | null) => (bytes == null ? '-' : Buffer.from(bytes).toString('base64'))
const fromField = (field: string) => (field === '-' ? null : Buffer.from(field, 'base64'))

/** Writes with Java's producer. With several codecs, it writes all the records once in each. */
export async function javaProduce(
  brokers: string,
  topic: string,
  records: readonly JavaRecordToWrite[],
  codecs: readonly string[] = ['none'],
): Promise<void> {
  const lines = records.map(({ partition = '-', timestamp = '-', key, value, headers = [] }) =>
    [partition, timestamp, ...[key, value, ...headers.flat()].map(toField)].join(','),
  )
  await java(['produce', brokers, topic, codecs.join(), ...lines])
}

/** Every committed record up to the high watermark, by partition and offset. It waits for open transactions to end. */
export const javaConsume = (brokers: string, topic: string) => consume(brokers, topic, 'read_uncommitted')

/** Every committed record before the first open transaction, by partition and offset. */
export const javaConsumeStable = (brokers: string, topic: string) => consume(brokers, topic, 'read_committed')

/** With null the quota is lifted. */
export async function setProducerQuota(
  brokers: string,
  clientId: string,
  bytesEachSecond: number | null,
): Promise<void> {
  await java(['quota', brokers, clientId, String(bytesEachSecond ?? '-')])
}

async function consume(brokers: string, topic: string, endBy: string): Promise<ReadRecord[]> {
  const records = (await java(['consume', brokers, topic, endBy])).map((line): ReadRecord => {
    const fields = line.split(',')
    const [partition, offset, timestamp] = fields.slice(0, 3).map(Number)
    const [key, value, ...flat] = fields.slice(3).map(fromField)
    const headers: ReadRecord['headers'] = []
    for (let at = 0; at < flat.length; at += 2) headers.push([String(flat[at]), flat[at + 1]])
    return { partition, offset, timestamp, key, value, headers }
  })
  return records.sort(inLogOrder)
}

/** Runs one of Kafka's own tools, such as `consumer.group.ConsumerGroupCommand` or `AclCommand`, for its lines. */
export async function kafkaTool(brokers: string, tool: string, args: readonly string[]): Promise<string[]> {
  const command = [`org.apache.kafka.tools.${tool}`, '--bootstrap-server', brokers, ...args]
  return outputOf('java', [...QUICK_JVM, '-cp', await kafkaClassPath(), ...command])
}
