/** Finds the user's own file and line in an error's stack. */
import { SourceMap } from 'node:module'
import { dirname, relative, sep } from 'node:path'
import { fileURLToPath } from 'node:url'

const FRAME = /^\s+at (?:.*? \()?((?:file:|\/|[A-Z]:\\).*):(\d+):(\d+)\)?$/
const SERVICES = fileURLToPath(new URL('..', import.meta.url))

/** As JSON, by the name that a compiled module has in stacks. Node's own mapping would slow the loading of every package. */
const sourceMaps = new Map<string, string>()

export function noteSourceMap(compiledUrl: string, map: string): void {
  sourceMaps.set(compiledUrl, map)
}

/** A build's chunks lie beside its folder of services. */
const isOwn = (path: string): boolean => path.startsWith(SERVICES) || dirname(path) === dirname(SERVICES)

/** `topologies/totals.ts:12:7`, for the innermost frame that is neither ours, nor Node's, nor a package's. */
export function placeInUserCode(error: unknown): string | undefined {
  for (const frame of (error as Partial<Error> | undefined)?.stack?.split('\n') ?? []) {
    const [, file, line, column] = FRAME.exec(frame) ?? []
    if (file === undefined) continue
    const map = sourceMaps.get(file)
    const origin = map === undefined ? {} : new SourceMap(JSON.parse(map)).findOrigin(Number(line), Number(column))
    const { fileName, lineNumber, columnNumber } = { fileName: file, lineNumber: line, columnNumber: column, ...origin }
    const path = fileName.startsWith('file:') ? fileURLToPath(fileName) : fileName
    if (!isOwn(path) && !path.includes(`${sep}node_modules${sep}`))
      return `${relative('.', path)}:${lineNumber}:${columnNumber}`
  }
  return undefined
}
