import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs'
import { type AddressInfo, createServer, type Socket } from 'node:net'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { build } from 'esbuild'
import { describe, expect, it, onTestFinished, vi } from 'vitest'
import { freePort } from '../../dev/kafka-broker.js'
import { silentLog } from '../../services/engine/diagnostics/log.js'
import { Admin, Cluster, Fetcher } from '../../services/kafka/index.js'
import { describeKafka, javaProduce } from '../support/kafka.js'
import { PATIENTLY, useKafka } from '../support/kafka-layer.js'
import { Api } from '../support/kafka-proxy.js'

describe('the first connection', () => {
  async function serverThat(answer: (socket: Socket) => void) {
    const server = createServer((socket) => socket.on('error', () => {}).once('data', () => answer(socket)))
    await once(server.listen(0, '127.0.0.1'), 'listening')
    onTestFinished(() => void server.close())
    return [`127.0.0.1:${(server.address() as AddressInfo).port}`]
  }

  it("does not count our own thread's stall against the server", async () => {
    const brokers = await serverThat((socket) => {
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5100)
      setTimeout(() => socket.end(), 50)
    })
    await expect(Cluster.connect({ brokers })).rejects.toThrow('closed the connection')
  })

  it('says so when nothing listens', async () => {
    const address = `127.0.0.1:${await freePort()}`
    await expect(Cluster.connect({ brokers: [address] })).rejects.toMatchObject({
      name: 'TidemarkError',
      message: `Cannot reach Kafka at ${address} (ECONNREFUSED). Check --brokers, and that Kafka is running there.`,
    })
  })

  it.each([
    ['a web server', 'HTTP/1.1 400 Bad Request\r\n\r\n'],
    ['an empty frame', '\0\0\0\0'],
    ['a negative length', '\xff\xff\xff\xfc\0\0\0\0'],
    ['a short answer', '\0\0\0\x05\0\0\0\0\0'],
  ])('says that it is not Kafka when it meets %s', async (_, answer) => {
    const brokers = await serverThat((socket) => socket.end(answer, 'latin1'))
    await expect(Cluster.connect({ brokers })).rejects.toThrow('Check that this is a Kafka port')
  })

  it('gives up on a server that never answers, or sooner when cancelled', async () => {
    const brokers = await serverThat(() => {})
    await expect(Cluster.connect({ brokers }, { signal: AbortSignal.timeout(20) })).rejects.toThrow('aborted')
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] })
    const connecting = Cluster.connect({ brokers })
    vi.advanceTimersByTime(5000).useRealTimers()
    await expect(connecting).rejects.toThrow('gave no answer in 5 s')
  })
})

describeKafka('later connections', () => {
  const kafka = useKafka()

  it('needs only one of the addresses to answer', async () => {
    const cluster = await Cluster.connect({ brokers: [`127.0.0.1:${await freePort()}`, kafka.brokers] })
    expect(await new Admin(cluster).describeTopics(['absent'])).toEqual([undefined])
    expect(cluster.connected).toBe(true)
    cluster.close()
  })

  it('blames the advertised address when only the given one works', async () => {
    const { proxy } = await kafka.proxied()
    let answered = false
    proxy.faultFor = (api) => {
      if (answered) return 'dropRequest'
      answered = api === Api.metadata
      return 'pass'
    }
    const brokers = [proxy.brokers.replace('127.0.0.1', 'localhost')]
    await expect(Cluster.connect({ brokers })).rejects.toThrow(/127\.0\.0\.1.*advertised\.listeners/)
  })

  it('shows an outage in a flag and one warning, lets a wait be cancelled, and goes on afterwards', async () => {
    const topic = await kafka.topic(3)
    const log = { ...silentLog, warn: vi.fn(), info: vi.fn() }
    const { proxy, cluster } = await kafka.proxied({ log })
    const feed = new Fetcher(cluster).feed()
    const [first] = [0, 1, 2].map((partition) => feed.add({ topic: topic.name, partition, offset: 0 }))
    proxy.faultFor = () => 'dropRequest'
    proxy.cutAll()
    await expect.poll(() => log.warn.mock.calls.length, PATIENTLY).toBeGreaterThan(0)
    await expect(new Admin(cluster).describeTopic(topic.name, AbortSignal.timeout(600))).rejects.toThrow('aborted')
    expect([cluster.connected, log.warn.mock.calls.length]).toEqual([false, 1])
    await javaProduce(kafka.brokers, topic.name, [{ value: 'meanwhile', partition: 0 }])
    proxy.faultFor = () => 'pass'
    await expect.poll(() => first.take()?.nextOffset, PATIENTLY).toBe(1)
    expect([cluster.connected, log.info.mock.calls.length]).toEqual([true, 1])
  })

  it('leaves nothing running after close, even in the middle of every kind of wait', async () => {
    const topic = await kafka.topic()
    mkdirSync('node_modules/.cache', { recursive: true })
    const folder = mkdtempSync('node_modules/.cache/tidemark-')
    onTestFinished(() => rmSync(folder, { recursive: true }))
    const contents = `
      import * as k from './services/kafka/index.js'
      const [brokers, topic] = process.argv.slice(2)
      const cluster = await k.Cluster.connect({ brokers: [brokers] })
      const share = { partitions: [], userData: Buffer.alloc(0) }
      const member = new k.GroupMember(cluster, {
        groupId: topic, instanceId: 'a', topics: [], userData: () => share.userData, assign: () => [share], onAssigned() {}, onLost() {},
      })
      const feed = new k.Fetcher(cluster).feed()
      feed.add({ topic, partition: 0, offset: 0 })
      feed.add({ topic: 'absent', partition: 0, offset: 0 })
      const waits = [member.run()]
      await member.confirm()
      await new k.TransactionalProducer(cluster, { transactionalId: topic }).fence()
      waits.push(new k.Fetcher(cluster).feed().ready(1e9), new k.TransactionalProducer(cluster, { transactionalId: topic }).fence())
      await null
      cluster.close()
      const outcomes = await Promise.allSettled(waits)
      await new Promise((resolve) => setTimeout(resolve, 20))
      await new Promise(setImmediate)
      const left = process.getActiveResourcesInfo().filter((name) => /TCP|Timeout/.test(name))
      console.log(JSON.stringify([outcomes.map((outcome) => outcome.reason?.name), left]))`
    const outfile = join(folder, 'close.mjs')
    await build({
      stdin: { contents, resolveDir: '.' },
      outfile,
      bundle: true,
      packages: 'external',
      platform: 'node',
      format: 'esm',
    })
    const child = spawn(process.execPath, [outfile, kafka.brokers, topic.name])
    const [out, errors, [status]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'exit')])
    expect([out.trim(), errors, status]).toEqual(['[[null,"CancelledError","CancelledError"],[]]', '', 0])
  })
})
