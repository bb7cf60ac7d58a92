import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { replay } from 'tidemark'
import { expect, it, onTestFinished } from 'vitest'
import { Random } from '../../dev/random.js'
import { build } from './model/build.js'
import { describeSpec } from './model/lines.js'
import { randomCase } from './model/run.js'
import { canonical } from './model/spec.js'

const [first, last] = (process.env.SEEDS ?? '1-40').split('-').map(Number)

it('random topologies give the naive model’s answer in a replay of files', { timeout: 3_600_000 }, async () => {
  const folder = mkdtempSync(join(tmpdir(), 'tidemark-model-'))
  onTestFinished(() => rmSync(folder, { recursive: true }))
  const at = (name: string) => join(folder, `${name}.jsonl`)
  const linesOf = (path: string) => readFileSync(path, 'utf8').split('\n').filter(Boolean)
  const write = (name: string, messages: any[]) => {
    writeFileSync(at(name), messages.map(({ row }) => `${JSON.stringify(row)}\n`).join(''))
    return at(name)
  }
  for (let seed = first; seed <= last; seed++) {
    const { spec, input, expected } = randomCase(new Random(seed), true)
    const inputs = [...input].map(([name, files]) => [name, files.map((rows, file) => write(`${name}-${file}`, rows))])
    const out = Object.fromEntries(spec.sinks.map((_, index) => [`out${index}`, at(`out${index}`)]))
    await replay(build(spec), { in: Object.fromEntries(inputs), out, rejects: at('rejects') })
    const rows = Object.values(out).map((path) => linesOf(path).map((line) => canonical(JSON.parse(line))))
    expect(
      [linesOf(at('rejects')).length, ...rows.map((some) => some.sort())],
      `seed ${seed}\n${describeSpec(spec)}\n`,
    ).toEqual([
      expected.bad.length,
      ...expected.outputs.map((events) => events.flatMap(({ row }) => (row ? [canonical(row)] : [])).sort()),
    ])
  }
})
