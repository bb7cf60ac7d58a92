import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { read } from '../formats/files/support.js'

const folder = join(process.env.DATA ?? '', 'csv-spectrum')

test('csv-spectrum', async () => {
  const names = readdirSync(join(folder, 'csvs'))
  expect(names).toHaveLength(11)
  for (const name of names) {
    const expected = JSON.parse(readFileSync(join(folder, 'json', name.replace(/csv$/, 'json')), 'utf8'))
    for (const splitBytes of [undefined, 1]) {
      const { rows, bad } = await read(join(folder, 'csvs', name), { splitBytes })
      expect([rows, bad], name).toEqual([expected, []])
    }
  }
})
