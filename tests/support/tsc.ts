import { spawnSync } from 'node:child_process'

/** Runs the compiler, and gives its complaints: nothing if it succeeded. */
export function tsc(...args: string[]): string {
  const { status, stdout, stderr } = spawnSync(process.execPath, ['node_modules/typescript/bin/tsc', ...args], {
    encoding: 'utf8',
  })
  return status === 0 ? '' : `${stdout}${stderr}exit status ${status}`
}
