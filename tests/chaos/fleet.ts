// The workers of one job, each a process with a state directory and a proxy of its own.
import { rmSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { type Started, startTidemark } from '../../dev/workers.js'
import { type KafkaProxy, startProxy } from '../support/kafka-proxy.js'

export interface Seat {
  readonly name: string
  readonly proxy: KafkaProxy
  readonly stateDir: string
  worker?: Started
  /** A fault is under way here. */
  busy: boolean
}

export class Fleet {
  readonly seats: Seat[] = []
  /** Of workers that ended by themselves, or with the wrong status. */
  readonly accidents: string[] = []
  private readonly past: Started[] = []

  constructor(
    readonly topology: string,
    readonly appId: string,
    private readonly flags: readonly string[],
  ) {}

  async addSeat(brokers: string, folder: string): Promise<Seat> {
    const name = `${this.topology}-${this.seats.length}`
    const seat = { name, proxy: await startProxy(brokers), stateDir: join(folder, name), busy: false }
    this.seats.push(seat)
    return seat
  }

  start(seat: Seat, threads = 1): void {
    const own = ['--brokers', seat.proxy.brokers, '--state-dir', seat.stateDir, '--threads', String(threads)]
    const worker = startTidemark(['run', this.topology, ...this.flags, ...own, '--port', '0'])
    seat.worker = worker
    this.past.push(worker)
    void worker.exited.then((status) => {
      if (seat.worker !== worker) return
      // A worker tries Kafka only once at its start, and a supervisor would start it again.
      if (status === 1 && /^tidemark: .*--brokers/.test(worker.stderr)) return this.start(seat, threads)
      seat.worker = undefined
      this.accidents.push(`${seat.name} ended by itself with ${status}:\n${worker.stderr.slice(-2000)}`)
    })
  }

  async stop(seat: Seat, signal: 'SIGKILL' | 'SIGTERM'): Promise<void> {
    const { worker } = seat
    seat.worker = undefined
    if (worker === undefined) return
    // Until it has logged, it may not be listening for signals.
    const allowed = signal === 'SIGTERM' && worker.stderr.startsWith('{') ? [0] : [0, 1, signal]
    const status = await worker.kill(signal)
    if (!allowed.includes(status))
      this.accidents.push(`${seat.name} ended with ${status} on ${signal}:\n${worker.stderr.slice(-2000)}`)
  }

  /** Keeps the faults in step with a slow machine, where they would otherwise meet only workers that are starting. */
  async untilJoined(seat: Seat): Promise<void> {
    while (seat.worker?.stderr.includes('This worker has') === false) await sleep(100)
  }

  wipe(seat: Seat): void {
    rmSync(seat.stateDir, { recursive: true, force: true })
  }

  /** Every line that any of its workers has logged. */
  logs(): any[] {
    return this.past.flatMap((worker) => worker.logs())
  }

  async close(): Promise<void> {
    await Promise.all(this.seats.map((seat) => this.stop(seat, 'SIGKILL')))
    for (const { proxy } of this.seats) proxy.close()
  }
}
