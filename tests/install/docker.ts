/** Puts a `docker` on the PATH that follows a Dockerfile in a folder. Its registry is a folder too, so a push reaches no host. */
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { delimiter, join, resolve } from 'node:path'
import type { BuiltImage } from './dockerfile.js'
import { USER_ENV } from './support.js'

export const manifestOf = (folder: string, place: 'local' | 'registry', name: string): string =>
  join(folder, place, encodeURIComponent(name))

export function standInDocker(folder: string) {
  for (const name of ['bin', 'local', 'registry']) mkdirSync(join(folder, name), { recursive: true })
  const command = [process.execPath, resolve('dev/run-script.mjs'), resolve('tests/install/docker-command.ts'), folder]
  const script = `#!/bin/sh\nexec ${command.map((word) => `'${word}'`).join(' ')} "$@"\n`
  writeFileSync(join(folder, 'bin/docker'), script, { mode: 0o755 })
  return {
    env: { PATH: join(folder, 'bin') + delimiter + USER_ENV.PATH },
    /** Throws unless it has been pushed. */
    pull: (name: string): BuiltImage => JSON.parse(readFileSync(manifestOf(folder, 'registry', name), 'utf8')),
  }
}
