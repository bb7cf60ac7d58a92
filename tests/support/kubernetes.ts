// A real Kubernetes control plane on loopback. It has no kubelet, so its pods stay Pending.
import { type ChildProcess, spawn } from 'node:child_process'
import { generateKeyPairSync, randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { freePort } from '../../dev/kafka-broker.js'
import { run } from '../../dev/kafka-jars.js'

export const KUBERNETES_PROGRAMS = ['helm', 'kubectl', 'etcd', 'kube-apiserver', 'kube-controller-manager']

const CONTROLLERS = 'statefulset,job,cronjob,disruption,horizontalpodautoscaling,serviceaccount,garbagecollector'
const START_TIMEOUT_MS = 240_000
// Standard input is a pipe from this process, so it ends when this process does.
const DIE_WITH_PARENT = 'exec 3<&0; (read _ <&3; kill -9 $$) & exec "$@"'

export type Kubernetes = Awaited<ReturnType<typeof startKubernetes>>

/** Its clients work in the namespace `jobs`, which enforces the "restricted" pod security standard. */
export async function startKubernetes() {
  const folder = mkdtempSync(join(tmpdir(), 'tidemark-kubernetes-'))
  const children: ChildProcess[] = []
  const isRunning = (child: ChildProcess) => child.exitCode === null && child.signalCode === null
  const log = openSync(join(folder, 'log'), 'a')
  const start = (program: string, flags: Record<string, string | number>) => {
    const args = Object.entries(flags).map(([name, value]) => `--${name}=${value}`)
    children.push(
      spawn('sh', ['-c', DIE_WITH_PARENT, 'sh', program, ...args], { cwd: folder, stdio: ['pipe', log, log] }),
    )
  }
  const stop = async () => {
    await Promise.all(children.filter(isRunning).map((child) => child.kill('SIGKILL') && once(child, 'exit')))
    rmSync(folder, { recursive: true, force: true })
  }

  const env = { KUBECONFIG: join(folder, 'kubeconfig'), KUBECACHEDIR: join(folder, 'cache') }
  const call = async (program: string, args: readonly string[], input?: object) => {
    const running = run(program, args, { env: { PATH: process.env.PATH, HOME: folder, ...env }, maxBuffer: 2 ** 26 })
    running.child.stdin!.on('error', () => {}).end(JSON.stringify(input))
    return running
  }
  const kubectl = async (...args: string[]) => (await call('kubectl', args)).stdout
  const awaitAnswer = async (...args: string[]) => {
    const deadline = Date.now() + START_TIMEOUT_MS
    while ((await kubectl(...args).catch(() => undefined)) === undefined) {
      if (!children.every(isRunning) || Date.now() > deadline) {
        throw new Error(`Kubernetes did not start:\n${readFileSync(join(folder, 'log'), 'utf8').slice(-3000)}`)
      }
      await sleep(300)
    }
  }

  try {
    const [client, peer] = [await freePort(), await freePort()].map((port) => `http://127.0.0.1:${port}`)
    const [port, token] = [await freePort(), randomBytes(16).toString('hex')]
    const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 })
    writeFileSync(join(folder, 'sa.key'), privateKey.export({ type: 'pkcs1', format: 'pem' }))
    writeFileSync(join(folder, 'tokens.csv'), `${token},admin,1,system:masters\n`)
    writeFileSync(env.KUBECONFIG, kubeconfig(port, token), { mode: 0o600 })
    start('etcd', {
      'data-dir': 'etcd',
      'listen-client-urls': client,
      'advertise-client-urls': client,
      'listen-peer-urls': peer,
      'initial-advertise-peer-urls': peer,
      'initial-cluster': `default=${peer}`,
    })
    start('kube-apiserver', {
      'etcd-servers': client,
      'bind-address': '127.0.0.1',
      'advertise-address': '127.0.0.1',
      'endpoint-reconciler-type': 'none',
      'secure-port': port,
      'cert-dir': 'certs',
      'token-auth-file': 'tokens.csv',
      'authorization-mode': 'RBAC',
      'service-cluster-ip-range': '10.0.0.0/24',
      'service-account-issuer': 'https://localhost',
      'service-account-key-file': 'sa.key',
      'service-account-signing-key-file': 'sa.key',
    })
    await awaitAnswer('get', '--raw', '/readyz')
    start('kube-controller-manager', {
      kubeconfig: env.KUBECONFIG,
      'secure-port': 0,
      'leader-elect': 'false',
      'service-account-private-key-file': 'sa.key',
      controllers: CONTROLLERS,
    })
    await kubectl('create', 'namespace', 'jobs')
    await kubectl('label', 'namespace', 'jobs', 'pod-security.kubernetes.io/enforce=restricted')
    await awaitAnswer('get', 'serviceaccount', 'default')
  } catch (error) {
    await stop()
    throw error
  }

  return {
    /** Variables that point helm and kubectl at this cluster. */
    env,
    kubectl,
    stop,
    create: (object: object) => call('kubectl', ['create', '-f', '-'], object),
    get: async (...args: string[]): Promise<any> => JSON.parse(await kubectl('get', ...args, '-o', 'json')),
    helm: (args: readonly string[], values?: object) => call('helm', values ? [...args, '-f', '-'] : args, values),
  }
}

function kubeconfig(port: number, token: string): string {
  const cluster = { server: `https://127.0.0.1:${port}`, 'certificate-authority': 'certs/apiserver.crt' }
  return JSON.stringify({
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name: 'test', cluster }],
    users: [{ name: 'test', user: { token } }],
    contexts: [{ name: 'test', context: { cluster: 'test', user: 'test', namespace: 'jobs' } }],
    'current-context': 'test',
  })
}
