import type { Command } from 'commander'
import { type ReplayOptions, replay } from '../../batch/api.js'
import { isTopicBinding } from '../../batch/connectors/bindings.js'
import type { StateOptions } from '../../batch/state/snapshots.js'
import { UsageError } from '../../engine/diagnostics/errors.js'
import type { ReplayReport } from '../../engine/reports/job.js'
import {
  fileFormatFlag,
  type IfExistsFlags,
  ifExistsFlags,
  ifExistsOf,
  maxRejectedFlag,
  quietFlag,
} from '../flags/files.js'
import { countFlag, flag, groupedPairs, namesFlag, type Pairs, pairsFlag, sizeFlag, switchFlag } from '../flags/flag.js'
import { addKafkaFlags, type KafkaFlags, kafkaConfigOf } from '../flags/kafka.js'
import { addMetricsFlags, type MetricsFlags, metricsPublisher } from '../flags/metrics.js'
import { addParamFlags, type ParamFlags, paramsOf } from '../flags/params.js'
import { addRegistryFlags, COMMAND_PATIENCE_MS, type RegistryFlags, registryConfig } from '../flags/registry.js'
import { timeFlag } from '../flags/time.js'
import { addStateFlags } from '../flags/upgrade.js'
import { interruptible } from '../terminal/interrupt.js'
import { ProgressBar, summaryOf } from '../terminal/progress-bar.js'

interface ReplayFlags extends ParamFlags, MetricsFlags, IfExistsFlags, KafkaFlags, RegistryFlags, StateOptions {
  readonly from?: number
  readonly until?: number
  readonly in?: Pairs
  readonly out?: Pairs
  readonly inFormat?: string
  readonly outFormat?: string
  readonly rejects?: string
  readonly maxRejected?: number
  readonly threads?: number
  readonly memory?: number
  readonly quiet?: boolean
  readonly watch?: boolean
  readonly sample?: number
}

const EXAMPLE = `
Example:
  tidemark replay candles --in trades=trades.csv --out candles=candles.csv
  tidemark replay ./job.ts --in 'trades=2024/*.csv.gz' --out 'candles=out/{symbol}.avro' --rejects bad.jsonl
  tidemark replay ./job.ts --in orders=s3://lake/orders --out 'stats=s3://lake/stats/day={day}/part.parquet' --replace
  tidemark replay candles --brokers localhost:9092 --in trades=kafka:trades --out candles=kafka:candles-v2 --from 2024-01-02
  tidemark replay totals --in orders=today.csv --from-state snap/ --save-state snap/ --out totals=totals.csv
  tidemark replay candles --in trades=trades.csv --watch
  tidemark replay candles --brokers localhost:9092 --sample 1000`

export function define(command: Command): void {
  const options = [
    pairsFlag('--in <source=path>', 'read a source from a file, a folder, a pattern, - or kafka:TOPIC (repeatable)'),
    pairsFlag('--out <sink=path>', 'write a sink to a file, a folder, out/{field}.csv, - or kafka:TOPIC (repeatable)'),
    fileFormatFlag('in'),
    fileFormatFlag('out'),
    ...ifExistsFlags(),
    timeFlag('--from <time>', 'give only results of this event time or later'),
    timeFlag('--until <time>', 'give only results before this event time'),
    flag('--from-state <folder>', "go on from this snapshot's state and cut"),
    flag(
      '--save-state <folder>',
      'stop at --until, or after the latest time read, and save what is open as a snapshot',
    ),
    namesFlag('--new-rows <source>', 'say that the snapshot holds none of these rows, which have no time (repeatable)'),
    flag('--rejects <file>', 'keep bad records in this file, as JSON Lines, and carry on'),
    maxRejectedFlag(),
    countFlag('--threads <n>', "threads to work on (default: by the input's size and the cores)", 1, 256),
    sizeFlag(
      '--memory <size>',
      "memory to use before temporary files, such as 512m (default: by the container's limit)",
    ),
    switchFlag('--watch', "run again when the topology or its input changes, and show each sink's first rows"),
    countFlag(
      '--sample <n>',
      "try it on so many of each topic's latest records, show the first rows, and write no results",
      1,
      1_000_000,
    ),
    quietFlag(),
  ]
  command.argument('<topology>', 'a name under topologies/, or the path of a .ts or .js module')
  for (const option of options) command.addOption(option)
  addKafkaFlags(addRegistryFlags(addMetricsFlags(addParamFlags(addStateFlags(command)))))
    .addHelpText('after', EXAMPLE)
    .action(run)
}

async function run(topology: string, flags: ReplayFlags): Promise<void> {
  const { inFormat, outFormat, rejects, threads, memory, quiet, sample, watch: watches = false } = flags
  const { fromState, saveState, newRows, dropState, keepState } = flags
  if (watches && saveState !== undefined)
    throw new UsageError('A trial saves no state. Leave out --watch or --save-state.')
  const publish = metricsPublisher(flags)
  const out = outputsOf(flags.out ?? [])
  const usesTopics =
    sample !== undefined || [...(flags.in ?? []), ...(flags.out ?? [])].some(([, binding]) => isTopicBinding(binding))
  const bar = new ProgressBar(!quiet && !(process.stdout.isTTY && Object.values(out).includes('-')))
  await interruptible(async (signal) => {
    const options: ReplayOptions = {
      sample,
      in: groupedPairs(flags.in ?? []),
      out,
      ...(usesTopics && { kafka: kafkaConfigOf(flags), registry: registryConfig(flags, COMMAND_PATIENCE_MS) }),
      from: flags.from,
      until: flags.until,
      ...{ fromState, saveState, newRows, dropState, keepState },
      inFormat,
      outFormat,
      ifExists: ifExistsOf(flags),
      rejects,
      maxRejected: flags.maxRejected,
      params: paramsOf(flags),
      threads,
      memory,
      signal,
      onProgress: (progress) => bar.show(progress),
    }
    const onEnd = (report: ReplayReport | undefined): void => {
      bar.clear()
      if (report && !quiet) console.error(summaryOf(report, rejects))
    }
    if (watches || sample !== undefined)
      return (await import('../shared/sample-and-watch.js')).tryOut({ topology, options, watches, signal, onEnd })
    const report = await replay(topology, options).finally(() => bar.clear())
    onEnd(report)
    await publish(report)
  })
}

function outputsOf(pairs: Pairs): Record<string, string> {
  const twice = pairs.find(([name], index) => pairs.findIndex(([other]) => other === name) < index)
  if (twice) throw new UsageError(`The sink "${twice[0]}" is bound twice. Give it one --out.`)
  return Object.fromEntries(pairs)
}
