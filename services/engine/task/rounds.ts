/**
 * The logical time of tables. Each task divides what it reads into numbered rounds, so a round's end is a prefix of every input
 * partition. A stage works on a round only once every task has finished it in all that feeds the stage, and what it then emits
 * belongs to that round too. Each of its results is therefore true for that prefix.
 *
 * A task ends a round when it has read something, or when another task has ended it. So a job with no input writes nothing.
 * Rounds are never taken together: two tasks could group them differently, and no later stage would find a common end.
 */
import type { AllRoundsMessage, RoundsMessage, TaskOptions } from './ports.js'

/** The origin that stands for all of a task's sources. */
export const SOURCES = ''

/** By origin, then by task: the last round that is finished. */
export type RoundsSnapshot = Map<string, number[]>

export class Rounds {
  private readonly finished: RoundsSnapshot
  private readonly untold = new Set<string>()
  /** The origins that another stage waits for. */
  private readonly awaited: ReadonlySet<string>

  constructor(
    private readonly options: Pick<TaskOptions, 'plan' | 'index' | 'taskCount' | 'shuffle'>,
    snapshot: RoundsSnapshot | undefined,
  ) {
    this.finished = structuredClone(snapshot) ?? new Map()
    this.awaited = new Set([
      SOURCES,
      ...options.plan.stages.flatMap(({ inRounds, origins }) => (inRounds ? origins.flat() : [])),
    ])
  }

  /** The last that this task has finished. */
  own(origin: string): number {
    return this.byTask(origin)[this.options.index]
  }

  /** The last that any task has. */
  furthest(origin: string): number {
    return Math.max(...this.byTask(origin))
  }

  /** The last that every task has, in all of these. */
  complete(origins: readonly string[]): number {
    return Math.min(...origins.flatMap((origin) => this.byTask(origin)))
  }

  finish(origin: string, round: number): void {
    if (round <= this.own(origin)) return
    this.byTask(origin)[this.options.index] = round
    if (this.awaited.has(origin)) this.untold.add(origin)
  }

  /** To be called after the blocks and watermarks of what has been finished have been sent. */
  tell(): void {
    if (this.untold.size === 0) return
    const finished = [...this.untold].map((origin) => [origin, this.own(origin)] as const)
    this.untold.clear()
    this.options.shuffle.broadcast({ from: this.options.index, finished })
  }

  hear(message: RoundsMessage | AllRoundsMessage): void {
    const reach = (origin: string, task: number, round: number): void => {
      this.byTask(origin)[task] = Math.max(this.byTask(origin)[task], round)
    }
    if ('finished' in message) for (const [origin, round] of message.finished) reach(origin, message.from, round)
    else
      for (const [origin, rounds] of message.byOrigin)
        for (const [task, round] of rounds.entries()) reach(origin, task, round)
  }

  awaitedByTask(): AllRoundsMessage['byOrigin'] {
    return [...this.finished].flatMap(([origin, rounds]) =>
      this.awaited.has(origin) ? [[origin, [...rounds]] as const] : [],
    )
  }

  save(): RoundsSnapshot {
    return structuredClone(this.finished)
  }

  private byTask(origin: string): number[] {
    const rounds = this.finished.get(origin) ?? new Array(this.options.taskCount).fill(0)
    this.finished.set(origin, rounds)
    return rounds
  }
}
