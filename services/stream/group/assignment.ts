/**
 * Who runs each task, and who follows it. A task with much state stays where it is until the worker that should have it has caught
 * up with its changelog. That worker then asks for another rebalance.
 */
import { assignTasks, type Candidate } from './sticky-assignor.js'

/** A worker of an earlier release gives none of these. */
export interface GroupWorker extends Candidate {
  /** Those of its tasks that would take a while to restore. */
  readonly heavy?: readonly number[]
  readonly standbys?: number
  /** It has been told to stop. */
  readonly isLeaving?: boolean
}

export interface TaskAssignment {
  readonly tasks: number[]
  readonly follows: number[]
  /** Those that it follows in order to take them. */
  readonly awaits: number[]
}

export function assignmentsOf(members: readonly GroupWorker[], taskCount: number): TaskAssignment[] {
  const assignments = new Map(
    members.map((member): [GroupWorker, TaskAssignment] => [member, { tasks: [], follows: [], awaits: [] }]),
  )
  const of = (member: GroupWorker): TaskAssignment => assignments.get(member) as TaskAssignment
  const staying = members.filter(({ isLeaving }) => !isLeaving)
  const targets = staying.length > 0 ? staying : members
  const shares = assignTasks(targets, taskCount)
  const standbys = Math.max(0, ...staying.map((member) => member.standbys ?? 0))
  for (let task = 0; task < taskCount; task++) {
    const isWarm = ({ warm }: GroupWorker): boolean => warm?.includes(task) ?? false
    const target = targets[shares.findIndex((share) => share.includes(task))]
    const runner = members.find(({ running }) => running.includes(task))
    const keeper = runner ? (runner.heavy?.includes(task) ? runner : undefined) : targets.find(isWarm)
    const owner = isWarm(target) || target.warm === undefined ? target : (keeper ?? target)
    of(owner).tasks.push(task)
    if (owner !== target) of(target).awaits.push(task)

    const rank = (member: GroupWorker): number =>
      member === target
        ? -3
        : isWarm(member) || member === runner
          ? -2
          : member.stored.includes(task)
            ? -1
            : of(member).follows.length / member.threads
    const others = staying
      .filter((member) => member !== owner && member.warm !== undefined)
      .sort((a, b) => rank(a) - rank(b))
    for (const member of others.slice(0, Math.max(standbys, Number(owner !== target)))) of(member).follows.push(task)
  }
  return [...assignments.values()]
}
