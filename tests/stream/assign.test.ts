import { expect, it } from 'vitest'
import { Random } from '../../dev/random.js'
import { assignTasks, type Candidate } from '../../services/stream/group/sticky-assignor.js'

const fresh = (threads = 1, stored: number[] = []): Candidate => ({ threads, running: [], stored })

it('shares tasks by threads, and leaves a worker with none when there are too few', () => {
  expect(assignTasks([fresh(1), fresh(3)], 8).map((tasks) => tasks.length)).toEqual([2, 6])
  expect(assignTasks([fresh(), fresh(), fresh()], 2).map((tasks) => tasks.length)).toEqual([1, 1, 0])
})

it('gives a task to the worker that has its disk', () => {
  expect(assignTasks([fresh(1, [1, 3]), fresh(1, [0, 2])], 4)).toEqual([
    [1, 3],
    [0, 2],
  ])
})

it('gives a task that two claim, or one that the job does not have, to nobody twice', () => {
  const claiming = { threads: 1, running: [0, 1, 7], stored: [9] }
  expect(assignTasks([claiming, claiming], 2)).toEqual([[0], [1]])
})

it('stays whole and balanced as workers come and go, and moves only what it must', () => {
  const random = new Random(4)
  for (let round = 0; round < 100; round++) {
    const taskCount = random.int(1, 40)
    const mostThreads = random.pick([1, 4])
    let workers: Candidate[] = []
    for (let change = 0; change < 12; change++) {
      const joins = workers.length < 2 || random.chance(0.6)
      if (joins) workers.splice(random.int(0, workers.length), 0, fresh(random.int(1, mostThreads)))
      else workers.splice(random.int(0, workers.length - 1), 1)
      const shares = assignTasks(workers, taskCount)

      expect(shares.flat().sort((a, b) => a - b)).toEqual([...Array(taskCount).keys()])
      const loads = shares.map((tasks, index) => tasks.length / workers[index].threads)
      expect(Math.ceil(Math.max(...loads)) - Math.floor(Math.min(...loads))).toBeLessThanOrEqual(1)
      for (const [index, { running }] of workers.entries()) {
        const kept = running.filter((task) => shares[index].includes(task))
        expect(kept.length).toBe(Math.min(running.length, shares[index].length))
        if (!joins) expect(kept).toEqual(running)
      }

      workers = workers.map((worker, index) => ({ ...worker, running: shares[index], stored: shares[index] }))
      expect(assignTasks(workers, taskCount)).toEqual(shares)
    }
  }
})
