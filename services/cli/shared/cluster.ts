import { CancelledError } from '../../engine/diagnostics/errors.js'
import { type Log, silentLog } from '../../engine/diagnostics/log.js'
import type { KafkaConfig } from '../../kafka/config.js'
import type { Cluster } from '../../kafka/index.js'
import { interruptible } from '../terminal/interrupt.js'

const warn: Log['warn'] = (_fields, message) => console.error(message)
export const warningsOnly: Log = { ...silentLog, warn, error: warn }

/** Connects, and runs a command's work until it ends or Ctrl-C stops it. */
export function withCluster<T>(
  config: KafkaConfig,
  work: (cluster: Cluster, signal: AbortSignal) => Promise<T>,
): Promise<T> {
  return interruptible(async (signal) => {
    const kafka = await import('../../kafka/index.js')
    let cluster: Cluster | undefined
    try {
      cluster = await kafka.Cluster.connect(config, { log: warningsOnly, signal })
      return await work(cluster, signal)
    } catch (error) {
      throw signal.aborted && !(error instanceof CancelledError) ? new CancelledError('Cancelled.') : error
    } finally {
      cluster?.close()
    }
  })
}
