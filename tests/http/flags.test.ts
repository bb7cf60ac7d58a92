import { spawnSync } from 'node:child_process'
import { writeFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { Command } from 'commander'
import { afterEach, describe, expect, it, vi } from 'vitest'
import { addHttpFlags, type HttpFlags, httpOptions } from '../../services/cli/flags/http.js'
import { options } from './fixture.js'
import { tempFolder } from './prometheus.js'

afterEach(() => vi.unstubAllEnvs())

function parse(args: string[], variables: Record<string, string> = {}) {
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value)
  const command = addHttpFlags(new Command()).parse(args, { from: 'user' })
  return httpOptions(command.opts<HttpFlags>(), options().log)
}

function fileWith(text: string) {
  const file = join(tempFolder(), 'token')
  writeFileSync(file, text)
  return file
}

describe("the server's flags", () => {
  it('default to loopback and a port that may move', () => {
    expect(parse([])).toMatchObject({ host: '127.0.0.1', port: undefined, token: undefined, hangLimit: 300_000 })
  })

  it('come from variables, and the token from a file', () => {
    const variables = { TIDEMARK_PORT: '0', TIDEMARK_HANG_LIMIT: '90s', TIDEMARK_HTTP_TOKEN_FILE: fileWith('s3cret\n') }
    expect(parse([], variables)).toMatchObject({ port: 0, hangLimit: 90_000, token: 's3cret' })
  })

  it.each([
    [{ TIDEMARK_HOST: '' }, '--host is empty'],
    [{ TIDEMARK_HANG_LIMIT: 'long' }, 'not a duration'],
    [{ TIDEMARK_HTTP_TOKEN: 'two words' }, 'no spaces'],
    [{ TIDEMARK_HTTP_TOKEN_FILE: 'no/such/file' }, 'TIDEMARK_HTTP_TOKEN_FILE'],
  ])('refuse %o', (variables, message) => {
    expect(() => parse([], variables)).toThrow(message)
  })

  it('refuse an empty token file, and do not run unguarded', () => {
    expect(() => parse([], { TIDEMARK_HTTP_TOKEN_FILE: fileWith('\n') })).toThrow('empty')
  })
})

it("logs JSON to standard error, at a level that can change, and without an error's own fields", () => {
  const program = `
    import { createLog } from ${JSON.stringify(resolve('services/cli/terminal/logging.ts'))}
    import { BadValueError } from ${JSON.stringify(resolve('services/engine/diagnostics/errors.ts'))}
    const log = await createLog({ logLevel: 'info' })
    log.debug({}, 'hidden')
    log.level = 'debug'
    log.debug({ offset: 7 }, 'shown')
    log.warn({ error: new BadValueError('is not a number', 'price', 'PRIVATE') }, 'bad')
    log.error({ err: Object.assign(new Error('refused'), { password: 'PRIVATE' }) }, 'failed')
    process.exit(1)`
  const script = join(tempFolder(), 'log.ts')
  writeFileSync(script, program)
  const { stdout, stderr } = spawnSync(process.execPath, ['dev/run-script.mjs', script], { encoding: 'utf8' })
  expect(stdout).toBe('')
  expect(stderr).not.toContain('PRIVATE')
  expect(
    stderr
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line)),
  ).toMatchObject([
    { level: 'debug', time: expect.stringMatching(/^\d{4}-.*Z$/), offset: 7, msg: 'shown' },
    { level: 'warn', error: { message: 'price: the value is not a number' } },
    { level: 'error', err: { message: 'refused' } },
  ])
})
