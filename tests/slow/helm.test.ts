import { readFileSync } from 'node:fs'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { join } from 'node:path'
import { GetObjectCommand, PutObjectCommand } from '@aws-sdk/client-s3'
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest'
import { type KafkaBroker, startKafka } from '../../dev/kafka-broker.js'
import { run } from '../../dev/kafka-jars.js'
import { singleObjectCodec } from '../../dev/market-codecs.js'
import { admittedPod, completePod, secretText, startPod } from '../helm/kubelet.js'
import { until } from '../stream/support.js'
import { javaConsumeStable, javaProduce, kafkaTool } from '../support/kafka.js'
import { useKafka } from '../support/kafka-layer.js'
import { KUBERNETES_PROGRAMS, type Kubernetes, startKubernetes } from '../support/kubernetes.js'
import { describeWith } from '../support/programs.js'
import { S3, startS3 } from '../support/s3.js'

const CHART = 'helm/tidemark'
const [Trade, Candle] = [singleObjectCodec('trade'), singleObjectCodec('candle')]
const NOON = Date.UTC(2024, 0, 2, 12)
const read = (path: string) => readFileSync(path, 'utf8')

describeWith([...KUBERNETES_PROGRAMS, ...S3, 'java', 'mvn', 'kcat', 'openssl'], 'the chart on Kubernetes', () => {
  let cluster: Kubernetes
  let broker: KafkaBroker
  beforeAll(async () => {
    cluster = await startKubernetes()
  })
  afterAll(async () => void (await Promise.all([cluster?.stop(), broker?.stop()])))
  const kafka = useKafka(async () => {
    broker = await startKafka({ secured: true })
    return broker.brokers
  })

  const podOf = (release: string, component: string, fits?: (pod: any) => boolean) =>
    admittedPod(cluster, `app.kubernetes.io/instance=${release},app.kubernetes.io/component=${component}`, fits)
  const create = (kind: string, name: string, rest: object) =>
    cluster.create({ apiVersion: 'v1', kind, metadata: { name }, ...rest })

  async function upgrade(release: string, values: object) {
    const upgrading = cluster.helm(['upgrade', release, CHART], values).then(() => 'deployed', String)
    const check = await completePod(cluster, await podOf(release, 'plan'))
    return { ...check, outcome: await upgrading }
  }

  it('runs candles over TLS and SASL, takes an upgrade that fits the state and stops one that does not', async () => {
    const { saslBrokers, username, password, caFile } = broker.secured!
    const grant = '--add --allow-principal User:app --operation All --resource-pattern-type prefixed'
    const resources = '--topic test- --group test- --transactional-id test-'
    await kafkaTool(broker.brokers, 'AclCommand', `${grant} ${resources}`.split(' '))
    // A broker's first TLS handshake can outlast a worker's patience on a busy machine.
    const login = [
      'security.protocol=SASL_SSL',
      `ssl.ca.location=${caFile}`,
      'sasl.mechanism=PLAIN',
      'sasl.username=app',
    ]
    await run('kcat', [
      '-L',
      '-m',
      '60',
      '-b',
      saslBrokers,
      `-Xsasl.password=${password}`,
      ...login.map((each) => `-X${each}`),
    ])
    await create('Secret', 'kafka', { stringData: { password: `${password}\n`, 'ca.crt': read(caFile) } })
    const [trades, candles] = [(await kafka.topic(1)).name, (await kafka.topic(1)).name]
    const trade = (second: number, price: number) =>
      javaProduce(broker.brokers, trades, [
        { value: Trade.encode({ symbol: 'IBM', ts: NOON + second * 1000, price, size: 10 }) },
      ])
    const written = async () =>
      (await javaConsumeStable(broker.brokers, candles)).map(({ value }) => Candle.decode(value))
    const values = {
      topology: 'candles',
      appId: 'test-candles',
      inputs: { trades },
      outputs: { candles },
      kafka: {
        brokers: saslBrokers,
        tls: { caSecret: { name: 'kafka' } },
        sasl: { mechanism: 'scram-sha-512', username, passwordSecret: { name: 'kafka' } },
      },
    }

    const { stdout: notes } = await cluster.helm(['install', 'candles', CHART], values)
    const [, template] = /get secret candles-console -o go-template='(.*)'/.exec(notes)!
    const token = await cluster.kubectl('get', 'secret', 'candles-console', '-o', `go-template=${template}`)
    const first = await podOf('candles', 'server')
    const worker = await startPod(cluster, first)
    await worker.ready()
    expect((await worker.request('/api/status')).status).toBe(401)
    expect((await worker.request('/api/status', token)).status).toBe(200)
    await trade(1, 3)
    await trade(2, 5)
    await trade(70, 7)
    await until(written).toMatchObject([{ windowStart: NOON, open: 3, close: 5, volume: 20 }])
    expect((await cluster.get('pvc', 'state-candles-0')).spec.resources.requests.storage).toBe('10Gi')
    await until(async () => (await cluster.get('pdb', 'candles')).status.expectedPods).toBe(1)

    const withSource = (source: string) => ({
      ...values,
      files: { 'topologies/candles.ts': source, 'schemas/index.ts': read('schemas/index.ts') },
    })
    const edited = read('topologies/candles.ts').replace('.groupBy(', '.filter(({ price }) => price < 99).groupBy(')
    expect(await upgrade('candles', withSource(edited))).toMatchObject({ status: 0, outcome: 'deployed' })
    expect(await secretText(cluster, 'candles-console', 'token')).toBe(token)
    const second = await podOf('candles', 'server', ({ metadata }) => metadata.uid !== first.metadata.uid)
    const ended = await worker.kill('SIGTERM')
    expect(ended.status).toBe(0)
    expect(ended.log).not.toContain(password)
    await (await startPod(cluster, second)).ready()
    await trade(80, 100)
    await trade(90, 8)
    await trade(130, 1)
    await until(async () => (await written()).slice(1)).toMatchObject([{ open: 7, high: 8, volume: 20 }])

    const refused = await upgrade('candles', withSource(edited.replace("'1m'", "'5m'")))
    expect(refused).toMatchObject({ status: 1, log: expect.stringContaining('ohlcv') })
    expect(refused.outcome).toContain('pre-upgrade hooks failed')
    expect(Object.values((await cluster.get('configmap', 'candles-files')).data)).toContain(edited)
    expect((await podOf('candles', 'server')).metadata.uid).toBe(second.metadata.uid)
  }, 300_000)

  it('installs with two values, and upgrades with every option on after the autoscaler has acted', async () => {
    const kinds = {
      'monitoring.coreos.com/v1': ['ServiceMonitor', 'PrometheusRule'],
      'keda.sh/v1alpha1': ['ScaledObject', 'TriggerAuthentication'],
    }
    for (const [version, names] of Object.entries(kinds))
      for (const kind of names) await cluster.create(stubDefinition(version, kind))
    await cluster.kubectl('wait', '--for=condition=Established', 'crd', '--all')
    await cluster.helm(['install', 'all', CHART, '--set', 'topology=candles,kafka.brokers=kafka:9092'])
    await podOf('all', 'server')

    const on = { enabled: true }
    const peers = [{ podSelector: { matchLabels: { app: 'x' } } }]
    const values = {
      ...{ serviceMonitor: on, prometheusRule: on, dashboards: on, upgradeCheck: { enabled: false } },
      networkPolicy: { ...on, from: peers, egress: [{ to: peers }] },
      autoscaling: { kind: 'hpa', minReplicas: 3 },
      image: { tag: 1234567, pullSecrets: ['pull'] },
      nodeSelector: { fast: 'true' },
      podLabels: { team: '7' },
    }
    await cluster.helm(['upgrade', 'all', CHART, '--reuse-values'], values)
    await podOf('all', 'server', ({ metadata }) => metadata.name === 'all-2')
    await cluster.helm(['upgrade', 'all', CHART, '--reuse-values'], { appId: 'all', autoscaling: { kind: 'keda' } })
    expect((await cluster.get('statefulset', 'all')).spec.replicas).toBe(3)
    const pod = await podOf('all', 'server', ({ metadata }) => metadata.labels.team === '7')
    expect(pod.spec.containers[0].image).toBe('localhost/tidemark:1234567')
    const [monitor, service] = [await cluster.get('servicemonitor', 'all'), await cluster.get('service', 'all')]
    expect(service.metadata.labels).toMatchObject(monitor.spec.selector.matchLabels)
    expect(pod.metadata.labels).toMatchObject(service.spec.selector)
    expect(pod.metadata.labels).toMatchObject((await cluster.get('netpol', 'all')).spec.podSelector.matchLabels)
  })

  it("replays a ConfigMap's topology as a Job and as a CronJob, with parameters as they were written", async () => {
    const text = '$(NOTE) $$ {{ .Release.Name }} "a": #b\n- é=\'c\''
    const job = `import { param, topology } from 'tidemark'
      export default topology('echo', (t) => {
        const params = { text: t.param('text', param.string()), count: t.param('count', param.string()) }
        t.source('input').map(() => ({ ...params, note: process.env.NOTE, key: process.env.KEY })).to('output')
      })`
    await create('ConfigMap', 'echo', { data: { 'echo.ts': job, 'input.jsonl': '{}\n' } })
    await create('Secret', 'echo', { stringData: { key: 'hidden' } })
    const values = {
      mode: 'replay',
      topology: 'echo',
      configMaps: { topologies: 'echo' },
      inputs: { input: 'topologies/input.jsonl' },
      outputs: { output: '/data/output.jsonl' },
      params: { text, count: 1_000_000 },
      env: { A: 'a', NOTE: '$(A)' },
      secretEnv: { KEY: { name: 'echo', key: 'key' } },
      volumes: [{ name: 'data', emptyDir: {} }],
      volumeMounts: [{ name: 'data', mountPath: '/data' }],
    }
    const replay = async () => {
      const { status, log, root } = await completePod(cluster, await podOf('echo', 'replay'))
      expect(status, log).toBe(0)
      expect(JSON.parse(read(join(root, 'data/output.jsonl')))).toEqual({
        text,
        count: '1000000',
        note: '$(A)',
        key: 'hidden',
      })
    }
    await cluster.helm(['install', 'echo', CHART], values)
    await replay()
    await cluster.helm(['upgrade', 'echo', CHART], { ...values, replay: { schedule: '0 3 29 2 *' } })
    await cluster.kubectl('create', 'job', 'echo-now', '--from=cronjob/echo')
    await replay()
  })

  it('replays into a bucket as a Job with a Secret, and as a CronJob with a service account', async () => {
    const s3 = await startS3()
    const asked: URLSearchParams[] = []
    // Stands in for STS, which takes a service account's token for keys.
    const sts = createServer(async (request, response) => {
      asked.push(new URLSearchParams(Buffer.concat(await request.toArray()).toString()))
      const keys = '<AccessKeyId>testkey</AccessKeyId><SecretAccessKey>testsecret</SecretAccessKey>'
      const result = `<AssumeRoleWithWebIdentityResult><Credentials>${keys}</Credentials></AssumeRoleWithWebIdentityResult>`
      response.end(`<AssumeRoleWithWebIdentityResponse>${result}</AssumeRoleWithWebIdentityResponse>`)
    }).listen(0, '127.0.0.1')
    onTestFinished(() => s3.stop().then(() => void sts.close()))
    await create('Secret', 'lake', {
      stringData: { AWS_ACCESS_KEY_ID: 'testkey', AWS_SECRET_ACCESS_KEY: 'testsecret' },
    })
    await create('ServiceAccount', 'lake', {})
    const values = {
      mode: 'replay',
      topology: 'candles',
      inputs: { trades: 's3://lake/trades/' },
      outputs: { candles: 's3://lake/candles/symbol={symbol}/part.csv' },
      env: { AWS_ENDPOINT_URL_STS: `http://127.0.0.1:${(sts.address() as AddressInfo).port}` },
    }
    const volumeAfter = async (size: number) => {
      const Body = `symbol,ts,price,size\nA,${NOON},1,${size}\n`
      await s3.client.send(new PutObjectCommand({ Bucket: 'lake', Key: 'trades/a.csv', Body }))
      const { status, log } = await completePod(cluster, await podOf('lake', 'replay'))
      expect(status, log).toBe(0)
      const written = await s3.client.send(new GetObjectCommand({ Bucket: 'lake', Key: 'candles/symbol=A/part.csv' }))
      return Number((await written.Body!.transformToString()).split(',').at(-1))
    }
    const { endpoint } = s3
    await cluster.helm(['install', 'lake', CHART], { ...values, s3: { endpoint, credentialsSecret: { name: 'lake' } } })
    expect([await volumeAfter(5), asked]).toEqual([5, []])
    const roleArn = 'arn:aws:iam::123456789012:role/lake'
    await cluster.helm(['upgrade', 'lake', CHART], {
      ...values,
      serviceAccountName: 'lake',
      s3: { endpoint, roleArn },
      replay: { schedule: '0 3 29 2 *', ifExists: 'replace' },
    })
    await cluster.kubectl('create', 'job', 'lake-now', '--from=cronjob/lake')
    expect([await volumeAfter(7), asked[0].get('RoleArn')]).toEqual([7, roleArn])
    const claims = JSON.parse(Buffer.from(asked[0].get('WebIdentityToken')!.split('.')[1], 'base64url').toString())
    expect(claims).toMatchObject({
      aud: ['sts.amazonaws.com'],
      sub: expect.stringMatching(/^system:serviceaccount:.*:lake$/),
    })
  })

  it('runs the scheduler with its settings', async () => {
    const settings = { workflows: { 'monthly-orders': { schedule: null } } }
    const values = { mode: 'scheduler', scheduler: { workflows: ['monthly-orders'], settings } }
    await cluster.helm(['install', 'scheduler', CHART], values)
    const scheduler = await startPod(cluster, await podOf('scheduler', 'server'))
    await scheduler.ready()
    const answer = await scheduler.request('/api/workflows', await secretText(cluster, 'scheduler-console', 'token'))
    expect(await answer.json()).toMatchObject([{ name: 'monthly-orders', nextRun: null }])
    expect((await scheduler.kill('SIGTERM')).status).toBe(0)
  })
})

/** Lets the API server store objects of an operator that is not installed. */
function stubDefinition(apiVersion: string, kind: string): object {
  const [group, name] = apiVersion.split('/')
  const plural = `${kind.toLowerCase()}s`
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } }
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope: 'Namespaced',
      names: { kind, plural },
      versions: [{ name, served: true, storage: true, schema }],
    },
  }
}
