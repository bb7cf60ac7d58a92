// Starts real Kafka on loopback, for tests, benchmarks and the demo. It needs java, and mvn the first time.
import { type ChildProcess, spawn } from 'node:child_process'
import { randomBytes, randomInt } from 'node:crypto'
import { once } from 'node:events'
import { closeSync, openSync, readFileSync } from 'node:fs'
import { mkdtemp, writeFile } from 'node:fs/promises'
import { connect, createServer } from 'node:net'
import { hostname, tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { type KafkaVersion, kafkaClassPath, QUICK_JVM, run } from './kafka-jars.js'
import { createAccess, SCRAM_USERS, type SecuredAccess, securedSettings } from './kafka-security.js'
import { type Link, startLink } from './link.js'

export interface BrokerOptions {
  readonly version?: KafkaVersion
  /** Three nodes replicate three times, and notice a dead one within two seconds. */
  readonly nodes?: 1 | 3
  /** The controller is a process of its own, from which a broker can be cut off. */
  readonly separateController?: boolean
  /** The first node's port. A free one by default. */
  readonly port?: number
  /** Adds TLS and SASL listeners and checks ACLs. One node of 4.4.0 only; needs openssl. */
  readonly secured?: boolean
  /** Looks for logs to compact or expire several times a second. */
  readonly fastCompaction?: boolean
  readonly tunedFor?: 'start' | 'throughput'
  readonly settings?: Readonly<Record<string, string | number>>
}

export interface KafkaNode {
  readonly id: number
  readonly port: number
  readonly pid: number
  /** kill -9. */
  kill(): Promise<void>
  /** SIGTERM. */
  shutDown(): Promise<void>
  /** With a separate controller: breaks or mends its link to that. Clients and the other brokers still reach it. */
  setCutOff(isCutOff: boolean): void
  /** Starts a killed node on its old disk and ports, and waits until it serves. */
  restart(): Promise<void>
}

export interface KafkaBroker {
  /** For --brokers: `127.0.0.1:PORT`, with commas between nodes. */
  readonly brokers: string
  readonly nodes: readonly KafkaNode[]
  readonly secured?: SecuredAccess
  /** Kills every node and deletes its data. That also happens when this process ends, however it ends. */
  stop(): Promise<void>
}

const THROUGHPUT_JVM = ['-Xms1g', '-Xmx1g', '-XX:+UseParallelGC', '-Dorg.slf4j.simpleLogger.defaultLogLevel=warn']
const CONTROLLER_HOST = 'controller.test'
const CONTROLLER_ID = 100
const START_TIMEOUT_MS = 240_000

// Standard input is a pipe from this process, so it ends when this process does, even by kill -9.
const DIE_WITH_PARENT = 'exec 3<&0; (read _ <&3; kill -9 $$) & exec java "$@"'
const REMOVE_AFTER_PARENT = 'read stopped || sleep 1; rm -rf "$0"'

export async function startKafka(options: BrokerOptions = {}): Promise<KafkaBroker> {
  // Another Kafka on that port would pass for ours.
  if (options.port && !(await isFree(options.port))) throw new Error(`Port ${options.port} is in use. Choose another.`)
  const classPath = await kafkaClassPath(options.version)
  const folder = await mkdtemp(join(tmpdir(), 'tidemark-kafka-'))
  const cleaner = spawn('sh', ['-c', REMOVE_AFTER_PARENT, folder], {
    stdio: ['pipe', 'ignore', 'ignore'],
    detached: true,
  })
  const nodes: Node[] = []
  const stop = async () => {
    await Promise.all(nodes.map((node) => node.kill()))
    for (const node of nodes) node.link?.close()
    if (cleaner.stdin.writableEnded) return
    cleaner.stdin.end('\n')
    await once(cleaner, 'exit')
  }
  try {
    const jvm = [...(options.tunedFor === 'throughput' ? THROUGHPUT_JVM : QUICK_JVM), '-cp', classPath]
    for (let id = 1; id <= (options.nodes ?? 1); id++) {
      const port = (id === 1 && options.port) || (await freePort())
      nodes.push(new Node(id, port, await freePort(), join(folder, `node-${id}`), jvm))
    }
    const brokers = [...nodes]
    if (options.separateController) {
      const controller = new Node(CONTROLLER_ID, 0, await freePort(), join(folder, 'controller'), jvm)
      nodes.push(controller)
      // A broker goes on to the address that the controller advertises, so that is a name, which each resolves to its own link.
      for (const node of nodes) {
        const host = node === controller ? '127.0.0.1' : `127.0.0.${10 + node.id}`
        if (node !== controller) node.link = await startLink(host, controller.controllerPort)
        await writeFile(`${node.path}.hosts`, `${host} ${CONTROLLER_HOST}\n127.0.0.1 localhost ${hostname()}\n`)
        node.jvm = [`-Djdk.net.hosts.file=${node.path}.hosts`, ...jvm]
      }
    }
    const secured = options.secured ? await createAccess(folder, await freePort(), await freePort()) : undefined
    const clusterId = `A${randomBytes(16).toString('base64url').slice(1)}`
    await Promise.all(
      nodes.map(async (node) => {
        const settings = {
          ...settingsOf(node, brokers, options, secured),
          ...(secured && securedSettings(folder)),
          ...(options.separateController && rolesOf(node)),
        }
        const lines = Object.entries({ ...settings, ...options.settings }).flatMap(([name, value]) =>
          value === undefined ? [] : `${name}=${value}\n`,
        )
        await writeFile(`${node.path}.properties`, lines.join(''))
        const format = ['format', '-t', clusterId, '-c', `${node.path}.properties`, ...(secured ? SCRAM_USERS : [])]
        await run('java', [...QUICK_JVM, '-cp', classPath, 'kafka.tools.StorageTool', ...format])
      }),
    )
    await Promise.all(nodes.map((node) => node.restart()))
    return { brokers: brokers.map((node) => `127.0.0.1:${node.port}`).join(','), nodes: brokers, secured, stop }
  } catch (error) {
    await stop()
    throw error
  }
}

function rolesOf({ id, port, controllerPort, link }: Node) {
  const voters = { 'controller.quorum.voters': `${CONTROLLER_ID}@${CONTROLLER_HOST}:${link?.port ?? controllerPort}` }
  return id === CONTROLLER_ID
    ? {
        ...voters,
        'process.roles': 'controller',
        listeners: `CONTROLLER://127.0.0.1:${controllerPort}`,
        'advertised.listeners': `CONTROLLER://${CONTROLLER_HOST}:${controllerPort}`,
      }
    : { ...voters, 'process.roles': 'broker', listeners: `PLAINTEXT://127.0.0.1:${port}` }
}

function settingsOf(node: Node, nodes: readonly Node[], options: BrokerOptions, secured?: SecuredAccess) {
  const securedListeners = secured ? `,SASL_SSL://${secured.saslBrokers},SSL://${secured.mutualTlsBrokers}` : ''
  const listeners = `PLAINTEXT://127.0.0.1:${node.port}${securedListeners}`
  const inSync = Math.min(nodes.length, 2)
  return {
    'process.roles': 'broker,controller',
    'node.id': node.id,
    'log.dirs': node.path,
    listeners: `${listeners},CONTROLLER://127.0.0.1:${node.controllerPort}`,
    'advertised.listeners': listeners,
    'listener.security.protocol.map': 'CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,SSL:SSL',
    'controller.listener.names': 'CONTROLLER',
    'controller.quorum.voters': nodes.map((voter) => `${voter.id}@127.0.0.1:${voter.controllerPort}`).join(','),
    'auto.create.topics.enable': 'false',
    'group.initial.rebalance.delay.ms': 0,
    'group.min.session.timeout.ms': 1000,
    'log.cleaner.dedupe.buffer.size': 8388608,
    'offsets.topic.num.partitions': 4,
    'transaction.state.log.num.partitions': 4,
    'default.replication.factor': nodes.length,
    'offsets.topic.replication.factor': nodes.length,
    'transaction.state.log.replication.factor': nodes.length,
    'min.insync.replicas': inSync,
    'transaction.state.log.min.isr': inSync,
    'broker.heartbeat.interval.ms': 300,
    ...(nodes.length > 1 && {
      'broker.session.timeout.ms': 2000,
      'controller.quorum.fetch.timeout.ms': 1000,
      'controller.quorum.election.timeout.ms': 500,
      'controller.quorum.election.backoff.max.ms': 300,
    }),
    ...(options.fastCompaction && {
      'log.cleaner.backoff.ms': 200,
      'log.retention.check.interval.ms': 500,
      'log.initial.task.delay.ms': 0,
    }),
  }
}

class Node implements KafkaNode {
  link?: Link
  private child?: ChildProcess

  constructor(
    readonly id: number,
    readonly port: number,
    readonly controllerPort: number,
    readonly path: string,
    public jvm: readonly string[],
  ) {}

  get pid(): number {
    return this.child!.pid!
  }

  private get running(): boolean {
    return this.child?.exitCode === null && this.child.signalCode === null
  }

  async kill(signal: NodeJS.Signals = 'SIGKILL'): Promise<void> {
    if (!this.running) return
    this.child!.kill(signal)
    await once(this.child!, 'exit')
  }

  shutDown(): Promise<void> {
    return this.kill('SIGTERM')
  }

  setCutOff(isCutOff: boolean): void {
    this.link!.setBroken(isCutOff)
  }

  async restart(): Promise<void> {
    await this.kill()
    const log = openSync(`${this.path}.log`, 'a')
    // Detached, so that Ctrl-C reaches only the parent, which may still need the broker to clean up.
    this.child = spawn('sh', ['-c', DIE_WITH_PARENT, 'sh', ...this.jvm, 'kafka.Kafka', `${this.path}.properties`], {
      stdio: ['pipe', log, log],
      detached: true,
    })
    closeSync(log)
    const deadline = Date.now() + START_TIMEOUT_MS
    while (this.id !== CONTROLLER_ID && !(await listsItself(this.port))) {
      if (!this.running || Date.now() > deadline) {
        throw new Error(
          `Kafka node ${this.id} did not start:\n${readFileSync(`${this.path}.log`, 'utf8').slice(-3000)}`,
        )
      }
      await sleep(100)
    }
  }
}

/** Metadata v1 for no topics. */
const METADATA_REQUEST = Buffer.from('0000000e0003000100000001ffff00000000', 'hex')

/** A node accepts connections before it has joined the cluster. It has joined once its own metadata names it. */
async function listsItself(port: number): Promise<boolean> {
  const address = Buffer.concat([Buffer.from('127.0.0.1'), Buffer.of(0, 0, port >> 8, port & 0xff)])
  const socket = connect(port, '127.0.0.1', () => socket.write(METADATA_REQUEST))
  try {
    const [answer] = await once(socket, 'data', { signal: AbortSignal.timeout(2000) })
    return answer.includes(address)
  } catch {
    return false
  } finally {
    socket.destroy()
  }
}

const portsGiven = new Set<number>()

/** Below the range of outgoing connections, one of which could otherwise take the port before the JVM binds it. */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = randomInt(10_000, 32_000)
    if (portsGiven.has(port)) continue
    portsGiven.add(port)
    if (await isFree(port)) return port
  }
}

async function isFree(port: number): Promise<boolean> {
  const server = createServer().listen(port, '127.0.0.1')
  const free = await once(server, 'listening').then(
    () => true,
    () => false,
  )
  await new Promise((resolve) => server.close(resolve))
  return free
}
