/** The JVM engines: their jars, and the command that runs each one's job. */
import { createHash } from 'node:crypto'
import { readFileSync, writeFileSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { cachedFolder, mavenClassPath, run } from '../dev/kafka-jars.js'
import type { Wiring } from './rig.js'
import type { Peer, PeerJob } from './workload.js'

const COMMON = ['org.slf4j:slf4j-api:1.7.36', 'org.slf4j:slf4j-simple:1.7.36', 'org.apache.avro:avro:1.12.1']
const FLINK_MODULES = [
  'streaming-java',
  'clients',
  'connector-base',
  'connector-files',
  'statebackend-rocksdb',
  'table-api-java-bridge',
  'table-planner-loader',
  'table-runtime',
  'json',
]

const FLINK = {
  title: 'bench-flink-2.2.1',
  main: 'FlinkJob',
  others: ['Flink', 'FlinkSql'],
  artifacts: [
    ...FLINK_MODULES.map((name) => `org.apache.flink:flink-${name}:2.2.1`),
    'org.apache.flink:flink-connector-kafka:5.0.0-2.2',
  ],
}

const KAFKA_STREAMS = {
  title: 'bench-kafka-streams-4.4.0',
  main: 'StreamsJob',
  others: ['StreamsViews'],
  artifacts: ['org.apache.kafka:kafka-streams:4.4.0'],
}

/** Fetches an engine and compiles its jobs, unless that has been done. */
async function classPathOf({ title, main, others, artifacts }: typeof FLINK): Promise<string> {
  const jars = await mavenClassPath(title, [...COMMON, ...artifacts])
  const sources = ['Run', 'Market', main, ...others].map((name) => `bench/peers/${name}.java`)
  const hash = sources.reduce((hash, path) => hash.update(readFileSync(path)), createHash('sha256')).digest('hex')
  const classes = await cachedFolder(`${title}-jobs-${hash.slice(0, 12)}`, (folder) =>
    run('javac', ['-proc:none', '-cp', jars, '-d', folder, ...sources]),
  )
  return [classes, jars].join(delimiter)
}

/** The job keeps its state and its other files in `folder`. bench/peers/Run.java reads the properties. */
export async function peerCommand(
  peer: Peer,
  { job, settings = {}, heap }: PeerJob,
  { brokers, appId, sources, sink, folder }: Wiring & { brokers: string; folder: string },
): Promise<string[]> {
  const engine = peer === 'kafka-streams' ? KAFKA_STREAMS : FLINK
  const script = join(folder, 'job.sql')
  if (typeof job !== 'string') writeFileSync(script, job.sql)
  const properties = (prefix: string, values: object): string[] =>
    Object.entries(values).map(([name, value]) => `-D${prefix}.${name}=${value}`)
  return [
    'java',
    ...(heap ? [`-Xms${heap}g`, `-Xmx${heap}g`] : ['-Xmx2g']),
    '-XX:+UseParallelGC',
    `-Djava.io.tmpdir=${folder}`,
    '-Dorg.slf4j.simpleLogger.defaultLogLevel=error',
    ...properties('run', { brokers, app: appId, sink, rocksdb: peer === 'flink-rocksdb' }),
    ...properties('run.source', sources),
    ...properties('run.setting', settings),
    ...['-cp', await classPathOf(engine)],
    ...(typeof job === 'string' ? [engine.main, job] : ['FlinkSql', script]),
  ]
}
