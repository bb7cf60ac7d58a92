// What services/kafka/protocol/kafkajs.ts takes on trust. If an upgrade of kafkajs breaks the layer, these say where.
import { once } from 'node:events'
import { createRequire } from 'node:module'
import { type AddressInfo, connect, createServer, type Socket } from 'node:net'
import { inspect } from 'node:util'
import { describe, expect, it, onTestFinished, vi } from 'vitest'
import { ErrorCode, nameOfCode } from '../../services/kafka/protocol/codes.js'
import {
  KafkajsConnection,
  kafkajsCall,
  type SaslExchange,
  silentLogger,
} from '../../services/kafka/protocol/kafkajs.js'
import { frameReader } from '../../services/kafka/response-frames.js'

const hex = (text: string) => Buffer.from(text.replaceAll(' ', ''), 'hex')

/** A kafkajs connection to a server that answers each request with the next of `answers`, in two pieces. */
async function connected(answers: string[], options: object = {}) {
  const server = createServer((socket) =>
    socket.on('data', (request) => {
      if (answers.length === 0) return
      const frame = Buffer.concat([Buffer.alloc(4), request.subarray(8, 12), hex(answers.shift()!)])
      frame.writeInt32BE(frame.length - 4)
      socket.setNoDelay().write(frame.subarray(0, 6), () => setTimeout(() => socket.write(frame.subarray(6)), 5))
    }),
  ).listen(0, '127.0.0.1')
  await once(server, 'listening')
  let socket: Socket
  const connection = new KafkajsConnection({
    host: '127.0.0.1',
    port: (server.address() as AddressInfo).port,
    logger: silentLogger,
    socketFactory: ({ host, port, onConnect }: { host: string; port: number; onConnect: () => void }) => {
      const onread = frameReader({
        onAnswer: (correlationId, payload) => connection.requestQueue.fulfillRequest({ correlationId, payload }),
        onMalformed: () => socket.destroy(),
      })
      socket = connect({ host, port, onread }, onConnect)
      return socket
    },
    connectionTimeout: 60_000,
    enforceRequestTimeout: false,
    ...options,
  })
  const check = vi.spyOn(connection.requestQueue, 'scheduleCheckPendingRequests').mockImplementation(() => {})
  await connection.connect()
  onTestFinished(() => {
    socket.destroy()
    server.close()
  })
  const ask = () =>
    new Promise<{ payload: Buffer }>((resolve, reject) => {
      const correlationId = connection.nextCorrelationId()
      const request = Buffer.alloc(12)
      request.writeInt32BE(correlationId, 8)
      const sendRequest = () => socket.write(request)
      connection.requestQueue.push({ entry: { correlationId, resolve, reject }, expectResponse: true, sendRequest })
    })
  return { connection, ask, check }
}

