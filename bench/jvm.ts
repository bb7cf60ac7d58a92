/** The JVM engines: their jars, and the command that runs each one's job. */
import { delimiter, join } from 'node:path'
import { mavenClassPath, run } from '../dev/kafka-jars.js'

const COMMON = ['org.apache.avro:avro:1.12.2', 'org.slf4j:slf4j-simple:1.7.36']
const FLINK = [
  'flink-streaming-java:2.2.1',
  'flink-clients:2.2.1',
  'flink-connector-base:2.2.1',
  'flink-connector-kafka:5.0.0-2.2',
]

const PEERS = {
  flink: { title: 'flink-2.2.1', main: 'FlinkJob', artifacts: FLINK.map((artifact) => `org.apache.flink:${artifact}`) },
  'kafka-streams': {
    title: 'kafka-streams-4.4.0',
    main: 'StreamsJob',
    artifacts: ['org.apache.kafka:kafka-streams:4.4.0'],
  },
}

export type Peer = keyof typeof PEERS

/** Compiles a peer's job into `scratch`, and gives the command line to which its arguments are added. */
export async function peerCommand(peer: Peer, scratch: string): Promise<string[]> {
  const { title, main, artifacts } = PEERS[peer]
  const jars = await mavenClassPath(title, [...artifacts, ...COMMON])
  const classes = join(scratch, peer)
  await run('javac', ['-proc:none', '-cp', jars, '-d', classes, 'bench/peers/Market.java', `bench/peers/${main}.java`])
  return [
    ...[
      'java',
      '-Xmx2g',
      '-XX:+UseParallelGC',
      '--add-opens=java.base/java.util=ALL-UNNAMED',
      '--add-opens=java.base/java.lang=ALL-UNNAMED',
    ],
    ...[
      `-Djava.io.tmpdir=${scratch}`,
      '-Dorg.slf4j.simpleLogger.defaultLogLevel=error',
      '-cp',
      [classes, jars].join(delimiter),
      main,
    ],
  ]
}
