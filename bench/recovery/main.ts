// Measures recovery and memory of live runs and replays, on Linux: make bench-recovery [ONLY="restart idle"]
// KEYS, MEGABYTES and MINUTES change the sizes. BROKERS names a Kafka to use, in place of one that is started here.

import { startKafka } from '../../dev/kafka-broker.js'
import { Cluster } from '../../services/kafka/index.js'
import { LargeJob } from './large.js'
import { replayJoin, replayKeys } from './replays.js'
import { idle, memory, restart, takeover } from './small.js'
import { goLive, nextDay } from './snapshots.js'
import { lookUp, manyMatches, manyTasks, oneKey, warmMove } from './state.js'
import { bank, manyOrders, oneChange, oneCustomer } from './tables.js'

const MEASURES: Record<string, (cluster: Cluster, large: LargeJob) => Promise<void>> = {
  restart,
  takeover,
  idle,
  keys: (_, large) => large.keys(),
  'restart-large': (_, large) => large.restart(),
  restore: (_, large) => large.restore(),
  'one-key': oneKey,
  'many-matches': manyMatches,
  'many-tasks': manyTasks,
  'look-up': lookUp,
  'warm-move': warmMove,
  memory,
  'replay-keys': replayKeys,
  'replay-join': replayJoin,
  bank,
  'one-change': oneChange,
  'many-orders': manyOrders,
  'one-customer': oneCustomer,
  'go-live': goLive,
  'next-day': nextDay,
}

const asked = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(MEASURES)
const unknown = asked.find((name) => !Object.hasOwn(MEASURES, name))
if (unknown !== undefined) {
  console.error(`There is no measure "${unknown}". Choose from: ${Object.keys(MEASURES).join(' ')}`)
  process.exit(2)
}

const broker = process.env.BROKERS ? undefined : await startKafka({ tunedFor: 'throughput' })
const cluster = await Cluster.connect({ brokers: (broker?.brokers ?? process.env.BROKERS!).split(',') })
const large = new LargeJob(cluster)
try {
  for (const name of asked) await MEASURES[name](cluster, large)
} finally {
  await large.close()
  cluster.close()
  await broker?.stop()
}