describe('kafkajs internals', () => {
  it('are those of 2.2.4', () => {
    expect(createRequire(import.meta.url)('kafkajs/package.json').version).toBe('2.2.4')
  })

  it('match answers to requests, reject those in flight, and schedule only through the method that we replace', async () => {
    const { connection, ask, check } = await connected(['cafe', 'f00d'])
    expect((await ask()).payload).toEqual(hex('cafe'))
    expect((await ask()).payload).toEqual(hex('f00d'))
    expect(check).toHaveBeenCalledTimes(2)
    const unanswered = ask()
    connection.rejectRequests(new Error('ours'))
    await expect(unanswered).rejects.toThrow('ours')
  })

  it('run our login mechanism, and end a session early by the threshold', async () => {
    let answer: Buffer | undefined
    const authenticationProvider = ({ saslAuthenticate }: SaslExchange) => ({
      authenticate: async () => {
        const response = { decode: (bytes: Buffer) => bytes, parse: (bytes: Buffer) => bytes }
        answer = await saslAuthenticate({ request: { encode: () => hex('00000000') }, response })
      },
    })
    const answers = ['0000 00000001 0001 58', '0000 ffff 00000001 2a 0000000001000000']
    const sasl = { mechanism: 'x', authenticationProvider }
    const { connection } = await connected(answers, { sasl })
    connection.setVersions({ 17: { minVersion: 0, maxVersion: 1 }, 36: { minVersion: 0, maxVersion: 2 } })
    connection.setSupportAuthenticationProtocol(true)
    expect(connection.isAuthenticated()).toBe(false)
    await connection.authenticate()
    expect([answer, connection.isAuthenticated()]).toEqual([hex('00000001 2a'), true])
    connection.reauthenticationThreshold = connection.sessionLifetime.toNumber()
    expect([connection.reauthenticationThreshold, connection.isAuthenticated()]).toEqual([2 ** 24, false])
  })

  it('name error codes', () => {
    expect([ErrorCode.concurrentTransactions, ErrorCode.transactionAbortable].map(nameOfCode)).toEqual([
      'CONCURRENT_TRANSACTIONS',
      'error 120',
    ])
  })

  // Every answer holds error 120, which kafkajs does not know: it must come through as a number, with nothing thrown.
  const producer = { transactionalId: 'x', producerId: 2 ** 32, producerEpoch: 3 }
  const one = '00000001'
  const t = `${one} 0001 74`
  const seven = '0000000000000007'
  it.each([
    ['GroupCoordinator', 2, 10, { groupId: 'x', coordinatorType: 1 }, '0001 78 01', `0078 ffff ${one} 0001 68 ${one}`],
    ['EndTxn', 1, 26, { ...producer, transactionResult: true }, '0001 78 0000000100000000 0003 01', '0078'],
    [
      'AddPartitionsToTxn',
      1,
      24,
      { ...producer, topics: [{ topic: 't', partitions: [1] }] },
      `0001 78 0000000100000000 0003 ${t} ${one} ${one}`,
      `${t} ${one} ${one} 0078`,
    ],
    [
      'ListOffsets',
      3,
      2,
      { isolationLevel: 0, topics: [{ topic: 't', partitions: [{ partition: 1, timestamp: 7 }] }] },
      `ffffffff 00 ${t} ${one} ${one} ${seven}`,
      `${t} ${one} ${one} 0078 ${seven} ${seven}`,
    ],
    [
      'CreateTopics',
      3,
      19,
      { topics: [{ topic: 't', numPartitions: 1, replicationFactor: -1 }], timeout: 1 },
      `${t} ${one} ffff 00000000 00000000 ${one} 00`,
      `${t} 0078 ffff`,
    ],
    ['DeleteTopics', 1, 20, { topics: ['t'], timeout: 1 }, `${t} ${one}`, `${t} 0078`],
    [
      'DeleteRecords',
      1,
      21,
      { topics: [{ topic: 't', partitions: [{ partition: 1, offset: 7 }] }], timeout: 1 },
      `${t} ${one} ${one} ${seven} ${one}`,
      `${t} ${one} ${one} ${seven} 0078`,
    ],
    [
      'DescribeConfigs',
      2,
      32,
      { resources: [{ type: 2, name: 't' }] },
      `${one} 02 0001 74 ffffffff 00`,
      `${one} 0078 ffff 02 0001 74 00000000`,
    ],
    ['DescribeGroups', 2, 15, { groupIds: ['t'] }, t, `${one} 0078 0000 0000 0000 0000 00000000`],
    ['DeleteGroups', 1, 42, ['t'], t, `${t} 0078`],
    ['OffsetFetch', 4, 9, { groupId: 'x', topics: [] }, '0001 78 ffffffff', '00000000 0078'],
  ])('encode and decode %s v%i', async (api, version, apiKey, fields, request, answer) => {
    const call = await kafkajsCall(api, version, fields)
    expect([call.apiKey, Buffer.concat(call.body)]).toEqual([apiKey, hex(request)])
    expect(inspect(await call.decode(hex(`00000000 ${answer}`)), { depth: 9 })).toContain('errorCode: 120')
  })
})
