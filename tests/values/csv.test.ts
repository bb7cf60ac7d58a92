import { csv } from 'tidemark'
import { describe, expect, test } from 'vitest'
import { summaryOf } from '../../services/cli/terminal/progress-bar.js'
import { copying, decimal, lines, replayed, resultOf, rowsLike } from './support.js'

const Pet = rowsLike({ name: 'string', age: 'int', kind: 'string' })
const BODY = 'Rex,3,dog\nTom,11,cat\n'
const CLEAN = `name,age,kind\n${BODY}`

describe.each([
  ['with a schema', Pet],
  ['with none', undefined],
])('%s', (_, schema) => {
  test.each([
    ['a title', 'csv', `Pets\n${CLEAN}`, {}, { title: 1 }],
    ['titles and an empty row', 'csv', `Pets\nof 2025\n\n${CLEAN}`, {}, { title: 2, empty: 1 }],
    ['headings over the header', 'csv', `Who,,What\n${CLEAN}`, {}, { title: 1 }],
    [
      'comments at the top',
      'csv',
      `# made by hand\n# on Monday, at noon\n${CLEAN}`.replace(/(?<=\w),(?=\w)/g, ';'),
      {},
      { comment: 2 },
    ],
    ['comments anywhere', 'csv', `name,age,kind\n// it's "odd\n${BODY}//\n`, { comment: '//' }, { comment: 2 }],
    ['rows of separators', 'csv', `${CLEAN},,\r\n\r\n`, {}, { empty: 2 }],
    [
      'files that were joined',
      'csv',
      `\ufeffname,age,kind\nRex,3,dog\n\ufeffname,age,kind\nTom,11,cat`,
      {},
      { 'repeated header': 1 },
    ],
    ['a trailer', 'csv', `${CLEAN}2 rows\nEND\n\n`, { skipLastLines: 2 }, { trailer: 2, empty: 1 }],
    ['commas under the name of tabs', 'tsv', CLEAN, {}, {}],
    ['single quotes', 'csv', CLEAN.replace('Rex', "'Rex'"), { quote: "'" }, {}],
  ])('%s gives the same rows, and every other line is counted', async (_, extension, content, options, passedOver) => {
    const { text, report } = await replayed(copying(schema, undefined, { format: csv(options as any) }), {
      [`in.${extension}`]: content,
    })
    expect(text).toBe((await replayed(copying(schema), { 'in.csv': CLEAN })).text)
    expect(report.sources[0]).toMatchObject({ read: 2, rejected: 0 })
    expect(report.sources[0].passedOver).toEqual({ header: 1, ...passedOver })
  })

  test.each([
    ['csv', 'name,age,kind\n"Rex \\"the, 1st\\" \\\\",3,dog\n', 'Rex "the, 1st" \\'],
    ['tsv', 'name\tage\tkind\n"Rex" II\t3\tdog\n', '"Rex" II'],
    ['tsv', 'name\tage\tkind\n"Rex\nII"\t3\tdog\n', 'Rex\nII'],
  ])('quoting that the file itself shows is read (%#)', async (extension, content, name) => {
    expect(await resultOf(copying(schema), { [`in.${extension}`]: content })).toMatchObject([{ name, kind: 'dog' }])
  })

  test('a quote that may swallow rows of tabs is refused until the format settles it', async () => {
    const input = { 'in.tsv': 'name\tage\tkind\nRex\t3\t"big\nTom\t11\tcat\nIda\t2\t9"\n' }
    await expect(resultOf(copying(schema), input)).rejects.toThrow(/line 2.*quote to false/)
    const kinds = async (quote) =>
      (await resultOf(copying(schema, undefined, { format: csv({ quote }) }), input)).map(({ kind }) => kind)
    expect(await kinds(false)).toEqual(['"big', 'cat', '9"'])
    expect(await kinds('"')).toEqual(['big\nTom\t11\tcat\nIda\t2\t9'])
  })

  test.each([
    [`${CLEAN}# the end\n`, /line 4.*comment to '#'/],
    [`${CLEAN}2 rows\n`, /line 4.*skipLastLines/],
  ])('a line that is no row names the option that passes it over (%#)', async (content, message) => {
    await expect(resultOf(copying(schema), { 'in.csv': content })).rejects.toThrow(message)
  })
})

test.each([
  ['word\nplain\na;b;c\nd;e;f\n', ['plain', 'a;b;c', 'd;e;f']],
  ['word\nx|y|z\n', ['x|y|z']],
  ['word\nx|y|z\nplain\nword\n', ['x|y|z', 'plain', 'word']],
  ['word\nplain\n\nx;y\nother\n', ['plain', 'x;y', 'other']],
  ['word\n#fff\n#000\n', ['#fff', '#000']],
])('a file of one column keeps every line: %j', async (content, words) => {
  expect(await resultOf(copying(), { 'in.csv': content })).toEqual(words.map((word) => ({ word })))
})

