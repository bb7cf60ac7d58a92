import type { Command } from 'commander'
import { UsageError } from '../../engine/diagnostics/errors.js'
import type { JobOptions } from '../../stream/options.js'
import { flag, type Pairs, pairsFlag } from './flag.js'
import { addKafkaFlags, type KafkaFlags, kafkaConfigOf } from './kafka.js'
import { addParamFlags, type ParamFlags } from './params.js'
import { addRegistryFlags, type RegistryFlags, registryConfig } from './registry.js'

export interface JobFlags extends KafkaFlags, RegistryFlags, ParamFlags {
  readonly appId?: string
  readonly in?: Pairs
  readonly out?: Pairs
}

/** The flags that say which job on which cluster is meant. */
export function addJobFlags(command: Command, namesTopics = true): Command {
  command.addOption(
    flag(
      '--app-id <id>',
      "the job's name, which is its group and starts its own topics' names (default: the topology's)",
    ),
  )
  if (namesTopics)
    command
      .addOption(
        pairsFlag(
          '--in <source=topic>',
          'read a source from another topic, from a,b or from a pattern with * (repeatable)',
        ),
      )
      .addOption(pairsFlag('--out <sink=topic>', 'write a sink to a topic of another name (repeatable)'))
  return addKafkaFlags(addRegistryFlags(addParamFlags(command)))
}

function topicsOf(option: string, pairs: Pairs = []): Record<string, string> {
  const topics = Object.fromEntries(pairs)
  const [name, first] = pairs.find(([each, topic]) => topics[each] !== topic) ?? []
  if (name === undefined) return topics
  throw new UsageError(
    `${option} gives "${name}" two topics, "${first}" and "${topics[name]}", and a live job takes it once. ` +
      (option === '--in'
        ? `To read both, give --in ${name}=${first},${topics[name]}.`
        : 'Declare a sink for each topic.'),
  )
}

export function jobOptionsOf(flags: JobFlags, kafka = kafkaConfigOf(flags)): JobOptions {
  return {
    kafka,
    registry: registryConfig(flags),
    appId: flags.appId,
    inputs: topicsOf('--in', flags.in),
    outputs: topicsOf('--out', flags.out),
  }
}
