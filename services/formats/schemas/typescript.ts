/** The source of `schemas/index.ts`: a type for each named type, and a value for each record. */
import { basename } from 'node:path'
import { UsageError } from '../../engine/diagnostics/errors.js'
import type { AvroJson } from '../../engine/records/schema.js'
import { ORIGINALS } from '../../engine/records/schema.js'
import { LONGS_SETTING } from '../../engine/types/logical-types.js'
import { TYPE_FIELD } from '../../engine/types/value-type.js'
import { sameEncoding } from '../avro/fingerprint.js'
import { parseSchema } from '../avro/parse.js'
import { laidOut } from '../avro/schema-text.js'
import type { EnumType } from '../avro/types.js'
import {
  type AvroType,
  fullNameOf,
  hasSeveralRecords,
  holdsRows,
  isDecimal,
  isScalar,
  type RecordType,
  type ScalarType,
  typesWithin,
} from '../avro/types.js'
import type { SchemaFile } from './files.js'
import { recordName } from './infer.js'
import type { Originals } from './languages.js'
import { definitionsIn, selfContained } from './named-types.js'
import type { SchemaFolder } from './project-schemas.js'

export type Longs = 'bigint' | 'number'

type Side = 'read' | 'write'

interface Declared {
  readonly path: string
  readonly json: AvroJson
  readonly type: AvroType
}

/** Names that the generated code uses itself, or that cannot name a type or a constant. */
const TAKEN = new Set(
  `schema Decimal Uint8Array any arguments await bigint boolean break case catch class const continue debugger default
  delete do else enum eval export extends false finally for function if implements import in infer instanceof interface
  keyof let never new null number object package private protected public readonly return static string super switch
  symbol this throw true try typeof undefined unique unknown var void while with yield`.split(/\s+/),
)

export function generateTypes({ files, originals }: SchemaFolder, longs: Longs): string {
  const declared = declarationsOf(files, longs)
  const names = identifiersFor([...declared.keys()])
  const printer = new Printer(names, originals.homes)
  const unions = files.filter(({ schema }) => Array.isArray(schema) && holdsRows(parseSchema(schema)))
  const taken = new Set([...TAKEN, ...names.values()].flatMap((name) => [name, `${name}Input`]))
  const blocks = [
    ...[...declared.values()].map((each) => printer.declaration(each)),
    ...unions.map(({ path, schema }) =>
      printer.union(
        unusedName(recordName(basename(path).replace(/\.avsc$|(\.union|\.schema)?\.json$/, '')), taken),
        schema,
        longs,
      ),
    ),
  ]
  const types = [...declared.values()].flatMap(({ type }) => [...typesWithin(type)])
  const imports = [
    ...(types.some((type) => isScalar(type) && isDecimal(type)) ? ['type Decimal'] : []),
    ...(types.some(({ kind }) => kind === 'record') ? ['schema'] : []),
  ]
  const command = `tidemark schema types${longs === 'number' ? ' --longs number' : ''}`
  const head = `// Written by \`${command}\` from the ${Object.keys(originals.files).length === 0 ? '.avsc' : 'schema'} files in this folder. Do not edit.\n// biome-ignore-all format: generated\nimport { ${imports.join(', ')} } from 'tidemark'\n`
  const texts = Object.keys(originals.files).length === 0 ? [] : [`const $originals = ${literal({ ...originals })}\n`]
  return [head, ...texts, ...blocks].join('\n')
}

export function isGenerated(source: string): boolean {
  return source.startsWith('// Written by `tidemark schema types')
}

/** The setting that an earlier `generateTypes` was given. */
export function longsIn(source: string): Longs {
  return source.startsWith('// Written by `tidemark schema types --longs number`') ? 'number' : 'bigint'
}

function declarationsOf(files: readonly SchemaFile[], longs: Longs): Map<string, Declared> {
  const declared = new Map<string, Declared>()
  for (const { path, schema } of files) {
    const definitions = new Map(definitionsIn(schema))
    for (const [name, { type: kind }] of definitions) {
      if (kind === 'fixed') continue
      const whole = selfContained(name, definitions) as object
      const json = longs === 'number' ? { ...whole, [LONGS_SETTING]: longs } : { ...whole }
      const type = parseSchema(json)
      const earlier = declared.get(name)
      if (!earlier) declared.set(name, { path, json, type })
      else if (!sameEncoding(earlier.type, type)) {
        throw new UsageError(
          `${earlier.path} and ${path} define ${name} differently. Move an older version to a subfolder: it is still found there for reading.`,
        )
      }
    }
  }
  return declared
}

/** A type's own name, or where that is shared or taken, its full name with `_` for each dot. */
function identifiersFor(fullNames: readonly string[]): Map<string, string> {
  const short = (name: string): string => name.slice(name.lastIndexOf('.') + 1)
  const used = new Set(TAKEN)
  return new Map(
    fullNames.map((fullName) => {
      const shared = fullNames.some((other) => other !== fullName && short(other) === short(fullName))
      return [
        fullName,
        unusedName(shared ? fullName.replace(/[^\p{L}\p{Nd}_]/gu, '_').replace(/^\d/, '_$&') : short(fullName), used),
      ]
    }),
  )
}

function unusedName(wanted: string, used: Set<string>): string {
  let name = wanted
  while (used.has(name)) name += '_'
  used.add(name)
  return name
}

