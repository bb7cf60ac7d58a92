import { pathToFileURL } from 'node:url'
import fc from 'fast-check'
import { xml } from 'tidemark'
import { describe, expect, test } from 'vitest'
import { locate } from '../../../services/formats/files/input.js'
import { fileWith, read, record, rowsOf, written } from './support.js'

const Professor = record('Professor', {
  pid: 'string',
  college: record('College', { id: 'string', name: ['null', 'string'] }),
})
const ONE = '<professor>\n<pid>007</pid><college><id>0E68</id></college></professor>'
const ROW = { pid: '007', college: { id: '0E68', name: null } }
const DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'
const professors = (text, options?) => rowsOf('a.xml', text, { schema: Professor, format: xml(options) })
const list = (items) => ({ type: 'array', items })

describe('reading XML', () => {
  test.each([
    ['one element', `\ufeff${DECLARATION}${ONE}`, 1],
    ['many under any root', `<a><b>${ONE}</b><!-- x --><other/>${ONE}</a>`, 2],
    ['many with no root', `${ONE}\n${ONE}`, 2],
    ['whole documents one after another', `${DECLARATION}<!DOCTYPE professor>${ONE}\n`.repeat(2), 2],
    [
      'a namespace, attributes and CDATA',
      '<p:Professor xmlns:p="urn:p" pid="007"><p:college><id> <![CDATA[0E68]]>\n</id></p:college></p:Professor>',
      1,
    ],
    ['an empty root', '<professors/>', 0],
  ])('%s', async (_, text, count) => expect(await professors(text)).toEqual(Array(count).fill(ROW)))

  test('a list with one item, or none, is a list', async () => {
    const schema = record('R', { tag: list('string'), lines: list(record('Line', { n: 'int' })) })
    const text =
      '<r><tag>1</tag><lines><line n="1"/></lines></r><r><tag>a</tag><tag>b</tag><lines><n>2</n></lines></r><r><lines/></r>'
    expect(await rowsOf('a.xml', text, { schema })).toEqual([
      { tag: ['1'], lines: [{ n: 1 }] },
      { tag: ['a', 'b'], lines: [{ n: 2 }] },
      { tag: [], lines: [] },
    ])
  })

  test('fields are picked by path', async () => {
    expect(await rowsOf('a.xml', ONE, { format: xml({ fields: { collegeId: '/professor/college/id' } }) })).toEqual([
      { collegeId: '0E68' },
    ])
    const text =
      '<a xmlns:x="urn:1" xmlns:y="urn:2"><r k="v">t<x:n>1</x:n><y:n>2</y:n><p i="a/b">3</p><p>4</p></r><b><r/></b></a>'
    const fields = { k: '@k', own: 'text()', n: 'two:n', where: "p[@i='a/b']", second: 'p[2]' }
    const schema = record('R', { k: 'string', own: 'string', n: 'int', where: 'int', second: 'int' })
    const format = xml({ record: '/a/r', fields, namespaces: { two: 'urn:2' } })
    expect(await rowsOf('a.xml', text, { schema, format })).toEqual([{ k: 'v', own: 't', n: 2, where: 3, second: 4 }])
    await expect(professors(ONE, { fields: { pid: '../id' } })).rejects.toThrow(/not understood/)
    await expect(professors(ONE, { fields: { 'college.code': 'id' } })).rejects.toThrow(/not a field/)
  })

  test("with no schema the root's children are the rows, and text stays text", async () => {
    expect(await rowsOf('a.xml', '<a><r id="007"><n>1</n><n>2</n><w unit="kg">3</w></r></a>')).toEqual([
      { id: '007', n: ['1', '2'], w: { unit: 'kg', text: '3' } },
    ])
  })

  test('a bad record has its line, field and text, and reading goes on', async () => {
    const broken = '<professor\n><pid>1</pid><college/></professor>'
    const path = fileWith('a.xml', `<a>${`${ONE}\r\n`.repeat(5000)}${broken}\n${ONE}</a>`)
    const { rows, bad, plan, positions } = await read(path, { schema: Professor })
    expect(rows).toHaveLength(5001)
    expect(bad).toMatchObject([{ line: 10_001, column: 'college.id', raw: broken }])
    expect(await locate(plan, positions.at(-1)!)).toBe(`${path}, line 10003`)
    await expect(professors(ONE.replace('<college>', '<pid/><college>'))).rejects.toThrow(/field pid: is there 2 times/)
  })

  test('no entity is fetched or expanded', async () => {
    const outside = pathToFileURL(fileWith('outside.txt', 'outside'))
    for (const entity of [`SYSTEM "${outside}"`, '"inner"']) {
      await expect(
        professors(`<!DOCTYPE professor [<!ENTITY e ${entity}>]>${ONE.replace('007', '&e;')}`),
      ).rejects.toThrow(/line 2.*undefined entity/)
    }
  })

  test.each([
    [`<a>${ONE}`, /unclosed tag: a/],
    ['<a><teacher/></a>', /no element professor. It has \/a\/teacher/],
    ['a,b', /not XML/],
    ['', /is empty/],
    ['<a>'.repeat(101), /nested more than 100/],
    [`<professor>${'x'.repeat(2000)}`, /longer than 1000 bytes/],
  ])('a file that cannot be read says why (%#)', (text, message) =>
    expect(professors(text, { maxRowBytes: 1000 })).rejects.toThrow(message),
  )
})

describe('writing XML', () => {
  test('records nest as their schema does', async () => {
    const rows = [{ pid: '1', college: { name: 'A & B', id: '2' } }]
    expect(await written('a.xml', rows, { schema: Professor, format: xml({ root: 'professors' }) })).toBe(
      `${DECLARATION}<professors>
  <professor>
    <pid>1</pid>
    <college>
      <id>2</id>
      <name>A &amp; B</name>
    </college>
  </professor>
</professors>
`,
    )
  })

  test('any text comes back from attributes, paths and namespaces', async () => {
    const text = fc.array(fc.constantFrom(...'a<>&"\' \t\r\n😀', ']]>', '&amp;')).map((parts) => parts.join(''))
    const fields = { a: '@a', b: 'in/g:b', c: 'in/c', many: 'in/m' }
    const request = {
      schema: record('R', {
        a: 'string',
        b: 'string',
        c: ['null', 'string'],
        many: list('string'),
        nested: list(list(['null', 'string'])),
      }),
      format: xml({ record: '/top/middle/r', fields, namespaces: { '': 'urn:main', g: 'urn:g' } }),
    }
    const row = fc.record({
      a: text,
      b: text,
      c: fc.option(text),
      many: fc.array(text, { maxLength: 2 }),
      nested: fc.array(fc.array(fc.option(text), { maxLength: 2 }), { maxLength: 2 }),
    })
    await fc.assert(
      fc.asyncProperty(fc.array(row), async (rows) => {
        expect(await rowsOf('a.xml', await written('a.xml', rows, request), request)).toEqual(rows)
      }),
      { seed: 5, numRuns: 40 },
    )
  })

  test('with no schema rows come back as text, and what XML cannot hold is refused', async () => {
    expect(await rowsOf('a.xml', await written('a.xml', [{ a: 1, b: { c: null }, d: ['x', 'y'] }]))).toEqual([
      { a: '1', b: { c: null }, d: ['x', 'y'] },
    ])
    await expect(written('a.xml', [{ 'a><b': 1 }])).rejects.toThrow(/cannot name an element/)
    await expect(written('a.xml', [{ a: '\0' }])).rejects.toThrow(/a: .*control character/)
  })
})
