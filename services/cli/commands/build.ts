import { spawnSync } from 'node:child_process'
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { join, relative, resolve, sep } from 'node:path'
import type { Command } from 'commander'
import { TidemarkError, UsageError } from '../../engine/diagnostics/errors.js'
import { readSchemas } from '../../formats/schemas/project-schemas.js'
import { generateTypes, isGenerated, longsIn } from '../../formats/schemas/typescript.js'
import { isBundled, listModules } from '../../loader.js'
import { bundle } from '../project/bundle.js'
import { copyPackages, installedPackage, manifestOf } from '../project/packages.js'

const OUTPUT = 'dist'
const LAUNCHER = "#!/usr/bin/env node\nimport './node_modules/tidemark/dist/services/cli/main.js'\n"

const EXAMPLE = `
It writes dist/, which needs nothing but Node on a machine of the same kind: the
bundled topologies and workflows, the other files under topologies/ and schemas/,
the paths that "files" in package.json lists, and the packages of "dependencies".

Example:
  tidemark build && cd dist && ./tidemark run revenue --brokers localhost:9092`

export function define(command: Command): void {
  command.addHelpText('after', EXAMPLE).action(() => build(process.cwd()))
}

async function build(project: string): Promise<void> {
  const modules = [...listModules(project)].filter(([, path]) => !isBundled(path))
  if (
    modules.length === 0 ||
    !existsSync('package.json') ||
    !('tidemark' in Object(manifestOf(project).dependencies))
  ) {
    throw new UsageError(
      'This folder is not a project: it needs modules under topologies/, and tidemark among the "dependencies" in package.json. Make one with: tidemark init FOLDER',
    )
  }
  if (existsSync(OUTPUT) && readdirSync(OUTPUT).length > 0 && !existsSync(join(OUTPUT, 'tidemark'))) {
    throw new UsageError(`${OUTPUT}/ holds files that this command did not build. Move them away first.`)
  }
  const assets = assetsOf(project)
  await checkSchemaTypes()
  checkTypes(project)

  // Built aside, so that a failure leaves the last build whole.
  const draft = resolve(`.${OUTPUT}-${process.pid}`)
  try {
    mkdirSync(draft)
    // A module's source would be found before its bundle.
    const filter = (path: string): boolean => !modules.some(([, module]) => module === path)
    for (const path of assets) cpSync(resolve(path), join(draft, path), { recursive: true, dereference: true, filter })
    await bundle(project, Object.fromEntries(modules), draft)
    copyPackages(project, draft)
    writeFileSync(join(draft, 'package.json'), '{ "private": true, "type": "module" }\n')
    writeFileSync(join(draft, 'tidemark'), LAUNCHER, { mode: 0o755 })
    rmSync(OUTPUT, { recursive: true, force: true })
    renameSync(draft, OUTPUT)
  } finally {
    rmSync(draft, { recursive: true, force: true })
  }
  const names = modules.map(([name]) => name)
  console.error(`Built ${names.join(', ')} into ${OUTPUT}/. From that folder, ./tidemark runs what is in it.`)
}

function assetsOf(project: string): string[] {
  const listed = (manifestOf(project).files ?? []).map((path) => {
    const inside = relative(project, path)
    if (existsSync(path) && !['', '..', OUTPUT].includes(inside.split(sep)[0])) return inside
    throw new UsageError(
      `"files" in package.json lists ${path}. List only files and folders of the project, outside ${OUTPUT}/, with no patterns.`,
    )
  })
  return ['topologies', 'schemas', ...listed].filter((path) => existsSync(path))
}

/** Stale types would pass the type check, and deploy the old schema. */
async function checkSchemaTypes(): Promise<void> {
  const path = join('schemas', 'index.ts')
  const written = existsSync(path) ? readFileSync(path, 'utf8').replaceAll('\r\n', '\n') : ''
  if (isGenerated(written) && written !== generateTypes(await readSchemas('schemas'), longsIn(written))) {
    throw new TidemarkError(`${path} is out of date. Run: tidemark schema types`)
  }
}

function checkTypes(project: string): void {
  const typescript = installedPackage('typescript', project)
  if (!typescript) {
    throw new UsageError('The type check needs TypeScript in the project. Run: npm install --save-dev typescript')
  }
  const args = [join(typescript, 'bin/tsc'), '--project', 'tsconfig.json', '--noEmit']
  const { status } = spawnSync(process.execPath, args, { stdio: ['ignore', process.stderr, process.stderr] })
  if (status !== 0) throw new TidemarkError('The type check failed, so nothing was built.')
}
