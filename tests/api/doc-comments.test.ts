/** What an editor shows for the public API. It reads the built declarations, since those are what users have. */
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join, resolve } from 'node:path'
import { API, type Symbol as Name, SymbolFlags } from 'typescript/sync'
import { afterAll, expect, it } from 'vitest'
import { tsc } from '../support/tsc.js'

const ENTRIES = { tidemark: 'dist/services/index.d.ts', 'tidemark/testing': 'dist/services/testing.d.ts' }

interface DocComment {
  readonly name: string
  readonly description: string
  readonly examples: readonly string[]
}

/** The comment of each export and of each of its methods, and the statements that import all exports. */
function readDeclarations(): { comments: DocComment[]; imports: string[] } {
  const api = new API({ cwd: resolve() })
  try {
    const program = api.createProgram(
      Object.values(ENTRIES).map((path) => resolve(path)),
      { strict: true },
    )
    const { checker } = program.getProject()
    const comments = new Map<Name, DocComment>()
    const note = (name: string, symbol: Name): void => {
      const examples = symbol.getJsDocTags(checker).flatMap((tag) => (tag.name === 'example' && tag.text) || [])
      comments.set(symbol, { name, description: symbol.getDocumentationComment(checker), examples })
    }
    const isOurs = ({ declarations }: Name): boolean =>
      declarations.some(({ path }) => path.includes('/dist/services/'))
    const methodsOf = (symbol: Name): Name[] => {
      const ofValue =
        symbol.flags & SymbolFlags.Value ? checker.getPropertiesOfType(checker.getTypeOfSymbol(symbol)) : []
      // `agg` and `param` hold their functions as properties.
      if (symbol.flags & SymbolFlags.Variable) return ofValue.filter(isOurs)
      const ofType =
        symbol.flags & SymbolFlags.Type ? checker.getPropertiesOfType(checker.getDeclaredTypeOfSymbol(symbol)) : []
      return [...ofValue, ...ofType].filter((member) => member.flags & SymbolFlags.Method && isOurs(member))
    }
    const imports = Object.entries(ENTRIES).map(([specifier, path]) => {
      const exported = checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(resolve(path))!)!)
      for (const alias of exported) {
        const symbol = alias.flags & SymbolFlags.Alias ? checker.getAliasedSymbol(alias) : alias
        note(alias.name, symbol)
        for (const method of methodsOf(symbol)) note(`${alias.name}.${method.name}`, method)
      }
      return `import { ${exported.map(({ name }) => name).join(', ')} } from '${specifier}'`
    })
    return { comments: [...comments.values()], imports }
  } finally {
    api.close()
  }
}

const { comments, imports } = readDeclarations()
const project = mkdtempSync(join(tmpdir(), 'tidemark-doc-comments-'))
afterAll(() => rmSync(project, { recursive: true }))

it('finds exports, their methods, inherited methods and the functions of agg', () => {
  expect(comments.map(({ name }) => name)).toEqual(
    expect.arrayContaining([
      'run',
      'Duration',
      'Stream.map',
      'Table.changes',
      'agg.sum',
      'Decimal.from',
      'TestInput.send',
    ]),
  )
})

it('every public name has a description and an @example', () => {
  const lacking = comments.filter(({ description, examples }) => description === '' || examples.length === 0)
  expect(lacking.map(({ name }) => name)).toEqual([])
})

it('every @example compiles, with the names of example-scope.ts', () => {
  const folder = join(project, 'examples')
  mkdirSync(folder)
  symlinkSync(resolve('node_modules'), join(project, 'node_modules'))
  for (const [number, { name, examples }] of comments.entries()) {
    const bodies = examples.map(
      (code) => `void async function () {\n${code.replace(/^export default /m, 'return ')}\n}`,
    )
    // The number keeps `Stream` and `stream` apart where file names have no case.
    writeFileSync(join(folder, `${name}-${number}.ts`), [...imports, ...bodies].join('\n'))
  }
  // Were the scope's types lost, every example would compile.
  writeFileSync(join(folder, 'misspelt.ts'), "// @ts-expect-error\norders.groupBy('usr')")
  const paths = Object.fromEntries(Object.entries(ENTRIES).map(([specifier, path]) => [specifier, [resolve(path)]]))
  const config = {
    compilerOptions: { strict: true, noEmit: true, skipLibCheck: true, module: 'Preserve', types: ['node'], paths },
    include: [folder, resolve('tests/api/example-scope.ts')],
  }
  writeFileSync(join(project, 'tsconfig.json'), JSON.stringify(config))
  expect(tsc('-p', join(project, 'tsconfig.json'))).toBe('')
})
