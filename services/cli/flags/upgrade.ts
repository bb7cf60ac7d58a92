import type { Command, Option } from 'commander'
import type { LiveOptions } from '../../stream/options.js'
import { flag, switchFlag } from './flag.js'
import { timeFlag } from './time.js'

export type UpgradeFlags = Pick<LiveOptions, 'dropState' | 'keepState' | 'moveSink' | 'rollback' | 'from'>

function namesFlag(flags: string, description: string): Option {
  return flag(flags, `${description}, in one upgrade (repeatable)`).argParser((text, earlier: string[] = []) => [
    ...earlier,
    ...text.split('\n').filter(Boolean),
  ])
}

/** For all that takes state over from another plan. */
export function addStateFlags(command: Command): Command {
  return command
    .addOption(namesFlag('--drop-state <step>', 'let this step, or source:NAME, lose state that cannot be kept'))
    .addOption(
      namesFlag('--keep-state <step>', 'say that the edited functions before this table step give the same rows'),
    )
}

export const moveSinkFlag = (): Option => namesFlag('--move-sink <sink>', 'let this sink go to another topic')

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
