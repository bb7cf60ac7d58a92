/** Shares out tasks in proportion to threads, and moves as few as it can. */

export interface Candidate {
  readonly threads: number
  /** Tasks that it runs now, and tasks whose state is on its disk. */
  readonly running: readonly number[]
  readonly stored: readonly number[]
  /** Tasks that it follows, and has nearly caught up with. */
  readonly warm?: readonly number[]
}

/** The tasks of each candidate, in their order. */
export function assignTasks(candidates: readonly Candidate[], taskCount: number): number[][] {
  const quotas = quotasOf(candidates, taskCount)
  const shares: number[][] = candidates.map(() => [])
  const free = new Set(Array.from({ length: taskCount }, (_, task) => task))
  const grant = (wishes: (candidate: Candidate) => Iterable<number>): void => {
    for (const [index, candidate] of candidates.entries()) {
      for (const task of wishes(candidate))
        if (shares[index].length < quotas[index] && free.delete(task)) shares[index].push(task)
    }
  }
  grant(({ running }) => running)
  grant(({ warm = [] }) => warm)
  grant(({ stored }) => stored)
  grant(() => free)
  return shares.map((tasks) => tasks.sort((a, b) => a - b))
}

/** Each place goes to whoever has the fewest for each thread. Among equals, to one who would otherwise give a task up. */
function quotasOf(candidates: readonly Candidate[], taskCount: number): number[] {
  const quotas = candidates.map(() => 0)
  const rank = (index: number): number[] => {
    const { threads, running, stored } = candidates[index]
    return [
      Math.floor(quotas[index] / threads),
      Number(running.length <= quotas[index]),
      Number(stored.length <= quotas[index]),
      quotas[index] / threads,
    ]
  }
  for (let task = 0; task < taskCount; task++) {
    let best = 0
    for (let index = 1; index < candidates.length; index++) {
      const [challenger, holder] = [rank(index), rank(best)]
      const at = challenger.findIndex((value, place) => value !== holder[place])
      if (at >= 0 && challenger[at] < holder[at]) best = index
    }
    quotas[best]++
  }
  return quotas
}
