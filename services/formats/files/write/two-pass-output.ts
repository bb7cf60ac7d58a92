import { tmpdir } from 'node:os'
import { setImmediate as nextTurn } from 'node:timers/promises'
import { fileFailure } from '../failure.js'
import type { FileFramings, PendingOutput } from './contract.js'
import { bufferOf } from './labels.js'
import { Lane, RowSpool } from './row-spool.js'

/** Holds a file's rows back until its format has seen or counted them all. */
export function inTwoPasses(
  output: PendingOutput,
  { survey, checkCount }: FileFramings,
  signal?: AbortSignal,
): PendingOutput {
  const [spool, lane] = [new RowSpool(tmpdir()), new Lane()]
  return {
    write(bytes, start, end, rows = 1) {
      checkCount?.(lane.rows + rows)
      survey?.(bufferOf(bytes, start, end), 0, end - start)
      try {
        spool.add(lane, bytes, start, end, rows)
      } catch (error) {
        throw fileFailure('write', tmpdir(), error)
      }
    },
    async finish() {
      for (const [bytes, rows] of spool.read(lane)) {
        output.write(bytes, 0, bytes.length, rows)
        await nextTurn()
        signal?.throwIfAborted()
      }
      spool.close()
      await output.finish()
    },
    publish: () => output.publish(),
    discard() {
      spool.close()
      return output.discard()
    },
  }
}
