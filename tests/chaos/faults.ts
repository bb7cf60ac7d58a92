// What can go wrong, and the schedule of it. The seed fixes the order and sizes of the faults; which worker is free to be hit
// depends on timing.
import { setTimeout as sleep } from 'node:timers/promises'
import type { KafkaNode } from '../../dev/kafka-broker.js'
import { Random } from '../../dev/random.js'
import { setProducerQuota } from '../support/kafka.js'
import { Api } from '../support/kafka-proxy.js'
import type { Fleet, Seat } from './fleet.js'

type Fault = (fleet: Fleet, seat: Seat, random: Random) => Promise<unknown>

const PAST_THE_SESSION_MS = 13_000

const freezing =
  (ms: (random: Random) => number): Fault =>
  async (_, { worker }, random) => {
    void worker?.kill('SIGSTOP')
    await sleep(ms(random))
    void worker?.kill('SIGCONT')
  }

const WORKER_FAULTS = {
  async 'kill -9'(fleet, seat, random) {
    await fleet.stop(seat, 'SIGKILL')
    await sleep(random.int(0, 1500))
    fleet.start(seat)
  },
  /** Its id goes too, so the group waits for the old worker's session to end. */
  async 'kill -9 and wipe'(fleet, seat) {
    await fleet.stop(seat, 'SIGKILL')
    fleet.wipe(seat)
    fleet.start(seat)
  },
  async 'stop and wipe'(fleet, seat) {
    await fleet.stop(seat, 'SIGTERM')
    fleet.wipe(seat)
    fleet.start(seat)
  },
  async 'scale down and up'(fleet, seat, random) {
    await fleet.stop(seat, 'SIGTERM')
    await sleep(random.int(1000, 6000))
    fleet.start(seat, random.int(1, 2))
  },
  'short freeze': freezing((random) => random.int(300, 4000)),
  'long freeze': freezing(() => PAST_THE_SESSION_MS),
  'cut connections': async (_, { proxy }) => proxy.cutAll(),
  async 'lose answers to commits'(_, { proxy }, random) {
    const lost = [Api.addPartitions, Api.produce, Api.endTxn]
    proxy.faultFor = (api) =>
      lost.includes(api) && random.chance(0.4) ? random.pick(['dropAnswer', 'halfAnswer', 'hold']) : 'pass'
    await sleep(2500)
    proxy.faultFor = () => 'pass'
    await sleep(500)
    // The requests that were held arrive long after their senders gave up on them.
    await proxy.release().catch(() => {})
  },
  async 'cut off from Kafka'(_, { proxy }, random) {
    proxy.faultFor = () => 'dropRequest'
    await sleep(random.pick([2000, 4000, PAST_THE_SESSION_MS]))
    proxy.faultFor = () => 'pass'
  },
} satisfies Record<string, Fault>

type ClusterFault = (node: KafkaNode, fleet: Fleet, random: Random) => Promise<unknown>

/** The bytes a second are less than either job writes. */
const QUOTAS = [2000, 8000]

const CLUSTER_FAULTS = {
  async 'kill -9 a broker'(node, _, random) {
    await node.kill()
    await sleep(random.int(0, 4000))
    await node.restart()
  },
  async 'stop a broker'(node) {
    await node.shutDown()
    await node.restart()
  },
  async 'depose a broker'(node, _, random) {
    node.setCutOff(true)
    await sleep(random.int(6000, 20_000))
    node.setCutOff(false)
    await sleep(5000)
  },
  async quota({ port }, { appId }, random) {
    await setProducerQuota(`127.0.0.1:${port}`, appId, random.pick(QUOTAS))
    await sleep(15_000)
    await setProducerQuota(`127.0.0.1:${port}`, appId, null)
  },
} satisfies Record<string, ClusterFault>

export type FaultName = keyof typeof WORKER_FAULTS | keyof typeof CLUSTER_FAULTS

export const EVERY_FAULT = Object.keys({ ...WORKER_FAULTS, ...CLUSTER_FAULTS }) as readonly FaultName[]

const strikesCluster = (kind: FaultName): kind is keyof typeof CLUSTER_FAULTS => kind in CLUSTER_FAULTS

export interface Schedule {
  readonly seed: number
  readonly faults: number
  /** Dealt like cards, so that each comes as often as it is listed. */
  readonly kinds: readonly FaultName[]
  readonly gapMs: number
}

/** Faults overlap, but a worker has one at a time, and so has the cluster. Resolves to what it did. */
export async function injectFaults(
  { seed, faults, kinds, gapMs }: Schedule,
  fleets: readonly Fleet[],
  nodes: readonly KafkaNode[],
): Promise<FaultName[]> {
  const random = new Random(seed)
  const seats = fleets.flatMap((fleet) => fleet.seats.map((seat) => ({ fleet, seat })))
  const [done, deck, running]: [FaultName[], FaultName[], Promise<unknown>[]] = [[], [], []]
  let brokerIsUp: Promise<unknown> = Promise.resolve()
  while (done.length < faults && fleets.every(({ accidents }) => accidents.length === 0)) {
    if (deck.length === 0) deck.push(...kinds)
    const [kind] = deck.splice(random.int(0, deck.length - 1), 1)
    const own = new Random(random.int(0, 2 ** 31))
    if (strikesCluster(kind)) {
      const node = own.pick(nodes)
      await brokerIsUp
      brokerIsUp = CLUSTER_FAULTS[kind](node, own.pick(fleets), own)
    } else {
      while (seats.every(({ seat }) => seat.busy)) await sleep(50)
      const { fleet, seat } = own.pick(seats.filter(({ seat }) => !seat.busy))
      seat.busy = true
      const mended = WORKER_FAULTS[kind](fleet, seat, own).then(() => fleet.untilJoined(seat))
      running.push(mended.finally(() => (seat.busy = false)))
    }
    done.push(kind)
    await sleep(random.int(0, 2 * gapMs))
  }
  await Promise.all([brokerIsUp, ...running])
  return done
}
