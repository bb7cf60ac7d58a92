/** A broker's end of a connection: it takes requests in turn, each at the one version that the client uses. */
import type { Broker, SimulatedKafka } from './cluster.js'
import * as coordinator from './coordinator-apis.js'
import * as log from './log-apis.js'
import { type Handler, pause, type Request } from './request.js'
import * as topic from './topic-apis.js'
import { Errors, Reader, Writer } from './wire.js'

const apiVersions: Handler = ({ out }) =>
  out
    .int16(Errors.none)
    .array([...APIS], ([key, { version }]) => out.int16(key).int16(version).int16(version))
    .int32(0)

const TABLE = [
  [0, 7, 'produce', log.produce],
  [1, 13, 'fetch', log.fetch],
  [2, 3, 'listOffsets', log.listOffsets],
  [3, 10, 'metadata', topic.metadata],
  [8, 7, 'offsetCommit', coordinator.offsetCommit],
  [9, 4, 'offsetFetch', coordinator.offsetFetch],
  [10, 2, 'findCoordinator', coordinator.findCoordinator],
  [11, 5, 'joinGroup', coordinator.joinGroup],
  [12, 3, 'heartbeat', coordinator.heartbeat],
  [13, 3, 'leaveGroup', coordinator.leaveGroup],
  [14, 3, 'syncGroup', coordinator.syncGroup],
  [15, 2, 'describeGroups', coordinator.describeGroups],
  [18, 2, 'apiVersions', apiVersions],
  [19, 4, 'createTopics', topic.createTopics],
  [20, 1, 'deleteTopics', topic.deleteTopics],
  [21, 1, 'deleteRecords', log.deleteRecords],
  [22, 3, 'initProducerId', coordinator.initProducerId],
  [24, 1, 'addPartitions', coordinator.addPartitions],
  [26, 1, 'endTxn', coordinator.endTxn],
  [32, 2, 'describeConfigs', topic.describeConfigs],
  [42, 1, 'deleteGroups', coordinator.deleteGroups],
] as const
const APIS: Map<number, { version: number; name: ApiName; handle: Handler }> = new Map(
  TABLE.map(([key, version, name, handle]) => [key, { version, name, handle }]),
)
const FLEXIBLE = ['fetch', 'metadata', 'initProducerId']

export type ApiName = (typeof TABLE)[number][2]

/** What becomes of a request. One that is `held` loses its connection, and reaches the broker much later. */
export type Fate =
  | { kind: 'lostRequest' | 'lostAnswer'; isSilent: boolean }
  | { kind: 'held' | 'slow'; ms: number }
  | { kind: 'repeatedAnswer' }
  | { kind: 'refused'; code: number }

export interface Peer {
  send(bytes: Buffer): void
  close(): void
  fateOf?(api: ApiName, frame: Buffer): Fate | undefined
}

export class BrokerConnection {
  private pending: Buffer = Buffer.alloc(0)
  private turn: Promise<void> = Promise.resolve()
  private isOpen = true

  constructor(
    private readonly kafka: SimulatedKafka,
    private readonly broker: Broker,
    private readonly peer: Peer,
  ) {
    broker.connections.add(this)
  }

  receive(chunk: Buffer) {
    this.pending = this.pending.length > 0 ? Buffer.concat([this.pending, chunk]) : chunk
    while (this.pending.length >= 4 && this.pending.length >= 4 + this.pending.readInt32BE()) {
      const frame = this.pending.subarray(4, 4 + this.pending.readInt32BE())
      this.pending = this.pending.subarray(4 + frame.length)
      this.turn = this.turn.then(() => this.serve(frame))
    }
  }

  close() {
    this.isOpen = false
    this.broker.connections.delete(this)
    this.peer.close()
  }

  private async serve(frame: Buffer) {
    if (!this.isOpen) return
    const fate = this.peer.fateOf?.(APIS.get(frame.readInt16BE())!.name, frame)
    if (fate?.kind === 'held') this.close()
    if (fate?.kind === 'held' || fate?.kind === 'slow') await pause(fate.ms)
    if (this.broker.isDown) return
    const request = fate?.kind === 'lostRequest' ? undefined : await this.handle(frame, fate)
    if (fate?.kind === 'lostRequest' || fate?.kind === 'lostAnswer') {
      this.isOpen = false
      if (!fate.isSilent) this.close()
    }
    if (!this.isOpen || !request) return
    const answer = request.out.finish()
    answer.writeInt32BE(answer.length - 4)
    for (let count = fate?.kind === 'repeatedAnswer' ? 2 : 1; count > 0; count--) this.peer.send(answer)
    if (request.throttleMs) await pause(request.throttleMs)
  }

  private async handle(frame: Buffer, fate: Fate | undefined) {
    const { kafka, broker } = this
    const input = new Reader(frame)
    const [key, asked, correlationId, clientId] = [input.int16(), input.int16(), input.int32(), input.string()]
    const { name, version, handle } = APIS.get(key)!
    if (asked !== version) throw new Error(`The simulated broker has no version ${asked} of ${name}.`)
    input.flexible = FLEXIBLE.includes(name)
    if (input.flexible) input.varint()
    const out = new Writer(input.flexible).int32(0).int32(correlationId).tags()
    const refusal = fate?.kind === 'refused' ? fate.code : undefined
    const request: Request = { kafka, broker, view: broker.stale ?? kafka.view, clientId, input, out, refusal }
    await handle(request)
    out.tags()
    return request
  }
}
