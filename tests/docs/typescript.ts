/** Makes a module of each TypeScript block, and checks it. */
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import * as tidemark from 'tidemark'
import { expect } from 'vitest'
import { planOf } from '../../services/engine/builder/topology.js'
import { checkPlan } from '../../services/engine/plan/checks.js'
import { isWorkflow } from '../../services/scheduler/builder/workflow.js'
import type { Block } from './pages.js'
import { write } from './project.js'

const isWhole = ({ code }: Block): boolean => /^import /m.test(code)
export const isTest = ({ code }: Block): boolean => code.includes("from 'vitest'")
export const isScript = (block: Block): boolean =>
  block.language === 'ts' && isWhole(block) && !isTest(block) && !/^export /m.test(block.code)
const mentions = (code: string, name: string): boolean => new RegExp(`\\b${name}\\b`).test(code)
const declares = (code: string, name: string): boolean => new RegExp(`\\b(const|type|function) ${name}\\b`).test(code)

export interface Example {
  readonly block: Block
  readonly path: string
  readonly code: string
  /** The page's sources that it reads. */
  readonly sources: readonly string[]
}

/** The statements of the page's `ts sources` blocks that a fragment needs, in their order. */
export function declarationsFor(block: Block, page: readonly Block[]): string[] {
  if (isWhole(block)) return []
  const needed: string[] = []
  const shared = page.filter((each) => each.label === 'sources' && each !== block).flatMap(statementsOf)
  for (const statement of shared.reverse()) {
    const body = [...needed, block.code].join('\n')
    const declared = /^(?:const|type) (\w+)/.exec(statement)?.[1]
    // A name in quotes, or of a property, is no use of the variable.
    const used = body.replace(/'[^'\n]*'|(?<!\.)\.\w+/g, '')
    if (declared !== undefined && mentions(used, declared) && !declares(body, declared)) needed.unshift(statement)
  }
  return needed
}

export const statementsOf = ({ code }: Block): string[] => code.split(/\n(?=\w)/)

/** A fragment becomes the body of a topology or a workflow, after the declarations that it needs. */
export function exampleOf(folder: string, block: Block, page: readonly Block[]): Example {
  const name = block.file ?? `tests/${block.place.replace(/\W/g, '-')}.ts`
  if (isWhole(block)) return { block, path: write(folder, name, block.code), code: block.code, sources: [] }

  const declarations = declarationsFor(block, page)
  const sources = declarations.flatMap((each) => /^const (\w+) = t\.(?:source|table)\b/.exec(each)?.[1] ?? [])
  let body = [...declarations, block.code].join('\n')
  const importOf = (names: string[], from: string) =>
    `import { ${names.filter((each) => mentions(body, each)).join(', ')} } from '${from}'`
  const schemas = [...readFileSync(join(folder, 'schemas/index.ts'), 'utf8').matchAll(/^export const (\w+)/gm)]
  const opening = /^(const \w+ = )?w\./m.test(body)
    ? "workflow('example', {}, (w) => {"
    : "topology('example', (t) => {"
  body = `export default ${opening}\n${body}})\n`
  const imports = [
    importOf(Object.keys(tidemark), 'tidemark'),
    importOf(
      schemas.map(([, each]) => each),
      '../schemas/index.js',
    ),
  ]
  const code = [...imports, body].join('\n')
  return { block, path: write(folder, name, code), code, sources }
}

/** A topology is planned, and replayed if the page shows its output. The page's commands run the others. */
export async function checkExample(folder: string, example: Example, page: readonly Block[]): Promise<void> {
  const { block, path, code, sources } = example
  if (isScript(block)) return
  // A workflow is checked as it is declared, and the compiler checks any other export.
  const { default: exported } = await import(path)
  if (isWorkflow(exported) || !code.includes('export default topology(')) return

  const { shown } = block
  if (shown !== undefined) {
    const rowsOf = (source: string) =>
      page.find(({ language, label }) => language === 'jsonl' && label === source)!.code
    const inputs = sources.map((source) => [source, write(folder, `${source}.jsonl`, rowsOf(source))])
    const out = join(folder, 'out.jsonl')
    await tidemark.replay(exported, { in: Object.fromEntries(inputs), out: { out } })
    expect(readFileSync(out, 'utf8')).toBe(shown.code)
  } else if (code.includes('.to(')) {
    checkPlan(planOf(exported), code.includes('grace:') && isWhole(block) ? 'live' : 'bounded')
  } else {
    // With no sink there is no plan, but the builder has checked every call by the time that it says so.
    expect(() => planOf(exported)).toThrow(/go nowhere|has no sink/)
  }
}
