import { execFileSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { EVERYTHING, Everything, fileWith, newFolder, read, write } from '../formats/files/support.js'
import { describeWith } from '../support/programs.js'

describeWith(['soffice'], 'LibreOffice', () => {
  const profile = newFolder()

  /** Opens `rows.*`, and saves it as `kind`. */
  function saved(path: string, kind: string, filter = '') {
    const folder = newFolder()
    const flags = [`-env:UserInstallation=file://${profile}`, '--headless', '--convert-to', kind + filter]
    execFileSync('soffice', [...flags, '--outdir', folder, path], { stdio: 'pipe' })
    return join(folder, `rows.${kind}`)
  }

  test('shows dates as dates and text as text', async () => {
    const rows = [
      { formula: '=1+1', code: '007', text: ' é😀 <&> ', at: new Date('2024-03-01T12:00:00.250Z'), n: 1.5, ok: true },
    ]
    const shown = saved(
      await write(join(newFolder(), 'rows.xlsx'), rows),
      'csv',
      ':Text - txt - csv (StarCalc):44,34,76,1,,0,true',
    )
    expect(readFileSync(shown, 'utf8').split('\n')[1]).toBe('"=1+1","007"," é😀 <&> ",2024-03-01 12:00:00.250,1.5,TRUE')
  })

  test('opens rows of every type, and saves them so that they come back the same', async () => {
    // It keeps one kind of line end in a cell, and no empty text.
    const rows = EVERYTHING.map((row) => ({ ...row, note: row.note?.replace('\r', '') || null }))
    const path = saved(await write(join(newFolder(), 'rows.xlsx'), rows, { schema: Everything }), 'xlsx')
    expect(await read(path, { schema: Everything })).toMatchObject({ rows, bad: [] })
  })

  test('saves a sheet of its own that is read, with its formulas', async () => {
    const text = 'March\n\nshop,day,cents,twice,none\nParis,2024-03-01,5,=C4*2,"=IF(1;"""";1)"\n'
    const { rows } = await read(saved(fileWith('rows.csv', text, newFolder()), 'xlsx'))
    expect(rows).toEqual([{ shop: 'Paris', day: '2024-03-01', cents: 5, twice: 10, none: null }])
  })
})
