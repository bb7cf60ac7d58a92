/**
 * `--drop-state`, `--keep-state` and `--move-sink` each permit one upgrade. One that is left in a deployment must not let a later edit through,
 * so a generation keeps the flags that it was made with. `NAME@GENERATION` permits the upgrade from that generation alone.
 */
import { named } from '../../upgrade/stored-parts.js'
import type { JobRecord } from './job-record.js'

export type ApprovalFlag = 'drop-state' | 'keep-state' | 'move-sink'

export class UpgradeApprovals {
  private readonly spent: readonly string[]
  private readonly generation: number

  constructor(
    private readonly given: Readonly<Record<ApprovalFlag, readonly string[]>>,
    history: readonly JobRecord[],
  ) {
    const latest = history.at(-1)
    this.spent = latest?.permits ?? droppedIn(history)
    this.generation = latest?.generation ?? 0
  }

  /** For the next generation to keep. */
  get all(): string[] {
    return Object.entries(this.given).flatMap(([flag, names]) => names.map((name) => `--${flag} ${name}`))
  }

  /** The names that it permits now. */
  names(flag: ApprovalFlag): string[] {
    const suffix = `@${this.generation}`
    return this.given[flag].flatMap((name) =>
      name.endsWith(suffix) ? name.slice(0, -suffix.length) : this.spent.includes(`--${flag} ${name}`) ? [] : name,
    )
  }

  /** What to add to the command. */
  needed(flag: ApprovalFlag, name: string): string {
    const plain = `--${flag} ${name}`
    return this.spent.includes(plain) ? `${plain}@${this.generation}` : plain
  }

  /** A sentence for those of the names whose flag is given, and has had its upgrade. */
  explain(flag: ApprovalFlag, names: readonly string[]): string[] {
    const left = names.filter((name) => this.given[flag].includes(name))
    return left.map((name) => `--${flag} ${name} is left from an earlier upgrade, and applies to that one alone.`)
  }
}

/** Format 1 kept no flags, but shows what was dropped. */
function droppedIn(history: readonly JobRecord[]): string[] {
  return history.slice(1).flatMap(({ generation, sources, stages }, index) => {
    const before = history[index]
    const names = [
      ...Object.entries(sources).map(
        ([name, { since }]) => since === generation && named(before.sources, name) && `source:${name}`,
      ),
      ...Object.entries(stages).map(
        ([id, { since, step }]) => since === generation && named(before.stages, id) && step,
      ),
    ]
    return names.flatMap((name) => (name ? `--drop-state ${name}` : []))
  })
}