test.each([
  [',name,score\na,Ann,absent\nb,Bo,3\n', { column1: 'a', name: 'Ann', score: 'absent' }],
  ['#,name,score\n1,Ann,absent\n2,Bo,3\n', { '#': '1', name: 'Ann', score: 'absent' }],
  ['#id,score\nAnn,NA\nBo,3\n', { '#id': 'Ann', score: 'NA' }],
])('a first row with a word above numbers is no header: %j', async (content, first) => {
  expect(await resultOf(copying(), { 'in.csv': content })).toEqual([first, expect.anything()])
})

test('a row of separators is a row where every column may be null', async () => {
  const Sparse = rowsLike({ a: ['null', 'int'], b: ['null', 'string'] })
  expect(await resultOf(copying(Sparse), { 'in.csv': 'a,b\n,\n\n1,\n' })).toEqual([
    { a: null, b: null },
    { a: 1, b: null },
  ])
  expect(await resultOf(copying(Sparse), { 'in.csv': '"a","b"\n"1",""\n' })).toEqual([{ a: 1, b: null }])
  expect(await resultOf(copying(Sparse), { 'in.csv': 'a,b\n1,""\n' })).toEqual([{ a: 1, b: '' }])
})

test('columns named by numbers stay in their place', async () => {
  const input = { 'in.csv': 'land,2031,2030\nFI,1,2\n' }
  const filtering = (t) =>
    t
      .source('in')
      .filter(() => true)
      .to('out')
  expect((await replayed(filtering, input, { into: 'o.csv' })).text).toBe(input['in.csv'])
  expect((await replayed(filtering, input)).text).toBe('{"land":"FI","2031":"1","2030":"2"}\n')
})

