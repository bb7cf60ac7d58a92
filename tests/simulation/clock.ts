/**
 * Simulated time. Everything that would wait is an event here, and events run one at a time, each with all the promises that it
 * settles. An event belongs to the process that made it, so a crash or a freeze takes effect at whichever `await` it has reached.
 */
import crypto from 'node:crypto'
import type { Random } from '../../dev/random.js'

export class Process {
  isDead = false
  frozenUntil = 0
  readonly sockets = new Set<{ cut(): void }>()

  constructor(readonly name: string) {}
}

class Event {
  isCancelled = false

  constructor(
    public at: number,
    public order: number,
    readonly owner: Process,
    readonly run: () => void,
  ) {}

  unref() {
    return this
  }
}

const realImmediate = setImmediate
const precedes = (a: Event, b: Event) => (a.at === b.at ? a.order < b.order : a.at < b.at)

/** Later than every event time that the model makes up. */
export const START = Date.UTC(2040, 0, 1)

export class Clock {
  /** In milliseconds since the start. */
  elapsed = 0
  /** Kafka and the test itself, which never die. */
  readonly outside = new Process('outside')
  current = this.outside
  /** How long the work between two readings of the clock takes. */
  workMs = () => 0
  private readonly heap: Event[] = []
  private count = 0

  constructor(private readonly random: Random) {}

  schedule(ms: number, run: () => void, owner = this.current): Event {
    const event = new Event(this.elapsed + Math.max(0, ms), this.count++, owner, run)
    this.push(event)
    return event
  }

  /** Runs events until the work has settled. */
  async run<T>(work: () => Promise<T>): Promise<T> {
    const restore = this.install()
    let outcome: { value: T } | { error: unknown } | undefined
    const fail = (error: unknown) => {
      outcome ??= { error }
    }
    process.on('unhandledRejection', fail)
    try {
      this.schedule(0, () => work().then((value) => (outcome ??= { value }), fail))
      while (outcome === undefined) {
        this.step()
        await new Promise(realImmediate)
      }
      if ('error' in outcome) throw outcome.error
      return outcome.value
    } finally {
      process.off('unhandledRejection', fail)
      restore()
    }
  }

  private step() {
    for (;;) {
      const event = this.pop()
      if (event.isCancelled || event.owner.isDead) continue
      this.elapsed = Math.max(this.elapsed, event.at)
      if (event.owner.frozenUntil > event.at) {
        this.push(Object.assign(event, { at: event.owner.frozenUntil, order: this.count++ }))
        continue
      }
      this.current = event.owner
      return event.run()
    }
  }

  private push(event: Event) {
    const { heap } = this
    let at = heap.length
    for (; at > 0 && precedes(event, heap[(at - 1) >> 1]); at = (at - 1) >> 1) heap[at] = heap[(at - 1) >> 1]
    heap[at] = event
  }

  private pop(): Event {
    const { heap } = this
    const [first] = heap
    const last = heap.pop()
    if (!last) throw new Error('Nothing is left to happen.')
    let at = 0
    for (let child = 1; child < heap.length; child = 2 * at + 1) {
      if (child + 1 < heap.length && precedes(heap[child + 1], heap[child])) child++
      if (!precedes(heap[child], last)) break
      heap[at] = heap[child]
      at = child
    }
    if (at < heap.length) heap[at] = last
    return first
  }

  /** Takes over every source of time and chance. Gives what undoes that. */
  private install() {
    const cancel = (event?: Event) => event && Object.assign(event, { isCancelled: true })
    const replacements: [object, object][] = [
      [
        globalThis,
        {
          setTimeout: (run: () => void, ms = 0) => this.schedule(Math.max(1, ms), run),
          setImmediate: (run: () => void) => this.schedule(0.01, run),
          setInterval: (run: () => void, ms: number) => {
            const tick = () => {
              if (first.isCancelled) return
              this.schedule(ms, tick)
              run()
            }
            const first = this.schedule(ms, tick)
            return first
          },
          ...{ clearTimeout: cancel, clearImmediate: cancel, clearInterval: cancel },
        },
      ],
      [Date, { now: () => START + Math.floor(this.elapsed) }],
      [performance, { now: () => (this.elapsed += this.workMs()) }],
      [Math, { random: () => this.random.next() }],
      [
        crypto,
        {
          randomUUID: () =>
            '00000000-0000-0000-0000-000000000000'.replace(/0/g, () => this.random.int(0, 15).toString(16)),
        },
      ],
      [
        AbortSignal,
        {
          timeout: (ms: number) => {
            const controller = new AbortController()
            this.schedule(ms, () => controller.abort(new Error('The time is up.')))
            return controller.signal
          },
        },
      ],
    ]
    const originals = replacements.map(([target, fakes]) => {
      const real = Object.fromEntries(Object.keys(fakes).map((name) => [name, (target as any)[name]]))
      Object.assign(target, fakes)
      return [target, real] as const
    })
    return () => {
      for (const [target, real] of originals) Object.assign(target, real)
    }
  }
}
