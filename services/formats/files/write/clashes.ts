/** Refuses outputs that would overwrite an input or each other, under any name. */
import { statSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { UsageError } from '../../../engine/errors.js'
import { fileFailure } from '../failure.js'
import type { FileOutputPlan } from './contract.js'
import { descriptorOf, destinationOf, isStream } from './file-output.js'
import { earlierFiles } from './folder-output.js'

function identityOf(path: string): string {
  const stats = statSync(path, { throwIfNoEntry: false, bigint: true })
  return stats ? `${stats.dev}:${stats.ino}` : destinationOf(path)
}

export function refuseClashes(outputs: readonly FileOutputPlan[], inputs: readonly string[]): void {
  const read = new Set(inputs.map((path) => identityOf(path === '-' ? '/dev/stdin' : path)))
  const written = new Set<string>()
  for (const { path, folder } of outputs) {
    try {
      const descriptor = descriptorOf(path)
      if (descriptor === undefined && !folder && isStream(path)) continue
      const identity = descriptor === undefined ? identityOf(path) : `descriptor ${descriptor}`
      const isFile = descriptor === undefined && !folder
      const inFolder =
        isFile && outputs.some((other) => other.folder && identityOf(other.path) === identityOf(dirname(path)))
      if (written.has(identity) || inFolder) {
        const place = inFolder ? dirname(path) : path === '-' ? 'standard output' : path
        throw new UsageError(`Two outputs would be written to ${place}. Give each a place of its own.`)
      }
      written.add(identity)
      const files = folder ? earlierFiles(path, folder).map((name) => join(path, name)) : isFile ? [path] : []
      const both = files.find((file) => read.has(identityOf(file)))
      if (both) throw new UsageError(`${both} is both an input and an output. Write the output somewhere else.`)
    } catch (error) {
      throw fileFailure('write', path, error)
    }
  }
}
