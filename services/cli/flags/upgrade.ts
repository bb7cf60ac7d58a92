import type { Command, Option } from 'commander'
import type { LiveOptions } from '../../stream/options.js'
import { namesFlag, switchFlag } from './flag.js'
import { timeFlag } from './time.js'

export type UpgradeFlags = Pick<LiveOptions, 'dropState' | 'keepState' | 'moveSink' | 'rollback' | 'from'>

const permitFlag = (flags: string, description: string): Option =>
  namesFlag(flags, `${description}, in one upgrade (repeatable)`)

/** For all that takes state over from another plan. */
export function addStateFlags(command: Command): Command {
  return command
    .addOption(permitFlag('--drop-state <step>', 'let this step, or source:NAME, lose state that cannot be kept'))
    .addOption(
      permitFlag(
        '--keep-state <step>',
        'say that the edited functions of this table step, or source:NAME, give the same results',
      ),
    )
}

export const moveSinkFlag = (): Option => permitFlag('--move-sink <sink>', 'let this sink go to another topic')

/** A worker takes these, and so does the check that comes before it. */
export function addUpgradeFlags(command: Command): Command {
  return addStateFlags(command)
    .addOption(moveSinkFlag())
    .addOption(switchFlag('--rollback', "go back to an earlier plan of the job while a later one's workers still run"))
    .addOption(timeFlag('--from <time>', 'the event time that a new job starts from'))
}

export function upgradeOptionsOf({ dropState, keepState, moveSink, rollback, from }: UpgradeFlags): UpgradeFlags {
  return { dropState, keepState, moveSink, rollback, from }
}
