import { spawnSync } from 'node:child_process'
import { readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it } from 'vitest'
import { parse, parseAllDocuments, stringify } from 'yaml'
import { scratch } from '../stream/support.js'
import { describeWith } from '../support/programs.js'

const CHART = 'helm/tidemark'
const LEAST = { topology: 'candles', kafka: { brokers: 'kafka:9092' } }
const read = (path: string) => readFileSync(path, 'utf8')

function render(values: object, release = 'job'): any[] {
  const args = ['template', release, CHART, '--namespace', 'jobs', '-f', '-']
  const { status, stdout, stderr } = spawnSync('helm', args, { input: JSON.stringify(values), encoding: 'utf8' })
  if (status !== 0) throw new Error(stderr)
  return parseAllDocuments(stdout, { version: '1.1' }).map((document) => document.toJS())
}
const one = (objects: any[], kind: string) => objects.find((object) => object.kind === kind)

describeWith(['helm', 'promtool'], "the chart's templates", () => {
  it("pass helm's lint, and have the package's version", () => {
    const lint = spawnSync('helm', ['lint', '--strict', CHART, '--set', 'topology=candles,kafka.brokers=kafka:9092'])
    expect(lint.status, String(lint.stdout)).toBe(0)
    const { version } = JSON.parse(read('package.json'))
    expect(parse(read(`${CHART}/Chart.yaml`))).toMatchObject({ version, appVersion: version })
    const [container] = one(render(LEAST), 'StatefulSet').spec.template.spec.containers
    expect(container.image).toBe(`localhost/tidemark:${version}`)
    expect(container.securityContext.readOnlyRootFilesystem).toBe(true)
  })

  it.each([
    [{ topology: '' }, 'Name the topology'],
    [{ kafka: { brokers: '' } }, 'Say where Kafka is'],
    [{ replica: 2 }, 'replica'],
    [{ kafka: { brokers: 'k:1', sasl: { pasword: 'x' } } }, 'pasword'],
    [{ resources: { limits: { memmory: '1Gi' } } }, 'memmory'],
    [{ params: { id: 2 ** 53 } }, 'id'],
    [{ topology: '--help' }, 'topology'],
    [{ files: { '../job.ts': '' } }, '../job.ts'],
    [{ registry: { url: 'https://me:pw@registry' } }, 'url'],
    [{ kafka: { brokers: 'k:1', sasl: { username: 'me' } } }, 'A login needs'],
    [{ env: { TIDEMARK_SASL_PASSWORD: 'pw' } }, 'secretEnv'],
    [{ env: { TIDEMARK_CONNECTION_SHOP: 'postgres://app:pw@db/shop' } }, 'secretEnv'],
    [{ env: { TIDEMARK_HISTORY_URL: 'postgres://db/history?user=app&password=pw' } }, 'secretEnv'],
    [{ env: { TIDEMARK_WEBHOOK_URL: 'https://chat.example.com/hook/abc' } }, 'secretEnv'],
    [{ env: { PGPASSWORD: 'pw' } }, 'secretEnv'],
    [{ env: { TIDEMARK_BROKERS: 'other:1' } }, "another of the chart's values"],
    [{ kafka: { brokers: 'k:1', tls: { disabled: true, enabled: true } } }, 'cannot go with'],
    [{ autoscaling: { kind: 'keda' } }, 'Set appId'],
    [{ s3: { roleArn: 'arn' } }, 'needs the serviceAccountName'],
    [{ s3: { roleArn: 'arn', credentialsSecret: { name: 'keys' } } }, 'not both'],
    [{ env: { AWS_SECRET_ACCESS_KEY: 'pw' } }, 'secretEnv'],
    [{ replay: { schedule: '@daily' } }, 'mode=replay'],
    [{ mode: 'scheduler', topology: '', replicas: 2 }, 'double or skip runs'],
  ])('refuse %j', (values, message) => {
    expect(() => render({ ...LEAST, ...values })).toThrow(message)
  })

  it.each(['7', 'true', 'a.b', 'x'.repeat(53)])('make valid names for the release %s', (release) => {
    for (const { metadata } of render(LEAST, release)) {
      expect(metadata.name).toMatch(/^[a-z][a-z0-9-]{0,62}$/)
      expect(metadata.labels['app.kubernetes.io/instance']).toBe(release)
    }
  })

  it.each([
    ['job', LEAST],
    ['scheduler', { mode: 'scheduler' }],
  ])("hold every alert of a %s, narrowed to the release's pods", (name, values) => {
    const { spec } = one(render({ ...values, prometheusRule: { enabled: true } }), 'PrometheusRule')
    const withoutQueries = ({ groups }: any) => groups[0].rules.map(({ expr, ...rest }: any) => rest)
    expect(withoutQueries(spec)).toEqual(withoutQueries(parse(read(`${CHART}/rules/${name}.yaml`))))
    for (const { expr } of spec.groups[0].rules) {
      expect(expr).not.toMatch(/tidemark_\w+\b(?!\{namespace="jobs",pod=~"job-\[0-9\]\+")/)
    }
    const file = join(scratch(), 'rules.yaml')
    writeFileSync(file, stringify(spec))
    const check = spawnSync('promtool', ['check', 'rules', file], { encoding: 'utf8' })
    expect(check.status, check.stderr).toBe(0)
  })

  it('tell the check before an upgrade all that the workers are told of the job', () => {
    const objects = render({
      ...LEAST,
      dropState: ['a', 'b'],
      moveSink: ['c'],
      rollback: true,
      env: { TIDEMARK_FROM: '2024-01-02' },
    })
    const job = ['candles', '--rollback', '--drop-state=a', '--drop-state=b', '--move-sink=c']
    const [worker, check] = ['StatefulSet', 'Job'].map((kind) => one(objects, kind).spec.template.spec.containers[0])
    expect(worker.args.slice(0, 6)).toEqual(['run', ...job])
    expect(check.args).toEqual(['plan', ...job, '--check'])
    expect(check.env).toEqual(worker.env.filter(({ name }: any) => name !== 'TIDEMARK_HTTP_TOKEN_FILE'))
  })

  it('give a scheduler its mail server from a Secret, and a connection with no password as it is', () => {
    const env = { TIDEMARK_CONNECTION_SHOP: 'postgres://app@db:5432/shop' }
    const objects = render({ mode: 'scheduler', env, scheduler: { smtpSecret: { name: 'mail' } } })
    const names = one(objects, 'StatefulSet').spec.template.spec.containers[0].env.map(({ name }: any) => name)
    expect(names).toEqual(expect.arrayContaining(['TIDEMARK_SMTP_URL_FILE', 'TIDEMARK_CONNECTION_SHOP']))
  })

  it('hold the dashboards unchanged', () => {
    const { data } = one(render({ ...LEAST, dashboards: { enabled: true } }), 'ConfigMap')
    const files = readdirSync(`${CHART}/dashboards`)
    expect(data).toEqual(Object.fromEntries(files.map((file) => [file, read(`${CHART}/dashboards/${file}`)])))
  })

  it("give KEDA the job's group and login", () => {
    const sasl = { mechanism: 'scram-sha-512', username: 'app', passwordSecret: { name: 'login' } }
    const kafka = { brokers: ['a:1', 'b:1'], tls: { caSecret: { name: 'ca' } }, sasl }
    const objects = render({ ...LEAST, kafka, appId: 'eu', autoscaling: { kind: 'keda', lag: 2_000_000 } })
    expect(one(objects, 'StatefulSet').spec).not.toHaveProperty('replicas')
    expect(one(objects, 'ScaledObject').spec.triggers[0].metadata).toMatchObject({
      bootstrapServers: 'a:1,b:1',
      consumerGroup: 'eu',
      lagThreshold: '2000000',
    })
    const { data } = objects.find(({ metadata }) => metadata.name === 'job-keda')
    const login = one(objects, 'TriggerAuthentication').spec.secretTargetRef.map(({ parameter, name, key }: any) => [
      parameter,
      name === 'job-keda' ? atob(data[key]) : `${name}/${key}`,
    ])
    expect(Object.fromEntries(login)).toEqual({
      tls: 'enable',
      ca: 'ca/ca.crt',
      sasl: 'scram_sha512',
      username: 'app',
      password: 'login/password',
    })
  })

  it.each([
    [false, 'enable', undefined],
    [true, 'disable', 'true'],
  ])('give KEDA and the workers one rule for a login, with tls.disabled %s', (disabled, ofKeda, noTls) => {
    const sasl = { mechanism: 'plain', username: 'app', passwordSecret: { name: 'login' } }
    const objects = render({
      ...LEAST,
      kafka: { brokers: 'k:1', tls: { disabled }, sasl },
      appId: 'eu',
      autoscaling: { kind: 'keda' },
    })
    const { env } = one(objects, 'StatefulSet').spec.template.spec.containers[0]
    expect(atob(objects.find(({ metadata }) => metadata.name === 'job-keda').data.tls)).toBe(ofKeda)
    expect(env.find(({ name }: any) => name === 'TIDEMARK_NO_TLS')?.value).toBe(noTls)
  })

  it('ask only the workers for standbys, and only above 0', () => {
    const flagsOf = (standbys: number) => JSON.stringify(render({ ...LEAST, standbys })).match(/--standbys=\d+/g)
    expect([flagsOf(0), flagsOf(2)]).toEqual([null, ['--standbys=2']])
  })

  it('give a snapshot to the workers and to a replay, and not to the check before an upgrade', () => {
    const flagsOf = (values: object) =>
      JSON.stringify(render({ ...LEAST, ...values })).match(/--(from-state|save-state|start)=[^"]+/g)
    const fromState = 's3://lake/snap/'
    expect(flagsOf({ fromState, start: { clicks: 'earliest' } })).toEqual([
      `--from-state=${fromState}`,
      '--start=clicks=earliest',
    ])
    expect(flagsOf({ mode: 'replay', fromState, replay: { saveState: '/data/next' } })).toEqual([
      `--from-state=${fromState}`,
      '--save-state=/data/next',
    ])
  })

  it('set only variables that the command knows, for OAuth, mutual TLS and a registry', () => {
    const secret = { name: 'secret' }
    const sasl = { mechanism: 'oauthbearer', username: 'id', passwordSecret: secret, tokenUrl: 'https://a', scope: 's' }
    const objects = render({
      ...LEAST,
      kafka: { brokers: 'k:1', tls: { enabled: true, caSecret: secret, clientSecret: secret }, sasl },
      registry: { url: 'https://r', register: false, caSecret: secret, username: 'me', passwordSecret: secret },
    })
    const { env } = one(objects, 'StatefulSet').spec.template.spec.containers[0]
    const help = String(spawnSync(process.execPath, ['dist/services/cli/main.js', 'run', '--help']).stdout)
    expect(env).toHaveLength(16)
    for (const { name } of env) expect(help.match(/TIDEMARK_\w+/g)).toContain(name.replace(/_FILE$/, ''))
  })

  it('render every example of values in the manual, which names every value', () => {
    const manual = read('docs/operating/deploying.md')
    const examples = [...manual.matchAll(/```yaml\n(.*?)```/gs)].map(([, text]) => parse(text))
    expect(examples.length).toBeGreaterThan(3)
    for (const values of examples) expect(render(values.mode ? values : { ...LEAST, ...values })).not.toEqual([])
    for (const key of Object.keys(parse(read(`${CHART}/values.yaml`)))) expect(manual).toContain(`\`${key}`)
  })
})
