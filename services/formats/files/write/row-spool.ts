/** Encoded rows that wait for the end of the run, in any number of lanes, with one buffer and at most one open file. */
import { closeSync, openSync, readSync, unlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { ByteWriter } from '../../../engine/bytes/writer.js'
import { stagingName } from './staging.js'

const MOST_HELD_BYTES = 8 * 1024 * 1024
const CHUNK_BYTES = 256 * 1024
/** A piece in memory: where the lane's next is, its length and its rows. */
const PIECE_HEAD = 12
/** A chunk in the file: where the lane's previous is, in eight bytes, its length and its rows. */
const CHUNK_HEAD = 16
const NONE = -1

/** A lane's pieces and chunks are linked to each other, so this is all that it costs. */
export class Lane {
  firstPiece = NONE
  lastPiece = NONE
  lastChunk = NONE
  rows = 0
}

export type SpooledRows = readonly [bytes: Buffer, count: number]

export class RowSpool {
  private readonly held = new ByteWriter()
  private readonly holding = new Set<Lane>()
  private descriptor: number | undefined
  private size = 0

  /** Its file in `folder` has no name, so it vanishes however the process ends. */
  constructor(private readonly folder: string) {}

  add(lane: Lane, bytes: Uint8Array, start: number, end: number, rows: number): void {
    const { held } = this
    const piece = held.length
    held.reserve(PIECE_HEAD)
    held.view.setInt32(piece, NONE)
    held.view.setUint32(piece + 4, end - start)
    held.view.setUint32(piece + 8, rows)
    held.length += PIECE_HEAD
    held.append(bytes, start, end)
    if (lane.lastPiece === NONE) {
      lane.firstPiece = piece
      this.holding.add(lane)
    } else held.view.setInt32(lane.lastPiece, piece)
    lane.lastPiece = piece
    lane.rows += rows
    if (held.length >= MOST_HELD_BYTES) this.spill()
  }

  /** The lane's rows in order. Each chunk is good until the next is asked for. */
  *read(lane: Lane): Generator<SpooledRows> {
    const chunks: [at: number, length: number, rows: number][] = []
    for (let at = lane.lastChunk; at !== NONE; ) {
      const head = this.bytesAt(at, CHUNK_HEAD)
      chunks.push([at + CHUNK_HEAD, head.readUInt32BE(8), head.readUInt32BE(12)])
      at = head.readDoubleBE(0)
    }
    for (const [at, length, rows] of chunks.reverse()) yield [this.bytesAt(at, length), rows]
    yield* this.heldRows(lane, new ByteWriter())
  }

  close(): void {
    if (this.descriptor !== undefined) closeSync(this.descriptor)
    this.descriptor = undefined
  }

  private *heldRows({ firstPiece }: Lane, out: ByteWriter): Generator<SpooledRows> {
    const { bytes, view } = this.held
    for (let piece = firstPiece; piece !== NONE; ) {
      let rows = 0
      for (out.length = 0; piece !== NONE && out.length < CHUNK_BYTES; piece = view.getInt32(piece)) {
        out.append(bytes, piece + PIECE_HEAD, piece + PIECE_HEAD + view.getUint32(piece + 4))
        rows += view.getUint32(piece + 8)
      }
      yield [out.bytes.subarray(0, out.length), rows]
    }
  }

  private spill(): void {
    if (this.descriptor === undefined) {
      const path = join(this.folder, stagingName())
      this.descriptor = openSync(path, 'wx+', 0o600)
      unlinkSync(path)
    }
    const [gathered, out] = [new ByteWriter(), new ByteWriter()]
    const flush = (): void => {
      writeFileSync(this.descriptor as number, out.bytes.subarray(0, out.length))
      this.size += out.length
      out.length = 0
    }
    for (const lane of this.holding) {
      for (const [bytes, rows] of this.heldRows(lane, gathered)) {
        out.reserve(CHUNK_HEAD)
        out.view.setFloat64(out.length, lane.lastChunk)
        out.view.setUint32(out.length + 8, bytes.length)
        out.view.setUint32(out.length + 12, rows)
        lane.lastChunk = this.size + out.length
        out.length += CHUNK_HEAD
        out.append(bytes)
        if (out.length >= CHUNK_BYTES) flush()
      }
      lane.firstPiece = lane.lastPiece = NONE
    }
    flush()
    this.holding.clear()
    this.held.length = 0
  }

  private bytesAt(at: number, length: number): Buffer {
    const bytes = Buffer.allocUnsafe(length)
    readSync(this.descriptor as number, bytes, 0, length, at)
    return bytes
  }
}
