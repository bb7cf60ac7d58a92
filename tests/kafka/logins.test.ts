import { createHash, createHmac } from 'node:crypto'
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { createRequire } from 'node:module'
import type { AddressInfo } from 'node:net'
import { text } from 'node:stream/consumers'
import { afterAll, beforeAll, expect, it, onTestFinished, vi } from 'vitest'
import { type KafkaBroker, startKafka } from '../../dev/kafka-broker.js'
import { runTidemark } from '../../dev/workers.js'
import { type KafkaFlags, kafkaConfigOf } from '../../services/cli/flags/kafka.js'
import type { CodeLogin, KafkaConfig } from '../../services/kafka/config.js'
import { Admin, Cluster, Fetcher, IdempotentProducer } from '../../services/kafka/index.js'
import { loginOf } from '../../services/kafka/sasl.js'
import { project } from '../estate/support.js'
import { javaConsumeStable, uniqueName } from '../support/kafka.js'
import { outboxOf, PATIENTLY, startMember, useKafka, valuesOf } from '../support/kafka-layer.js'
import { describeWith } from '../support/programs.js'

const { Kafka, AclOperationTypes, AclResourceTypes, logLevel } = createRequire(import.meta.url)('kafkajs')

describeWith(['java', 'mvn', 'openssl'], 'logins', () => {
  let broker: KafkaBroker
  const kafka = useKafka(async () => {
    broker = await startKafka({ secured: true })
    return broker.brokers
  })

  const issuer = { lifetime: 3600, issued: 0, lastBody: '' }
  const tokenServer = createServer(async (request, response) => {
    issuer.lastBody = await text(request)
    if (request.headers.authorization !== `Basic ${btoa('client:a%20secret')}`) return response.writeHead(401).end('{}')
    issuer.issued++
    const now = Date.now() / 1000
    const parts = [{ alg: 'none' }, { sub: 'app', iat: now - 9, exp: now + issuer.lifetime }]
    const token = `${parts.map((part) => Buffer.from(JSON.stringify(part)).toString('base64url')).join('.')}.`
    response.end(JSON.stringify({ access_token: token, expires_in: issuer.lifetime }))
  })

  async function allow(resource: string, resourceName: string, ...operations: string[]) {
    const admin = new Kafka({
      brokers: [broker.brokers],
      connectionTimeout: 30_000,
      logLevel: logLevel.NOTHING,
    }).admin()
    const rule = { resourceType: AclResourceTypes[resource], resourceName, resourcePatternType: 4, permissionType: 3 }
    const acl = operations.map((name) => ({
      ...rule,
      principal: 'User:app',
      host: '*',
      operation: AclOperationTypes[name],
    }))
    await admin.connect()
    await admin.createAcls({ acl })
    await admin.disconnect()
  }

  beforeAll(async () => {
    await once(tokenServer.listen(0, '127.0.0.1'), 'listening')
    await allow('TOPIC', 'seen-', 'DESCRIBE')
    await allow('GROUP', 'seen-', 'DESCRIBE')
    await allow('TRANSACTIONAL_ID', 'test-', 'WRITE')
    await allow('TOPIC', 'test-', 'READ', 'WRITE')
  })
  afterAll(async () => {
    tokenServer.close()
    await broker?.stop()
  })

  function flagsFor(way: string): KafkaFlags {
    const { saslBrokers, mutualTlsBrokers, caFile: tlsCa, certFile, keyFile, username } = broker.secured!
    if (way === 'mutual TLS') return { brokers: mutualTlsBrokers, tlsCa, tlsCert: certFile, tlsKey: keyFile }
    const oauthTokenUrl = `http://127.0.0.1:${(tokenServer.address() as AddressInfo).port}/token`
    const oauth = { oauthTokenUrl, oauthClientId: 'client', oauthScope: 'kafka all' }
    return { brokers: saslBrokers, tlsCa, saslMechanism: way, saslUsername: username, ...oauth }
  }

  async function logIn(flags: KafkaFlags, secret?: string) {
    const env = {
      TIDEMARK_SASL_PASSWORD: secret ?? broker.secured!.password,
      TIDEMARK_OAUTH_CLIENT_SECRET: secret ?? 'a secret',
    }
    const cluster = await Cluster.connect(structuredClone(kafkaConfigOf(flags, env)))
    onTestFinished(() => cluster.close())
    return cluster
  }

  const passwordWays = ['plain', 'scram-sha-256', 'scram-sha-512']

  it.each([...passwordWays, 'oauthbearer', 'mutual TLS'])('commits and reads over %s', async (way) => {
    const topic = await kafka.topic()
    const cluster = await logIn(flagsFor(way))
    await (await kafka.producer(uniqueName(), cluster)).commit(outboxOf(topic, way))
    expect(valuesOf(await kafka.read(topic, 0, cluster))).toEqual([way])
    expect(valuesOf(await javaConsumeStable(kafka.brokers, topic.name))).toEqual([way])
  })

  it.each(passwordWays)('refuses a wrong password for %s, and does not repeat it', async (way) => {
    const { message } = await logIn(flagsFor(way), 'hunter2').catch((error) => error)
    expect(message).toMatch(/refused the login.*TIDEMARK_SASL_PASSWORD/)
    expect(message).not.toContain('hunter2')
  })

  it('refuses a wrong client secret, and a token that the broker does not accept', async () => {
    await expect(logIn(flagsFor('oauthbearer'), 'hunter2')).rejects.toThrow(
      /gave no token \(status 401\).*CLIENT_SECRET/,
    )
    expect(issuer.lastBody).toBe('grant_type=client_credentials&scope=kafka+all')
    issuer.lifetime = -5
    await expect(logIn(flagsFor('oauthbearer'))).rejects.toThrow(/refused the login.*invalid_token/)
  })

  it('logs in again with new tokens on the connections that it has', async () => {
    const topic = await kafka.topic()
    Object.assign(issuer, { lifetime: 3, issued: 0 })
    const cluster = await logIn(flagsFor('oauthbearer'))
    const dial = vi.spyOn(cluster, 'dial')
    const feed = new Fetcher(cluster).feed()
    feed.add({ topic: topic.name, partition: 0, offset: 0 })
    // If each new token took a new connection, this difference would never grow.
    await expect.poll(() => issuer.issued - dial.mock.calls.length, PATIENTLY).toBeGreaterThanOrEqual(2)
    await new IdempotentProducer(kafka.cluster).send(outboxOf(topic, 'on a later token'))
    await expect.poll(() => feed.take()?.nextOffset, PATIENTLY).toBe(1)
  })

  it('logs in with a token provider or a whole mechanism from code, also as a module', async () => {
    const { saslBrokers, caFile, username, password } = broker.secured!
    const config = { brokers: [saslBrokers], tls: { ca: readFileSync(caFile, 'utf8') } }
    const topic = await kafka.topic()
    await new IdempotentProducer(kafka.cluster).send(outboxOf(topic, 'hello'))
    const read = async (sasl: KafkaConfig['sasl']) => {
      const cluster = await Cluster.connect({ ...config, sasl })
      return valuesOf(await kafka.read(topic, 0, cluster).finally(() => cluster.close()))
    }
    const claims = [{ alg: 'none' }, { sub: 'app', iat: Date.now() / 1000 - 9, exp: Date.now() / 1000 + 600 }]
    const token = `${claims.map((part) => Buffer.from(JSON.stringify(part)).toString('base64url')).join('.')}.`
    const plain = (secret: string): CodeLogin => ({
      mechanism: 'plain',
      authenticate: async ({ exchange }) => void (await exchange(Buffer.from(`\0${username}\0${secret}`))),
    })
    const { folder } = project({
      'good.ts': `export default { mechanism: 'oauthbearer', token: (): string => '${token}' }`,
      'bad.ts': "export default {\n  mechanism: 'oauthbearer', token() { throw new Error('the vault is sealed') } }",
    })
    expect(
      await read({
        mechanism: 'oauthbearer',
        token: async () => ({ value: token, extensions: { logicalCluster: 'a' } }),
      }),
    ).toEqual(['hello'])
    expect(await read(plain(password))).toEqual(['hello'])
    await expect(read(plain('hunter2'))).rejects.toThrow(/refused the login.*authenticate function/)
    const dump = (module: string) =>
      runTidemark(
        ['dump', topic.name, '--format', 'text', '--brokers', saslBrokers, '--tls-ca', caFile, '--sasl-module', module],
        { cwd: folder },
      )
    expect((await dump('good.ts')).stdout).toContain('hello')
    await expect(dump('bad.ts')).rejects.toThrow('no token: the vault is sealed (at bad.ts:2:')
  })

  it("signs a token for Amazon MSK by AWS's Signature Version 4, in the region of the brokers' names", async () => {
    const environment = {
      AWS_EC2_METADATA_DISABLED: 'true',
      AWS_PROFILE: undefined,
      AWS_SESSION_TOKEN: undefined,
      AWS_ACCESS_KEY_ID: 'AKIDTEST',
      AWS_SECRET_ACCESS_KEY: 'secret',
    }
    for (const [name, value] of Object.entries(environment)) vi.stubEnv(name, value)
    onTestFinished(() => void vi.unstubAllEnvs())
    // Nothing connects: the login alone is made, and its message is taken.
    const login = await loginOf({
      brokers: ['b-1.x.c2.kafka.eu-west-1.amazonaws.com:9098'],
      sasl: { mechanism: 'aws-msk-iam' },
    })
    let sent = ''
    const exchange = async (message: Uint8Array) => {
      sent = String(message)
      return Buffer.alloc(0)
    }
    await login!.authenticate!({ host: '', port: 0, exchange })
    const { host, searchParams: query } = new URL(Buffer.from(sent.split(/Bearer |\p{Cc}/u)[2], 'base64url').toString())
    const [signature, date] = [query.get('X-Amz-Signature'), query.get('X-Amz-Date')!]
    for (const name of ['X-Amz-Signature', 'User-Agent']) query.delete(name)
    query.sort()
    const hash = (text: string) => createHash('sha256').update(text).digest('hex')
    const scope = [date.slice(0, 8), 'eu-west-1', 'kafka-cluster', 'aws4_request']
    const request = ['GET', '/', query, `host:${host}\n`, 'host', hash('')].join('\n')
    const signed = [...scope, ['AWS4-HMAC-SHA256', date, scope.join('/'), hash(request)].join('\n')]
    const key = signed.reduce(
      (key: Buffer, part) => createHmac('sha256', key).update(part).digest(),
      Buffer.from('AWS4secret'),
    )
    expect([login!.mechanism, query.get('Action'), signature]).toEqual([
      'oauthbearer',
      'kafka-cluster:Connect',
      key.toString('hex'),
    ])
    await expect(logIn({ ...flagsFor('aws-msk-iam'), awsRegion: 'eu-west-1' })).rejects.toThrow(
      /refused the login.*kafka-cluster:Connect/,
    )
  })

  it("checks the broker's certificate and name, whatever the environment says", async () => {
    vi.stubEnv('NODE_TLS_REJECT_UNAUTHORIZED', '0')
    const warnings = vi.spyOn(process, 'emitWarning').mockImplementation(() => {})
    onTestFinished(() => vi.unstubAllEnvs() && warnings.mockRestore())
    const flags = flagsFor('plain')
    await expect(logIn({ ...flags, tls: true, tlsCa: undefined })).rejects.toThrow(/is not trusted.*--tls-ca/)
    const brokers = flags.brokers!.replace('127.0.0.1', 'localhost')
    await expect(logIn({ ...flags, brokers })).rejects.toThrow(/is not trusted.*localhost/)
  })

  it('names the flags to check when the listener wants something else', async () => {
    const { saslBrokers, mutualTlsBrokers, caFile: tlsCa, certFile, keyFile } = broker.secured!
    for (const flags of [
      { brokers: saslBrokers },
      { brokers: saslBrokers, tlsCa },
      { brokers: mutualTlsBrokers, tlsCa },
      { brokers: broker.brokers, tlsCa },
    ]) {
      await expect(logIn(flags)).rejects.toThrow('--tls, --tls-cert or --sasl-mechanism')
    }
    await expect(logIn({ ...flagsFor('plain'), brokers: broker.brokers, tlsCa: undefined })).rejects.toThrow(
      'Check --sasl-mechanism',
    )
    await expect(logIn({ brokers: mutualTlsBrokers, tlsCert: tlsCa, tlsKey: keyFile })).rejects.toThrow(
      'its unencrypted key',
    )
    await expect(logIn({ brokers: mutualTlsBrokers, tlsCert: keyFile, tlsKey: certFile })).rejects.toThrow(
      'its unencrypted key',
    )
  })

  it('names the operation and resource of a missing permission', async () => {
    const cluster = await logIn(flagsFor('plain'))
    const admin = new Admin(cluster)
    await kafka.admin.createTopics([{ name: 'seen-topic' }])
    const seen = await kafka.admin.outputTopic('seen-topic')
    const denied: [() => Promise<unknown>, string][] = [
      [() => admin.describeTopic('hidden'), 'Describe on topic "hidden"'],
      [() => admin.createTopics([{ name: 'seen-new' }]), 'Create on topic "seen-new"'],
      [() => admin.describeConfigs(seen.name), 'DescribeConfigs on topic "seen-topic"'],
      [() => admin.deleteTopics([seen.name]), 'Delete on topic "seen-topic"'],
      [() => admin.deleteRecords([{ topic: seen.name, partition: 0, offset: 1 }]), 'Delete on topic "seen-topic"'],
      [() => new IdempotentProducer(cluster).send(outboxOf(seen, 'x')), 'Write on topic "seen-topic"'],
      [
        async () => (await kafka.producer(uniqueName(), cluster)).commit(outboxOf(seen, 'x')),
        'Write on topic "seen-topic"',
      ],
      [() => kafka.read(seen, 0, cluster), 'Read on topic "seen-topic"'],
      [() => kafka.producer('other', cluster), 'Write on transactional id "other"'],
      [() => admin.describeGroup('hidden'), 'Describe on group "hidden"'],
      [() => admin.deleteGroup('seen-group'), 'Delete on group "seen-group"'],
      [() => startMember(cluster, 'seen-group', 'a').member.confirm(), 'Read on group "seen-group"'],
      [() => startMember(cluster, 'hidden', 'a').member.confirm(), 'Read on group "hidden"'],
    ]
    await new IdempotentProducer(kafka.cluster).send(outboxOf(seen, 'x'))
    for (const [attempt, named] of denied) {
      await expect(attempt()).rejects.toMatchObject({
        name: 'PermissionError',
        message: expect.stringContaining(named),
      })
    }
  })
})
