import { accessSync, constants } from 'node:fs'
import { delimiter, join } from 'node:path'
import { describe, it } from 'vitest'

/** Whether a program is on the PATH. */
export function hasProgram(name: string): boolean {
  return (process.env.PATH ?? '').split(delimiter).some((folder) => {
    try {
      accessSync(join(folder, name), constants.X_OK)
      return true
    } catch {
      return false
    }
  })
}

/** A suite that needs outside programs. Without one it is named as skipped, and under CI=true it fails. */
export function describeWith(programs: readonly string[], name: string, suite: () => void): void {
  const missing = programs.filter((program) => !hasProgram(program)).join(', ')
  if (missing === '') {
    describe(name, suite)
  } else if (process.env.CI === 'true') {
    it(name, () => {
      throw new Error(`This suite needs ${missing}. Install what is missing: under CI=true no suite is skipped.`)
    })
  } else {
    process.stderr.write(`Skipped "${name}": it needs ${missing}.\n`)
    it.skip(`${name} (needs ${missing})`, () => {})
  }
}
