/**
 * Cuts what a socket reads into Kafka's answers. Once an answer's size is known, the socket reads the rest straight into it. kafkajs
 * would take it in new pieces of 64 kB, and then copy them all together.
 */
import type { OnReadOpts } from 'node:net'
import { takeFrameBuffer } from './records/frame-buffers.js'

const SIZE_BYTES = 4
const CORRELATION_BYTES = 4
const START_BYTES = 8 * 1024
/** The first four letters of a text, read as a size, are more than this. */
const MOST_FRAME_BYTES = 2 ** 29

export interface FrameListener {
  onAnswer(correlationId: number, payload: Buffer): void
  /** Nothing is told after this. */
  onMalformed(): void
}

/** A socket's `onread` option. */
export function frameReader(listener: FrameListener): OnReadOpts {
  const start = Buffer.allocUnsafeSlow(START_BYTES)
  /** What is read goes to `frame` while there is one, and otherwise to `start`. */
  let frame: Buffer | undefined
  let filled = 0
  let isMalformed = false

  const deliver = (whole: Buffer): void => listener.onAnswer(whole.readInt32BE(), whole.subarray(CORRELATION_BYTES))

  const cutStart = (): void => {
    let at = 0
    while (filled - at >= SIZE_BYTES) {
      const size = start.readInt32BE(at)
      isMalformed = size < CORRELATION_BYTES || size > MOST_FRAME_BYTES
      if (isMalformed) {
        listener.onMalformed()
        return
      }
      const next = takeFrameBuffer(size)
      const copied = start.copy(next, 0, at + SIZE_BYTES, filled)
      if (copied < size) {
        frame = next
        filled = copied
        return
      }
      at += SIZE_BYTES + size
      deliver(next)
    }
    start.copyWithin(0, at, filled)
    filled -= at
  }

  return {
    buffer: () => (isMalformed ? start : (frame ?? start).subarray(filled)),
    callback(count) {
      if (isMalformed) return true
      filled += count
      if (frame === undefined) cutStart()
      else if (filled === frame.length) {
        const whole = frame
        frame = undefined
        filled = 0
        deliver(whole)
      }
      return true
    },
  }
}
