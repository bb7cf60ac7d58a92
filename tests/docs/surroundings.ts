/** The servers that stand for a reader's. Each is started when a page first names it, and all pages share it. */
import { copyFileSync, existsSync } from 'node:fs'
import { createRequire } from 'node:module'
import { basename, join } from 'node:path'
import { afterAll } from 'vitest'
import { freePort, startKafka } from '../../dev/kafka-broker.js'
import { admittedPod, completePod } from '../helm/kubelet.js'
import { standInDocker } from '../install/docker.js'
import { copyCheckout } from '../install/support.js'
import { kafkaTool } from '../support/kafka.js'
import { startKubernetes } from '../support/kubernetes.js'
import { startMysql } from '../support/mysql.js'
import { startPostgres } from '../support/postgres.js'
import { startRegistry } from '../support/registry.js'
import { startS3 } from '../support/s3.js'
import { addressesIn, type ReadersAddress, type Redirects } from './addresses.js'
import type { Block } from './pages.js'
import { write } from './project.js'
import type { Surroundings } from './terminal.js'

const { Kafka, logLevel } = createRequire(import.meta.url)('kafkajs')

/** Starts it at the first call, and stops it when the suite ends. */
function shared<Server extends { stop(): unknown }>(start: () => Promise<Server>): () => Promise<Server> {
  let server: Promise<Server> | undefined
  afterAll(async () => void (await (await server)?.stop()))
  return () => (server ??= start())
}

/** The pages use the same names for their topics and jobs. */
async function emptyKafka(brokers: string): Promise<void> {
  const admin = new Kafka({ brokers: [brokers], connectionTimeout: 30_000, logLevel: logLevel.NOTHING }).admin()
  await admin.connect()
  try {
    const topics = (await admin.listTopics()).filter((name: string) => !name.startsWith('__'))
    await admin.deleteTopics({ topics, timeout: 60_000 })
    const { groups } = await admin.listGroups()
    await admin.deleteGroups(groups.map(({ groupId }: { groupId: string }) => groupId))
  } finally {
    await admin.disconnect()
  }
}

/** Lets in the user of the certificate and the one that the manual names, until an ACL denies them something. */
async function admitLogins(brokers: string, password: string): Promise<void> {
  const user = `--alter --entity-type users --entity-name candles --add-config SCRAM-SHA-512=[password=${password}]`
  const logins = '--add --allow-principal User:app --allow-principal User:candles --operation All'
  await Promise.all([
    kafkaTool(brokers, 'ConfigCommand', user.split(' ')),
    kafkaTool(brokers, 'AclCommand', `${logins} --topic * --group * --transactional-id *`.split(' ')),
  ])
}

/** Call it while a suite is collected. It gives the function that sets up one page's surroundings. */
export function useSurroundings(root: string): (folder: string, page: readonly Block[]) => Promise<Surroundings> {
  const kafka = shared(() => startKafka({ secured: true }))
  const registry = shared(startRegistry)
  const postgres = shared(startPostgres)
  const mysql = shared(startMysql)
  const kubernetes = shared(startKubernetes)
  const s3 = shared(startS3)
  const docker = standInDocker(join(root, 'docker'))
  const clone = join(root, 'clones/tidemark')

  return async (folder, page) => {
    const text = page.map(({ code }) => code).join('')
    const local = async () => `127.0.0.1:${await freePort()}`
    const [console, script] = [await local(), await local()]
    const plain = async () => (await kafka()).brokers
    const ours: Record<ReadersAddress, () => string | Promise<string>> = {
      'localhost:9092': plain,
      'kafka:9092': plain,
      'kafka:9093': async () => (await kafka()).secured!.mutualTlsBrokers,
      'kafka:9094': async () => (await kafka()).secured!.saslBrokers,
      'http://localhost:8081': async () => (await registry()).url,
      'https://minio.example.com': async () => (await s3()).endpoint,
      's3://market/': () => 's3://lake/',
      'https://login.example.com': () => `http://${script}`,
      'postgres://user:password@host/shop': async () => (await postgres()).url,
      'mysql://user:password@host/crm': async () => (await mysql()).url,
      'localhost:9464': () => console,
      '127.0.0.1:9464': () => console,
      '0.0.0.0': () => '127.0.0.1',
      'localhost:9090': local,
      'localhost:9091': local,
      'localhost:9000': () => script,
      '/var/lib/': () => join(folder, 'var/lib/'),
      '/var/run/': () => join(folder, 'var/run/'),
      '/run/': () => join(folder, 'run/'),
    }
    const named = [...new Set(addressesIn(text))]
    const redirects: Redirects = Object.fromEntries(
      await Promise.all(named.map(async (address) => [address, await ours[address]()])),
    )
    if (named.some((address) => /:909[234]$/.test(address))) await emptyKafka(await plain())

    // Without `fail`, curl exits with 0 whatever the server answers.
    write(folder, '.curlrc', 'fail\nsilent\nshow-error\nnoproxy = "*"\n')
    const env: NodeJS.ProcessEnv = { TIDEMARK_PORT: console.split(':')[1], CURL_HOME: folder, ...docker.env }
    if ('kafka:9094' in redirects) {
      const { caFile, certFile, keyFile, password } = (await kafka()).secured!
      await admitLogins(await plain(), password)
      for (const file of [caFile, certFile, keyFile]) copyFileSync(file, join(folder, basename(file)))
      Object.assign(env, { NODE_EXTRA_CA_CERTS: caFile, PASSWORD: password })
    }
    if (text.includes('$CLONE')) {
      if (!existsSync(clone)) await copyCheckout(clone)
      Object.assign(env, { CLONE: clone, npm_config_prefix: join(folder, 'global') })
    }
    const cluster = /^(helm|kubectl) /m.test(text) ? await kubernetes() : undefined
    return {
      redirects,
      env: { ...env, ...cluster?.env },
      // The cluster has no kubelet to run the check that an upgrade waits for.
      async accompany(command) {
        if (!cluster || !command.startsWith('helm upgrade')) return
        await completePod(cluster, await admittedPod(cluster, 'app.kubernetes.io/component=plan'))
      },
    }
  }
}
