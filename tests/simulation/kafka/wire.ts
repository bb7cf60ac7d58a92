/** Kafka's primitive types, from the broker's side. It shares no code with the client that it checks. */

export class Reader {
  at = 0
  flexible = false

  constructor(readonly source: Buffer) {}

  take(count: number) {
    this.at += count
    return this.source.subarray(this.at - count, this.at)
  }
  int8 = () => this.source.readInt8(this.at++)
  int16 = () => this.take(2).readInt16BE()
  int32 = () => this.take(4).readInt32BE()
  int64 = () => Number(this.take(8).readBigInt64BE())
  uuid = () => this.take(16).toString('base64url')

  varint() {
    let value = 0
    for (let scale = 1, byte = 0x80; byte >= 0x80; scale *= 128) {
      byte = this.source[this.at++]
      value += (byte & 0x7f) * scale
    }
    return value
  }

  zigzag() {
    const value = this.varint()
    return value % 2 ? -(value + 1) / 2 : value / 2
  }

  sized(length: number) {
    return length < 0 ? null : this.take(length)
  }

  string() {
    return this.sized(this.flexible ? this.varint() - 1 : this.int16())?.toString() ?? ''
  }

  bytes() {
    return Buffer.from(this.sized(this.flexible ? this.varint() - 1 : this.int32()) ?? [])
  }

  array<T>(read: () => T): T[] {
    return Array.from({ length: Math.max(0, this.flexible ? this.varint() - 1 : this.int32()) }, read)
  }

  /** No client here sends a tagged field. */
  structs<T>(read: () => T): T[] {
    return this.array(() => [read(), this.flexible && this.varint()][0] as T)
  }
}

export class Writer {
  private buffer = Buffer.allocUnsafe(256)
  private length = 0

  constructor(readonly flexible = false) {}

  private room(count: number) {
    if (this.length + count > this.buffer.length) this.buffer = Buffer.concat([this.buffer], 2 * (this.length + count))
    this.length += count
    return this.length - count
  }

  private int(value: number, size: number) {
    const at = this.room(size)
    this.buffer.writeIntBE(value, at, size)
    return this
  }

  raw(bytes: Uint8Array) {
    const at = this.room(bytes.length)
    this.buffer.set(bytes, at)
    return this
  }

  int8(value: number) {
    return this.int(value, 1)
  }

  int16(value: number) {
    return this.int(value, 2)
  }

  int32(value: number) {
    return this.int(value, 4)
  }

  int64(value: number) {
    return this.int32(Math.floor(value / 2 ** 32)).int32(value | 0)
  }

  uuid(id: string) {
    return this.raw(Buffer.from(id, 'base64url'))
  }

  varint(value: number): this {
    return value < 128 ? this.int8(value) : this.int8((value % 128) - 128).varint(Math.floor(value / 128))
  }

  zigzag(value: number) {
    return this.varint(value < 0 ? -2 * value - 1 : 2 * value)
  }

  string(text: string | null) {
    const length = text === null ? -1 : Buffer.byteLength(text)
    return (this.flexible ? this.varint(length + 1) : this.int16(length)).raw(Buffer.from(text ?? ''))
  }

  bytes(bytes: Uint8Array) {
    return (this.flexible ? this.varint(bytes.length + 1) : this.int32(bytes.length)).raw(bytes)
  }

  array<T>(items: readonly T[], write: (item: T) => unknown) {
    if (this.flexible) this.varint(items.length + 1)
    else this.int32(items.length)
    for (const item of items) write(item)
    return this
  }

  structs<T>(items: readonly T[], write: (item: T) => unknown) {
    return this.array(items, (item) => [write(item), this.tags()])
  }

  tags() {
    return this.flexible ? this.int8(0) : this
  }

  finish() {
    return this.buffer.subarray(0, this.length)
  }
}

export const Errors = {
  unknownServerError: -1,
  none: 0,
  offsetOutOfRange: 1,
  unknownTopicOrPartition: 3,
  notLeader: 6,
  requestTimedOut: 7,
  messageTooLarge: 10,
  coordinatorNotAvailable: 15,
  notCoordinator: 16,
  illegalGeneration: 22,
  unknownMemberId: 25,
  rebalanceInProgress: 27,
  invalidTimestamp: 32,
  topicAlreadyExists: 36,
  outOfOrderSequence: 45,
  invalidProducerEpoch: 47,
  invalidTxnState: 48,
  invalidProducerIdMapping: 49,
  concurrentTransactions: 51,
  nonEmptyGroup: 68,
  fencedLeaderEpoch: 74,
  unknownLeaderEpoch: 75,
  fencedInstanceId: 82,
  unknownTopicId: 100,
}
