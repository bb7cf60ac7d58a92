/** What `load` and `dump` share. */
import { UsageError } from '../../engine/diagnostics/errors.js'
import type { AvroRecord, Format } from '../../engine/records/schema.js'
import type { MessageCodecs } from '../../formats/messages/codecs.js'
import type { Cluster } from '../../kafka/index.js'
import { defaultMemory } from '../../store/memory.js'
import { createArena, Spill } from '../../store/spill.js'
import type { Control } from '../threads/control.js'

export interface TransferProgress {
  readonly phase: 'reading' | 'writing'
  readonly fraction: number | null
  readonly read: number
}

/** Rows on their way between a topic and files. */
export interface Transfer {
  readonly cluster: Cluster
  readonly codecs: MessageCodecs
  readonly topic: string
  readonly schema?: AvroRecord
  /** The field that holds each message's key, headers and place in the files. */
  readonly meta?: string
  readonly messageFormat?: Format
  readonly fileFormat?: Format
  /** The name of the files' format, where their own names do not tell it. */
  readonly formatName?: string
  /** Bad records are kept in this file. Without it, the first one is a failure. */
  readonly rejects?: string
  /** The share of records that may be. */
  readonly maxRejected?: number
  readonly control: Control
  readonly onProgress: (progress: TransferProgress) => void
}

export interface Transferred {
  readonly written: number
  readonly rejected: number
}

export function checkTopicName(name: string): void {
  if (/^[\w.-]{1,249}$/.test(name) && !/^\.\.?$/.test(name)) return
  throw new UsageError(`"${name}" cannot name a topic. Use up to 249 letters, digits, dots, dashes and underscores.`)
}

export function transferSpill(): Spill {
  return new Spill(createArena(Math.min(defaultMemory() / 4, 64 * 2 ** 20)))
}
