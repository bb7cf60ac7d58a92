// `tidemark run` on a cluster with logins and ACLs. The ACLs are read from the table in the docs.
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { createRequire } from 'node:module'
import type { AddressInfo } from 'node:net'
import { afterAll, beforeAll, it, type TestContext } from 'vitest'
import { type KafkaBroker, startKafka } from '../../dev/kafka-broker.js'
import { singleObjectCodec } from '../../dev/market-codecs.js'
import { startTidemark } from '../../dev/workers.js'
import { kafkaConfigOf } from '../../services/cli/flags/kafka.js'
import candles from '../../topologies/candles.js'
import { setUpJob } from '../stream/support.js'
import { javaConsumeStable } from '../support/kafka.js'
import { outboxOf, useKafka } from '../support/kafka-layer.js'
import { describeWith } from '../support/programs.js'

const { Kafka, AclOperationTypes, AclResourceTypes, ResourcePatternTypes, logLevel } = createRequire(import.meta.url)(
  'kafkajs',
)

const DOCS = readFileSync(new URL('../../docs/operating/security.md', import.meta.url), 'utf8')
const GRANTS = [
  ...DOCS.matchAll(/^\| (topic|group|transactional id) +\| `(.+?)` +\| (literal|prefixed) +\| ([\w, ]+?) +\|/gm),
].flatMap(([, resource, name, pattern, operations]) =>
  operations.split(', ').map((operation) => ({ operation, resource, name, pattern })),
)
const constant = (words: string) => words.replace(/(?<=[a-z]) ?(?=[A-Z])| /g, '_').toUpperCase()

describeWith(['java', 'mvn', 'openssl'], 'a job on a secured cluster', () => {
  let broker: KafkaBroker
  let acls: any
  const kafka = useKafka(async () => {
    broker = await startKafka({ secured: true })
    return broker.brokers
  })
  const issuer = createServer((_, response) => {
    const now = Date.now() / 1000
    const parts = [{ alg: 'none' }, { sub: 'app', iat: now - 9, exp: now + 3600 }]
    const token = `${parts.map((part) => Buffer.from(JSON.stringify(part)).toString('base64url')).join('.')}.`
    response.end(JSON.stringify({ access_token: token, expires_in: 3600 }))
  })
  beforeAll(async () => {
    await once(issuer.listen(0, '127.0.0.1'), 'listening')
    acls = new Kafka({ brokers: [broker.brokers], connectionTimeout: 30_000, logLevel: logLevel.NOTHING }).admin()
    await acls.connect()
  })
  afterAll(async () => {
    issuer.close()
    await acls?.disconnect()
    await broker?.stop()
  })

  /** A job with these ACLs, and input that reaches each of its topics. */
  async function jobWith(grants: typeof GRANTS, context: TestContext) {
    const job = await setUpJob(kafka, { trades: 2 }, { candles: 1 }, context)
    const names = { SOURCE: job.topics.trades.name, SINK: job.topics.candles.name, APP: job.appId }
    const nameOf = (name: string) => name.replace(/SOURCE|SINK|APP/, (word) => names[word as keyof typeof names])
    const acl = grants.map(({ operation, resource, name, pattern }) => ({
      ...{ principal: 'User:app', host: '*', permissionType: 3, resourceName: nameOf(name) },
      resourceType: AclResourceTypes[constant(resource)],
      resourcePatternType: ResourcePatternTypes[constant(pattern)],
      operation: AclOperationTypes[constant(operation)],
    }))
    await acls.createAcls({ acl })
    await job.until(async () => (await acls.describeAcls(acl.at(-1))).resources).toHaveLength(1)
    const trades = [20_000, 20_001, 70_000, 70_000, 3, 4].map((ts) =>
      singleObjectCodec('trade').encode({ symbol: 'IBM', ts, price: 1, size: 1 }),
    )
    await (await kafka.producer()).commit(outboxOf(job.topics.trades, ...trades, 'bad'))
    return { ...job, nameOf }
  }

  it.concurrent.for(['plain', 'scram-sha-256', 'scram-sha-512', 'oauthbearer', 'mutual TLS'])(
    'runs over %s with the ACLs of the docs and no others',
    async (way, context) => {
      const job = await jobWith(GRANTS, context)
      const { saslBrokers, mutualTlsBrokers, caFile, certFile, keyFile, username, password } = broker.secured!
      const tokenUrl = `http://127.0.0.1:${(issuer.address() as AddressInfo).port}/token`
      const who =
        way === 'oauthbearer'
          ? ['--oauth-token-url', tokenUrl, '--oauth-client-id', 'client']
          : ['--sasl-username', username]
      const login =
        way === 'mutual TLS'
          ? ['--brokers', mutualTlsBrokers, '--tls-cert', certFile, '--tls-key', keyFile]
          : ['--brokers', saslBrokers, '--sasl-mechanism', way, ...who]
      const worker = startTidemark(
        [
          'run',
          'candles',
          ...job.flags,
          ...login,
          '--tls-ca',
          caFile,
          '--state-dir',
          job.stateDir,
          '--port',
          '0',
          '--log-level',
          'debug',
        ],
        { env: { TIDEMARK_SASL_PASSWORD: password, TIDEMARK_OAUTH_CLIENT_SECRET: password } },
      )
      context.onTestFinished(async () => void (await worker.kill()))
      const volumes = async () =>
        (await javaConsumeStable(kafka.brokers, job.topics.candles.name)).map(
          ({ value }) => singleObjectCodec('candle').decode(value).volume,
        )
      await job.until(() => worker.stderr).toContain('This worker has')
      await job.until(volumes).toEqual([2])
      const shuffle = [0, 1].map((partition) => ({ topic: `${job.appId}-shuffle`, partition }))
      await job.until(async () => Math.max(...(await kafka.admin.listOffsets(shuffle, 'earliest')))).toBeGreaterThan(0)
      context.expect(await worker.kill('SIGTERM'), worker.stderr).toBe(0)
      context.expect(worker.logs().at(-1)).toMatchObject({ read: 7, late: 2, bad: 1, written: 1 })
      context.expect(worker.stderr).not.toContain(password)
    },
  )

  it.concurrent.for(GRANTS)('stops without $operation on $resource $name, and names it', async (missing, context) => {
    const job = await jobWith(
      GRANTS.filter((grant) => grant !== missing),
      context,
    )
    const { mutualTlsBrokers: brokers, caFile: tlsCa, certFile: tlsCert, keyFile: tlsKey } = broker.secured!
    const worker = await job.start(candles, { kafka: kafkaConfigOf({ brokers, tlsCa, tlsCert, tlsKey }) })
    // Each of the others implies Describe, which a login with no ACL on a resource lacks first.
    const denial = `the operation (${missing.operation}|Describe) on ${missing.resource} "${job.nameOf(missing.name)}`
    await context.expect(worker.done).rejects.toThrow(new RegExp(denial))
  })
})
