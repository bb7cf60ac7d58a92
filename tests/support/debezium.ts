import { spawn } from 'node:child_process'
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { freePort } from '../../dev/kafka-broker.js'
import { mavenClassPath, QUICK_JVM } from '../../dev/kafka-jars.js'

const ARTIFACTS = [
  'org.apache.kafka:connect-runtime:4.4.0',
  'io.debezium:debezium-connector-postgres:3.7.1.Final',
  'org.apache.logging.log4j:log4j-slf4j-impl:2.25.5',
  'org.apache.logging.log4j:log4j-core:2.25.5',
]

/** Kafka Connect with Debezium's connector, capturing a PostgreSQL database into topics named `PREFIX.public.TABLE`. */
export async function startDebezium(
  brokers: string,
  databaseUrl: string,
  prefix: string,
  settings: Record<string, string> = {},
) {
  const folder = mkdtempSync(join(tmpdir(), 'tidemark-debezium-'))
  const { hostname, port, username, pathname } = new URL(databaseUrl)
  const converter = 'org.apache.kafka.connect.json.JsonConverter'
  const files = Object.entries({
    worker: {
      ...{ 'bootstrap.servers': brokers, listeners: `http://127.0.0.1:${await freePort()}` },
      ...{ 'offset.storage.file.filename': 'offsets', 'plugin.discovery': 'service_load' },
      ...{ 'key.converter': converter, 'value.converter': converter },
    },
    connector: {
      ...{ name: prefix, 'connector.class': 'io.debezium.connector.postgresql.PostgresConnector' },
      ...{
        'database.hostname': hostname,
        'database.port': port,
        'database.user': username,
        'database.dbname': pathname.slice(1),
      },
      ...{ 'plugin.name': 'pgoutput', 'topic.prefix': prefix, 'skipped.operations': 'none', 'poll.interval.ms': '50' },
      ...settings,
    },
  }).map(([name, values]) => {
    const lines = Object.entries(values).map(([key, value]) => `${key}=${value}\n`)
    writeFileSync(join(folder, `${name}.properties`), lines.join(''))
    return `${name}.properties`
  })
  const main = [
    '-cp',
    await mavenClassPath('debezium-3.7.1', ARTIFACTS),
    'org.apache.kafka.connect.cli.ConnectStandalone',
  ]
  const child = spawn('java', [...QUICK_JVM, ...main, ...files], {
    cwd: folder,
    stdio: ['ignore', 'inherit', 'inherit'],
  })
  const exited = new Promise((resolve) => child.on('close', resolve))
  return async () => {
    child.kill('SIGKILL')
    await exited
    rmSync(folder, { recursive: true })
  }
}
