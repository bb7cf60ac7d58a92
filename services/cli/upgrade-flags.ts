import type { Command } from 'commander'
import type { LiveOptions } from '../stream/options.js'
import { flag, switchFlag } from './flags.js'
import { timeFlag } from './time-flag.js'

export type UpgradeFlags = Pick<LiveOptions, 'dropState' | 'rollback' | 'from'>

/** A worker takes these, and so does the check that comes before it. */
export function addUpgradeFlags(command: Command): Command {
  const dropState = flag(
    '--drop-state <step>',
    'let this step, or source:NAME, lose its state if that cannot be kept (repeatable)',
  ).argParser((text, earlier: string[] = []) => [...earlier, ...text.split('\n').filter(Boolean)])
  return command
    .addOption(dropState)
    .addOption(switchFlag('--rollback', "go back to an earlier plan of the job while a later one's workers still run"))
    .addOption(timeFlag('--from <time>', 'the event time that a new job starts from'))
}

export function upgradeOptionsOf({ dropState, rollback, from }: UpgradeFlags): UpgradeFlags {
  return { dropState, rollback, from }
}
