import { execFileSync, spawn } from 'node:child_process'
import {
  chmodSync,
  closeSync,
  lstatSync,
  openSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  writeSync,
} from 'node:fs'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { csv, jsonLines } from 'tidemark'
import { describe, expect, test } from 'vitest'
import { openOutputs, planOutput } from '../../../services/formats/files/output.js'
import { fileWith, newFolder, read, write } from './support.js'

const listed = (folder) => readdirSync(folder, { recursive: true }).sort()
const opened = (bindings, inputs?) =>
  openOutputs(
    bindings.map((binding) => planOutput({ binding })),
    inputs,
  )
const LINE = Buffer.from('{"a":1}\n')

describe('a file', () => {
  test('outputs appear together at the commit, and an abort leaves no trace', async () => {
    const folder = newFolder()
    const old = fileWith('old.jsonl', 'earlier', folder)
    chmodSync(old, 0o600)
    for (const end of ['abort', 'commit']) {
      const outputs = await opened([old, join(folder, 'new/deep/b.jsonl')])
      for (const writer of outputs.writers) for (let row = 0; row < 40_000; row++) writer.write(LINE, 0, LINE.length)
      expect(readFileSync(old, 'utf8')).toBe('earlier')
      await outputs[end]()
      expect(listed(folder)).toEqual(
        end === 'abort' ? ['old.jsonl'] : ['new', 'new/deep', 'new/deep/b.jsonl', 'old.jsonl'],
      )
    }
    expect([statSync(old).size, statSync(old).mode & 0o777]).toEqual([320_000, 0o600])
  })

  test('an output that cannot be opened or finished takes the others with it', async () => {
    const folder = newFolder()
    const file = fileWith('file', '', folder)
    await expect(async () => opened([join(folder, 'a.csv'), join(file, 'b.csv')])).rejects.toThrow(
      /Cannot write .*b.csv: not a directory/,
    )
    await expect(opened([join(folder, 'a.csv'), join(folder, 'b.avro')])).rejects.toThrow(/needs a schema/)
    await expect(write(join(folder, 'a.csv'), [{ a: 1 }, { b: 1 }])).rejects.toThrow(/columns/)
    expect(listed(folder)).toEqual(['file'])
  })

  test('it may not be an input or another output, under any name', async () => {
    const folder = newFolder()
    const input = fileWith('in.csv', 'a\n', folder)
    symlinkSync(input, join(folder, 'link.csv'))
    await expect(opened([join(folder, 'link.csv')], [input])).rejects.toThrow(/both an input and an output/)
    await expect(opened([`${folder}/`], [input])).rejects.toThrow(/both an input and an output/)
    await expect(opened([join(folder, 'a.csv'), `${folder}/./a.csv`])).rejects.toThrow(/Two outputs/)
    await expect(opened(['-', '/dev/stdout'])).rejects.toThrow(/Two outputs/)
    await expect(write(input, [], { ifExists: 'append' })).rejects.toThrow(/can only be replaced whole/)
  })

  test('a link, a pipe and an open descriptor are written through, not replaced', async () => {
    const folder = newFolder()
    const [link, pipe, log] = ['link.jsonl', 'pipe.jsonl', 'log'].map((name) => join(folder, name))
    symlinkSync('target', link)
    await write(link, [{ a: 1 }])
    expect([lstatSync(link).isSymbolicLink(), readFileSync(join(folder, 'target'))]).toEqual([true, LINE])

    execFileSync('mkfifo', [pipe])
    const piped = text(spawn('cat', [pipe]).stdout)
    await write(pipe, [{ a: 1 }])
    expect([await piped, statSync(pipe).isFIFO()]).toEqual([String(LINE), true])

    const descriptor = openSync(log, 'w')
    writeSync(descriptor, 'before\n')
    await write(`/dev/fd/${descriptor}`, [{ a: 1 }])
    closeSync(descriptor)
    expect(readFileSync(log, 'utf8')).toBe(`before\n${LINE}`)
  })
})

describe('a folder', () => {
  test('no value leaves it, hides, or shares a file with another', async () => {
    const outer = newFolder()
    const rows = ['../up', '/etc/x', '..', 'a\\b', '_x', 'é 1', '%null', '', null, 'é 1'].map((key) => ({ key }))
    await write(join(outer, 'out'), rows, { format: jsonLines({ splitBy: 'key' }) })
    const names = ['%25null', '%2E.%2Fup', '%2E.', '%2Fetc%2Fx', '%5Fx', '%empty', '%null', 'a%5Cb', 'é 1']
    expect(listed(outer)).toEqual(['out', ...names.map((name) => `out/${name}.jsonl`)].sort())
    expect((await read(join(outer, 'out'))).rows.map(({ key }) => key).sort()).toEqual(
      rows.map(({ key }) => key).sort(),
    )
    await expect(write(join(outer, 'b/{key}.csv'), [{ key: 'x'.repeat(300) }])).rejects.toThrow(
      /too long to name a file/,
    )
    await expect(write(join(outer, 'b/{key}.csv'), [{ other: 1 }])).rejects.toThrow(/key: is missing/)
    expect(readdirSync(outer)).toEqual(['out'])
  })

  test('one that holds data needs append or replace, which spares other files', async () => {
    const folder = newFolder()
    const binding = join(folder, 'by-{key}.csv')
    const rows = (...keys) => keys.map((key, n) => ({ key, n }))
    await write(binding, rows('a', 'b', 'a'))
    expect(readFileSync(join(folder, 'by-a.csv'), 'utf8')).toBe('key,n\na,0\na,2\n')
    await expect(write(binding, rows('c'))).rejects.toThrow(/already holds data/)
    await write(binding, rows('a', 'c'), { format: csv({ ifExists: 'append' }) })
    expect(listed(folder)).toEqual(['by-a.csv', 'by-a~2.csv', 'by-b.csv', 'by-c.csv'])
    fileWith('notes.csv', '', folder)
    await write(binding, rows('b', 'a'), { ifExists: 'replace' })
    expect(listed(folder)).toEqual(['by-a.csv', 'by-b.csv', 'by-c.csv', 'notes.csv'])
    expect(readFileSync(join(folder, 'by-b.csv'), 'utf8')).toBe('key,n\nb,0\n')
  })

  test('with no field to split by, each run adds one file', async () => {
    const folder = newFolder()
    for (const a of [1, 2]) await write(folder, [{ a }], { ifExists: 'append' })
    expect((await read(folder)).rows).toEqual([{ a: '1' }, { a: '2' }])
  })
})