function comment(doc: string | undefined, indent = ''): string {
  if (!doc?.trim()) return ''
  const lines = doc
    .replaceAll('*/', '*\\/')
    .replace(/@(?=ts-|jsx)/g, '\\@')
    .trim()
    .split(/\r\n|[\n\r\u2028\u2029]/)
    .map((line) => line.trim())
  if (lines.length === 1) return `${indent}/** ${lines[0]} */\n`
  return `${indent}/**\n${lines.map((line) => `${`${indent} * ${line.replace(/^\//, '\\/')}`.trimEnd()}\n`).join('')}${indent} */\n`
}

/** A computed `__proto__` key is a key, where a literal one would set the prototype. */
function literal(json: AvroJson): string {
  return laidOut(json).replace(/(?<!\\)"__proto__":/g, '["__proto__"]:')
}

class Printer {
  constructor(
    private readonly names: ReadonlyMap<string, string>,
    private readonly homes: Originals['homes'],
  ) {}

  /** The outermost record, or a union's first, refers to the texts that it or the others came from. */
  private value(json: AvroJson, type: AvroType): string {
    const hasOriginal = (type.kind === 'union' ? type.branches : [type]).some((each) =>
      Object.hasOwn(this.homes, fullNameOf(each)),
    )
    return hasOriginal ? literal(json).replace('{', () => `{ ${JSON.stringify(ORIGINALS)}: $originals,`) : literal(json)
  }

  declaration({ json, type }: Declared): string {
    const [name, doc] = [this.nameOf(type, 'read'), comment(type.avsc.doc)]
    if (type.kind !== 'record')
      return `${doc}export type ${name} = ${(type as EnumType).symbols.map((symbol) => `'${symbol}'`).join(' | ')}\n`
    const input = this.nameOf(type, 'write')
    return [
      `${doc}export type ${name} = ${this.record(type, 'read')}`,
      `export type ${input} = ${this.record(type, 'write')}`,
      `${doc}export const ${name} = schema<${name}, ${input}>(${this.value(json, type)})\n`,
    ].join('\n')
  }

  /** A union has no name of its own, and takes its file's. */
  union(name: string, json: AvroJson, longs: Longs): string {
    const [read, write] = (['read', 'write'] as const).map((side) => this.choices(parseSchema(json), side).join(' | '))
    const branches = (json as readonly AvroJson[]).map((branch, at) =>
      at === 0 && longs === 'number' ? { ...(branch as object), [LONGS_SETTING]: longs } : branch,
    )
    return `export type ${name} = ${read}\nexport type ${name}Input = ${write}\nexport const ${name} = schema<${name}, ${name}Input>(${this.value(branches, parseSchema(json))})\n`
  }

  private nameOf(type: AvroType, side: Side): string {
    const name = this.names.get(fullNameOf(type)) as string
    if (side === 'read' || type.kind !== 'record') return name
    // No Avro name has a `$`, so this cannot be another schema's.
    return [...this.names.values()].includes(`${name}Input`) ? `${name}$Input` : `${name}Input`
  }

  private record({ fields }: RecordType, side: Side): string {
    const lines = fields.map(({ name, type, doc, makeDefault }) => {
      return `${comment(doc, '  ')}  ${name}${side === 'write' && makeDefault ? '?' : ''}: ${this.choices(type, side).join(' | ')}\n`
    })
    return `{\n${lines.join('')}}`
  }

  private choices(type: AvroType, side: Side): string[] {
    switch (type.kind) {
      case 'record':
      case 'enum':
        return [this.nameOf(type, side)]
      case 'union': {
        const tag = (branch: AvroType): string =>
          `{ ${TYPE_FIELD}${side === 'write' ? '?' : ''}: ${JSON.stringify(fullNameOf(branch))} }`
        const choicesOf = (branch: AvroType): string[] =>
          branch.kind === 'record' && hasSeveralRecords(type)
            ? [`(${tag(branch)} & ${this.nameOf(branch, side)})`]
            : this.choices(branch, side)
        const all = new Set(type.branches.flatMap(choicesOf))
        if (all.size === 0) return ['never']
        return all.delete('null') ? [...all, 'null'] : [...all]
      }
      case 'array': {
        const items = this.choices(type.items, side)
        const plain = items.length === 1 && !items[0].startsWith('readonly ')
        return [`${side === 'write' ? 'readonly ' : ''}${plain ? items[0] : `(${items.join(' | ')})`}[]`]
      }
      case 'map':
        return [`{ [key: string]: ${this.choices(type.items, side).join(' | ')} }`]
      default:
        return scalarChoices(type, side)
    }
  }
}

function scalarChoices(type: ScalarType, side: Side): string[] {
  const { kind, logical } = type
  if (isDecimal(type)) return side === 'read' ? ['Decimal'] : ['Decimal', 'string', 'number', 'bigint']
  if (logical?.name === 'uuid') return ['string']
  if (logical?.name === 'duration') return ['{ months: number; days: number; milliseconds: number }']
  if (kind === 'long') return side === 'write' ? ['number', 'bigint'] : [type.big ? 'bigint' : 'number']
  if (kind === 'bytes' || kind === 'fixed') return ['Uint8Array']
  return [kind === 'null' || kind === 'boolean' || kind === 'string' ? kind : 'number']
}
