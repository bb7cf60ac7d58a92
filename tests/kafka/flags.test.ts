import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { Command } from 'commander'
import { afterAll, describe, expect, it, vi } from 'vitest'
import { addKafkaFlags, kafkaConfigOf } from '../../services/cli/flags/kafka.js'
import { UsageError } from '../../services/engine/diagnostics/errors.js'
import { tlsFor } from '../../services/kafka/config.js'

const folder = mkdtempSync(join(tmpdir(), 'tidemark-flags-'))
const secretFile = join(folder, 'secret')
writeFileSync(secretFile, ' from file\n')
afterAll(() => rmSync(folder, { recursive: true }))

function configOf(line: string, env: NodeJS.ProcessEnv = {}) {
  const command = addKafkaFlags(new Command().exitOverride())
  return kafkaConfigOf(command.parse(line.split(' ').filter(Boolean), { from: 'user' }).opts(), env)
}

describe('Kafka flags', () => {
  it('give plain data, from flags or variables', () => {
    vi.stubEnv('TIDEMARK_BROKERS', 'a:1, [::1]:2')
    vi.stubEnv('TIDEMARK_TLS', 'false')
    expect(structuredClone(configOf(''))).toEqual({ brokers: ['a:1', '[::1]:2'], compression: 'none' })
    vi.unstubAllEnvs()
    expect(configOf('--brokers b:3 --tls --compression zstd')).toEqual({
      brokers: ['b:3'],
      tls: {},
      compression: 'zstd',
    })
  })

  it('take a secret from a variable, or from a file less its last line break', () => {
    const line = '--brokers a:1 --sasl-mechanism SCRAM-SHA-512 --sasl-username u'
    const login = { mechanism: 'scram-sha-512', username: 'u' }
    expect(configOf(line, { TIDEMARK_SASL_PASSWORD: 'p' }).sasl).toEqual({ ...login, password: 'p' })
    expect(configOf(line, { TIDEMARK_SASL_PASSWORD_FILE: secretFile }).sasl).toEqual({
      ...login,
      password: ' from file',
    })
    expect(() => configOf(line, { TIDEMARK_SASL_PASSWORD: 'p', TIDEMARK_SASL_PASSWORD_FILE: secretFile })).toThrow(
      'Keep one',
    )
  })

  it('make a login to another machine use TLS, unless --no-tls is given', () => {
    const line = '--brokers a:1 --sasl-mechanism plain --sasl-username u'
    const usesTls = (more: string, host: string) =>
      tlsFor(configOf(`${line} ${more}`, { TIDEMARK_SASL_PASSWORD: 'p' }), host) !== undefined
    const hosts = ['kafka.invalid', '127.0.0.1.invalid', 'localhost', '127.0.0.1', '::1']
    expect(hosts.map((host) => usesTls('', host))).toEqual([true, true, false, false, false])
    expect([usesTls('--no-tls', 'kafka.invalid'), usesTls('--tls', 'localhost')]).toEqual([false, true])
    expect(tlsFor(configOf('--brokers a:1'), 'kafka.invalid')).toBeUndefined()
    vi.stubEnv('TIDEMARK_NO_TLS', 'true')
    expect(usesTls('', 'kafka.invalid')).toBe(false)
    vi.unstubAllEnvs()
  })

  const oauth = '--brokers a:1 --sasl-mechanism oauthbearer --oauth-client-id c --oauth-token-url'
  it.each([
    ['', 'Say where Kafka is'],
    ['--brokers localhost', 'host:port'],
    ['--brokers a:99999', 'host:port'],
    ['--brokers kafka://user:hunter2@a:1', 'host:port'],
    ['--brokers a:1 --tls-cert c', 'both --tls-cert and --tls-key'],
    [`--brokers a:1 --tls-ca ${folder}/absent`, '--tls-ca: cannot read'],
    [`--brokers a:1 --tls-ca ${secretFile}`, 'is not a PEM file'],
    ['--brokers a:1 --sasl-username u', 'add --sasl-mechanism'],
    ['--brokers a:1 --sasl-mechanism gssapi', 'is one of plain'],
    ['--brokers a:1 --sasl-mechanism plain', 'needs --sasl-username'],
    ['--brokers a:1 --sasl-mechanism plain --sasl-username u', 'TIDEMARK_SASL_PASSWORD'],
    [`${oauth} https://login.invalid`, 'TIDEMARK_OAUTH_CLIENT_SECRET'],
    [`${oauth} http://login.invalid`, 'must be an https:// address'],
    [`${oauth} https://c:hunter2@login.invalid`, 'must be an https:// address'],
  ])('refuse "%s"', (line, advice) => {
    expect(() => configOf(line)).toThrow(UsageError)
    expect(() => configOf(line)).toThrow(advice)
    expect(() => configOf(line)).not.toThrow('hunter2')
  })
})
