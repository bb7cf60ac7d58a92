/** Finds the user's own file and line in an error's stack. */
import { SourceMap } from 'node:module'
import { dirname, relative, sep } from 'node:path'
import { fileURLToPath } from 'node:url'

const FRAME = /^\s+at (?:async )?(?:.*? \()?((?:file:|\/|[A-Z]:\\).*):(\d+):(\d+)\)?$/
const SERVICES = fileURLToPath(new URL('../..', import.meta.url))

/** By the name that a compiled module has in stacks, as JSON until it is needed. Node's own mapping would slow the loading of every package. */
const sourceMaps = new Map<string, string | SourceMap>()
const declarations = new WeakMap<object, Error>()

export function noteSourceMap(compiledUrl: string, map: string): void {
  sourceMaps.set(compiledUrl, map)
}

/** Remembers which line gave a function to its step, for a failure that has no stack, or none of the user's in it. */
export function noteDeclared(apply: object): void {
  declarations.set(apply, new Error())
}

function sourceMapOf(file: string): SourceMap | undefined {
  const map = sourceMaps.get(file)
  if (typeof map !== 'string') return map
  sourceMaps.set(file, new SourceMap(JSON.parse(map)))
  return sourceMapOf(file)
}

/** A build's chunks lie beside its folder of services. */
const isOwn = (path: string): boolean => path.startsWith(SERVICES) || dirname(path) === dirname(SERVICES)

/** `topologies/totals.ts:12:7`, for the innermost frame that is neither ours, nor Node's, nor a package's. */
export function placeInUserCode(error: unknown): string | undefined {
  const { stack, cause } = Object(error) as Partial<Error>
  for (const frame of typeof stack === 'string' ? stack.split('\n') : []) {
    const [, file, line, column] = FRAME.exec(frame) ?? []
    if (file === undefined) continue
    const origin = sourceMapOf(file)?.findOrigin(Number(line), Number(column))
    const { fileName, lineNumber, columnNumber } = { fileName: file, lineNumber: line, columnNumber: column, ...origin }
    const path = fileName.startsWith('file:') ? fileURLToPath(fileName) : fileName
    if (!isOwn(path) && !path.includes(`${sep}node_modules${sep}`))
      return `${relative('.', path)}:${lineNumber}:${columnNumber}`
  }
  return cause === undefined || cause === error ? undefined : placeInUserCode({ stack: Object(cause).stack })
}

/** ` (at lib/tax.ts:3:9)`, to follow a message, or nothing if no line is known. `apply` is the function that failed. */
export function atUserCode(error: unknown, apply?: object): string {
  const place = placeInUserCode(error) ?? (apply && placeInUserCode(declarations.get(apply)))
  return place === undefined ? '' : ` (at ${place})`
}