describe('what other rows settle', () => {
  const column = async (type, ...cells: string[]) =>
    (
      await resultOf(copying(rowsLike({ n: 'int', v: type })), {
        'in.csv': `n,v\n${cells.map((cell) => `1,"${cell}"\n`).join('')}`,
      })
    ).map(({ v }) => v)
  const DATE = { type: 'int', logicalType: 'date' }

  test('the order of a date', async () => {
    expect(await column(DATE, '05/06/2025', '13/06/2025')).toEqual(['2025-06-05', '2025-06-13'])
    expect((await column(DATE, ...Array(500).fill('05/06/2025'), '06/13/2025'))[0]).toBe('2025-05-06')
    await expect(column(DATE, '05/06/2025', '13/06/2025', '06/13/2025')).rejects.toThrow(/line 2.*dateOrder/)
  })

  test('the decimal mark', async () => {
    expect(await column('double', '4.321', '1.000,5')).toEqual([4321, 1000.5])
    expect(await column(decimal(9, 3), '4,321', '$1,000.50', '-€2.5', '3.5 £')).toEqual([4321, 1000.5, -2.5, 3.5])
    await expect(column('double', '4.321', '1.000,5', '2.5')).rejects.toThrow(/line 2.*ambiguous/)
    await expect(column('double', ...Array(60_000).fill('4'), '4.321', '1.000,5')).rejects.toThrow(
      /line 60003.*set the format's decimal/,
    )
    expect((await column('double', ...Array(300).fill('4'), '4.321', '1.000,5')).slice(-2)).toEqual([4321, 1000.5])
    await expect(column('double', ...Array(40_000).fill('4.321'), '1.000,5')).rejects.toThrow(
      /line 40002.*set the format's decimal/,
    )
  })

  test('a word for null, and a bare NaN, are named as the cause', async () => {
    await expect(column(['null', 'int'], 'N/A')).rejects.toThrow(/column v: "N\/A".*the format's nulls/)
    await expect(resultOf(copying(), { 'in.jsonl': '{"v": NaN}\n' })).rejects.toThrow(/line 1.*no bare NaN/)
  })
})

test('the summary names the lines that were passed over, the defaults and the guarded cells', async () => {
  const Noted = {
    avro: { ...Pet.avro, fields: [...Pet.avro.fields, { name: 'note', type: 'string', default: '+1 555' }] },
  }
  const { report } = await replayed(copying(Noted), { 'in.csv': `Pets\n\n${CLEAN}` }, { into: 'o.csv' })
  expect(summaryOf(report).split('\n').slice(1)).toEqual([
    '  in: 2 rows read, 0 rejected; 3 lines passed over (1 empty, 1 header, 1 title)',
    '  in: the field note was missing from the input, and took its default',
    expect.stringMatching(/^ {2}out: 2 rows written; 2 cells got an apostrophe.*guardFormulas: false/),
  ])
})

describe('null and empty text', () => {
  const TEXT = ['null', 'string']

  test.each<[Record<string, unknown>, object[]]>([
    [{ a: TEXT }, [{ a: null }, { a: '' }, { a: 'x' }, { a: '\\N' }, { a: null }]],
    [
      { a: TEXT, b: TEXT },
      [
        { a: null, b: null },
        { a: '', b: null },
        { a: '\\N', b: '' },
      ],
    ],
    [
      { a: ['null', 'bytes'], b: ['null', 'int'] },
      [
        { a: null, b: null },
        { a: '', b: null },
      ],
    ],
    [{ a: 'bytes' }, [{ a: '' }, { a: 'AQ==' }]],
  ])('stay apart in a file of %j', async (fields, rows) => {
    const like = rowsLike(fields)
    for (const into of ['in.csv', 'in.tsv']) {
      for (const to of [like, undefined]) {
        const { text } = await replayed(copying(like, to), { 'in.jsonl': lines(...rows) }, { into })
        expect(await resultOf(copying(like), { [into]: text })).toEqual(rows)
      }
    }
  })

  test.each(['\n', '\r\n', '\r'])('an empty line is null in one column that may be null (%j)', async (end) => {
    const input = { 'in.csv': ['a', '', '1', '', ''].join(end) }
    expect(await resultOf(copying(rowsLike({ a: ['null', 'int'] })), input)).toEqual([
      { a: null },
      { a: 1 },
      { a: null },
    ])
    expect(await resultOf(copying(rowsLike({ a: 'int' })), input)).toEqual([{ a: 1 }])
  })

  test('with no schema, empty text is quoted unless it may have been a null', async () => {
    const copy = async (files) => (await replayed(copying(), files, { into: 'o.csv' })).text
    expect(await copy({ 'in.jsonl': lines({ a: '', b: null }, { a: null, b: null }) })).toBe('a,b\n"",\n,\n')
    expect(await copy({ 'in.csv': 'a,b\n1,\n' })).toBe('a,b\n1,\n')
  })
})

describe("the text of PostgreSQL's COPY", () => {
  const Dumped = rowsLike({ n: ['null', 'int'], t: ['null', 'string'], b: ['null', 'bytes'] })

  test('is read with its nulls, escapes and bytes', async () => {
    const input = { 'in.tsv': 'n\tt\tb\n\\N\t\\N\t\\N\n1\t\t\\\\x\n2\ta\\tb\\n"c"\\\\N\t\\\\xdead\n' }
    expect(await resultOf(copying(Dumped), input)).toEqual([
      { n: null, t: null, b: null },
      { n: 1, t: '', b: '' },
      { n: 2, t: 'a\tb\n"c"\\N', b: '3q0=' },
    ])
    expect((await resultOf(copying(), input))[0]).toEqual({ n: null, t: null, b: null })
  })

  test.each([
    ['"x"', '"x"'],
    ['C:\\data', 'C:data'],
  ])('is not guessed beside %s, and the format settles it', async (cell, dumped) => {
    const input = { 'in.tsv': `n\tt\n1\t${cell}\n2\t\\N\n` }
    const texts = async (options) =>
      (await resultOf(copying(undefined, undefined, { format: csv(options) }), input)).map(({ t }) => t)
    await expect(texts({})).rejects.toThrow(/line 3, column t: .* may be a database's null/)
    expect(await texts({ quote: false, escape: '\\' })).toEqual([dumped, null])
    expect((await texts({ nulls: ['\\N'] }))[1]).toBe(null)
    expect((await texts({ quote: '"' }))[1]).toBe('\\N')
  })
})

describe('a line that equals the header', () => {
  const read = (content: string, options = {}) =>
    resultOf(copying(undefined, undefined, { format: csv(options) }), { 'in.csv': content })
  const WORDS = 'from,to\nhere,there\nfrom,to\n'

  test('is refused among text, until the format says what it is', async () => {
    await expect(read(WORDS)).rejects.toThrow(/line 3: the row is the same as the header.*repeatsHeader/)
    expect(await read(WORDS, { repeatsHeader: true })).toEqual([{ from: 'here', to: 'there' }])
    expect((await read(WORDS, { repeatsHeader: false }))[1]).toEqual({ from: 'from', to: 'to' })
  })

  test('is the header again where a column could not hold its name', async () => {
    expect(await read('a,n\nx,1\na,n\ny,2\n')).toHaveLength(2)
    expect(await read('n\n1\nn\n2\n')).toEqual([{ n: '1' }, { n: '2' }])
  })

  test('is a row in one column of text', async () => {
    expect(await read('word\na\nword\n')).toEqual([{ word: 'a' }, { word: 'word' }])
  })
})
