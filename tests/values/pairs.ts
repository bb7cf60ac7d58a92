/** Random values of every type, from one place into others. Nothing of ours writes an input or reads an output. */
import { DuckDBInstance } from '@duckdb/node-api'
import fc from 'fast-check'
import { type ReplayOptions, replay, schema, topology } from 'tidemark'
import { expect } from 'vitest'
import { KINDS, peer, schemaOf } from './kinds.js'
import { type End, file, type Place, type Sink, sqlite } from './places.js'
import { newFolder } from './support.js'

export const LOCAL: Record<string, Place> = {
  ...Object.fromEntries(
    ['csv', 'tsv', 'jsonl', 'json', 'xml', 'avro'].map((extension) => [extension, file(extension)]),
  ),
  sqlite,
}
const isDelimited = (format: string) => /sv$/.test(format)

interface Pair {
  readonly from: string
  readonly to: string
  readonly typedSource: boolean
  readonly typedSink: boolean
}

/** Gives the fields that arrived. One that is refused must be named with its row, and is then left out. */
async function carry(
  pair: Pair,
  input: End,
  output: Sink,
  isTyped: boolean,
  options: ReplayOptions,
): Promise<string[]> {
  const { from, to, typedSource, typedSink } = pair
  // With no schema, XML cannot tell a list of one from its item, and has no empty list or map.
  const looseXml = (from === 'xml' && !typedSource) || (to === 'xml' && !typedSink)
  let names = Object.keys(KINDS).filter((name) => !(looseXml && /list|map/.test(name)))
  for (;;) {
    const job = topology('pair', (t: any) =>
      t
        .source('in', ...(typedSource ? [schema(schemaOf(Object.keys(KINDS), 'type'))] : []), { format: input.format })
        .to('out', ...(typedSink ? [schema(schemaOf(names, 'wider'))] : []), { format: output.format }),
    )
    try {
      await replay(job, {
        ...options,
        in: input.binding ? { in: input.binding } : {},
        out: output.binding ? { out: output.binding } : {},
      })
      return names
    } catch (error) {
      const [, field] =
        /(?:(?:line|record) \d+, (?:column|field) |Offset \d+ of [^:]*: )(\w+).*"sink:out"/s.exec(String(error)) ?? []
      if (!names.includes(field) || isTyped) throw new Error(JSON.stringify(pair), { cause: error })
      names = names.filter((name) => name !== field)
    }
  }
}

export async function checkPairs(
  places: Record<string, Place>,
  from: string,
  sinks: string[],
  options: ReplayOptions = {},
): Promise<void> {
  const folder = newFolder()
  const rows = fc.sample(
    fc.record(Object.fromEntries(Object.entries(KINDS).map(([name, { values }]) => [name, values]))),
    { seed: 17 + Object.keys(places).indexOf(from), numRuns: 40 },
  )
  const input = await places[from].source(folder, rows)
  const pairs = sinks
    .flatMap((to) => [0, 1, 2, 3].map((bits) => ({ from, to, typedSource: bits % 2 === 1, typedSink: bits > 1 })))
    .filter(({ to, typedSink }) => typedSink || !places[to].needsSchema)
  const runs: { pair: Pair; path: string; names: string[] }[] = []
  const results: { pair: Pair; names: string[]; found: any[] }[] = []
  for (const pair of pairs) {
    const isTyped = pair.typedSource || places[from].isTyped === true
    const output = await places[pair.to].sink(folder, pair.typedSink, isTyped || input.binding === undefined)
    const names = await carry(pair, input, output, isTyped, options)
    const written = await output.written()
    if (typeof written === 'string') runs.push({ pair, names, path: written })
    else results.push({ pair, names, found: written })
  }

  const forPython = runs.filter(({ pair }) => !isDelimited(pair.to))
  for (const [at, found] of peer({ read: forPython.map(({ path }) => path) }).entries())
    results.push({ ...forPython[at], found })
  const duck = await (
    await DuckDBInstance.create(':memory:', { threads: '1', autoinstall_known_extensions: 'false' })
  ).connect()
  for (const run of runs.filter(({ pair }) => isDelimited(pair.to) || pair.to === 'jsonl')) {
    // DuckDB reads a JSON fraction as a double, so there the decimals are left to Python.
    const names = run.names.filter((name) => run.pair.to !== 'jsonl' || name !== 'decimal')
    const query =
      run.pair.to === 'jsonl'
        ? `SELECT ${names.map((name) => `json->>'${name}' AS "${name}"`)} FROM read_ndjson_objects($1)`
        : `FROM read_csv($1, header = true, all_varchar = true, allow_quoted_nulls = false, quote = '"', escape = '"', delim = '${run.pair.to === 'csv' ? ',' : '\t'}')`
    results.push({ ...run, names, found: (await duck.runAndReadAll(query, [run.path])).getRowObjectsJS() })
  }

  for (const { pair, names, found } of results) {
    const plain = (row: any) => {
      const values = row.children ? Object.fromEntries(row.children) : row
      return Object.fromEntries(
        names.map((name) => {
          // With no schema, a cell has one spelling for null and for empty text.
          const isBlank =
            (values[name] ?? '') === '' &&
            (name === 'optional' || (isDelimited(pair.to) && !pair.typedSink && name === 'text'))
          return [name, isBlank ? null : KINDS[name].normal(values[name])]
        }),
      )
    }
    expect(names, JSON.stringify(pair)).toContain('text')
    expect(found.map(plain), JSON.stringify(pair)).toEqual(rows.map(plain))
  }
}
