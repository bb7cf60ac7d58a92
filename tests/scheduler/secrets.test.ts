import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import fc from 'fast-check'
import { workflow } from 'tidemark'
import { expect, test } from 'vitest'
import { Secrets } from '../../services/scheduler/run/secrets.js'
import { folderWith, json, moduleOf, runHere, tidemark } from './support.js'

const SHOP = 'postgres://app:hunter%32two@db.example.com/shop'

test('a program gets only the secrets that it names, and none reaches the history or the log', async () => {
  const cwd = folderWith({
    'crm.url': 'postgres://app:from-a-file@db.example.com/crm\n',
    'leak.ts': moduleOf(
      'leak',
      '{}',
      `w.program('bare', { command: ['env'] })
       w.program('named', { secrets: ['TIDEMARK_CONNECTION_SHOP', 'TIDEMARK_CONNECTION_CRM', 'PIN'], command: ['sh', '-c',
         'echo "$TIDEMARK_CONNECTION_SHOP $TIDEMARK_CONNECTION_CRM $PIN" | tee got >&2; printf hunter; sleep 0.1; echo 2two; exit 1'] })
       w.program('captured', { secrets: ['TIDEMARK_CONNECTION_SHOP'], captureOutput: true, command: ['env'] })
       w.program('short', { secrets: ['PIN'], captureOutput: true, command: ['env'] })
       w.program('unset', { secrets: ['NOT_THERE'], command: ['true'] })
       w.call('thrown', { run() { console.error(process.env.API_TOKEN); process.stdout.write(Buffer.from(process.env.API_TOKEN)); throw new Error(process.env.TIDEMARK_CONNECTION_SHOP) } })`,
    ),
  })
  const env = {
    TIDEMARK_CONNECTION_SHOP: SHOP,
    TIDEMARK_CONNECTION_CRM_FILE: 'crm.url',
    API_TOKEN: 'tok-123456',
    PIN: 'x9z',
  }
  const { stdout, stderr } = await tidemark(cwd, ['workflow', 'run', 'leak.ts'], env)
  const [bare, named, captured, short, unset, thrown] = (await json(cwd, ['show', '1'])).steps
  expect(bare.log).toMatch(/^PATH=/m)
  expect(bare.log).not.toMatch(/^(TIDEMARK_|API_TOKEN|PIN=)/m)
  expect(readFileSync(join(cwd, 'got'), 'utf8')).toBe(`${SHOP} postgres://app:from-a-file@db.example.com/crm x9z\n`)
  expect(named.log.split('\n').sort()).toEqual(['', '***', '*** *** ***'])
  for (const { error } of [captured, short]) expect(error).toContain('Its output holds a secret')
  expect(unset.error).toContain('The secret NOT_THERE is not set')
  expect(thrown.error).toContain('***')
  const stored = readdirSync(join(cwd, '.tidemark')).map((file) => readFileSync(join(cwd, '.tidemark', file), 'latin1'))
  expect([stdout, stderr, ...stored].join()).not.toMatch(/hunter|from-a-file|tok-123456|x9z/)
})

test('a failed block and a list do not keep a secret either', async () => {
  const connection = `sqlite:${join(folderWith({ 'empty.db': '' }), 'empty.db')}`
  const flow = workflow('w', {}, (w) => {
    w.sql('rows', { connection, query: 'select 1', onBlock: () => Promise.reject(new Error(SHOP)) })
    w.forEach('each', { items: [SHOP], each: (w) => w.call('a', { run() {} }) })
  })
  const { steps, failedBlocks } = await runHere(flow, { secrets: new Secrets({ DATABASE: SHOP }) })
  expect(steps.each.error).toContain('Its list holds a secret')
  expect(JSON.stringify([steps, failedBlocks])).not.toContain('hunter')
})

test('a secret is masked in a URL, and in the name of a count', async () => {
  const secret = 'hunter 2/+!~'
  // From Python's quote, quote with safe='' and quote_plus, and from JavaScript.
  const spellings = ['hunter%202/%2B%21~', 'hunter%202%2F%2B%21~', 'hunter+2%2F%2B%21~', encodeURIComponent(secret)]
  const connection = `sqlite:${join(folderWith({ 'empty.db': '' }), 'empty.db')}`
  const flow = workflow('w', {}, (w) => {
    w.call('a', { run: (step) => step.log(`${spellings.join(' ')} ${new URLSearchParams({ key: secret })}`) })
    w.sql('b', { connection, query: 'select 1 as id', resumeBy: 'id', onBlock: (_, step) => step.count(secret) })
  })
  const { steps } = await runHere(flow, { secrets: new Secrets({ API_TOKEN: secret }) })
  expect([steps.a.log, steps.b.counts['***']]).toEqual(['*** *** *** *** key=***\n', 1])
  expect(JSON.stringify(steps)).not.toContain('hunter')
})

test('text that comes in pieces is masked as it would be whole', async () => {
  const word = (least: number, most: number) =>
    fc.string({ unit: fc.constantFrom('a', 'b'), minLength: least, maxLength: most })
  const masksAlike = async (values: string[], pieces: string[]) => {
    const secrets = new Secrets(Object.fromEntries(values.map((value, index) => [`S${index}`, value])))
    for (const index of values.keys()) secrets.take(`S${index}`)
    let masked = ''
    for await (const text of secrets.masked(pieces as any)) masked += text
    expect(masked).toBe(secrets.mask(pieces.join('')))
  }
  const secrets = fc.array(word(1, 6), { minLength: 1, maxLength: 3 })
  await fc.assert(fc.asyncProperty(secrets, fc.array(word(0, 5)), masksAlike), { seed: 1, numRuns: 1000 })
})
