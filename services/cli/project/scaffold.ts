/** Writes a new project: the template's files, and a tarball of the running copy of Tidemark to depend on. */
import { execSync } from 'node:child_process'
import { cpSync, existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { basename, dirname, join } from 'node:path'

interface Manifest {
  readonly version: string
  readonly files: readonly string[]
  readonly engines: object
  readonly scripts: object
  readonly devDependencies: Readonly<Record<string, string>>
}

const MANIFEST = createRequire(import.meta.url).resolve('tidemark/package.json')
const PACKAGE = dirname(MANIFEST)
const TOOLS = ['@types/node', 'typescript', 'vitest']

const writeJson = (path: string, value: object): void => writeFileSync(path, `${JSON.stringify(value, null, 2)}\n`)

/** A name that fits both a package and an image. */
export function projectName(folder: string): string {
  const words = basename(folder)
    .toLowerCase()
    .match(/[a-z\d]+/g)
  const name = words?.join('-') ?? 'project'
  // A package of this name would import itself.
  return name === 'tidemark' ? 'tidemark-project' : name
}

/** `scratch` is an empty folder to work in. Returns the folder in it that holds the project. */
export function scaffold(name: string, scratch: string): string {
  const own: Manifest = JSON.parse(readFileSync(MANIFEST, 'utf8'))
  const project = join(scratch, 'project')
  cpSync(join(PACKAGE, 'services/cli/template'), project, { recursive: true })
  // Under their own names these would act on the package that carries them.
  for (const file of ['gitignore', 'dockerignore']) renameSync(join(project, `_${file}`), join(project, `.${file}`))
  for (const path of ['README.md', 'values.yaml'].map((file) => join(project, file))) {
    writeFileSync(path, readFileSync(path, 'utf8').replaceAll('PROJECT_NAME', name))
  }

  const tarball = `tidemark-${own.version}.tgz`
  mkdirSync(join(project, 'vendor'))
  pack(own, join(scratch, 'package'))
  renameSync(join(scratch, 'package', tarball), join(project, 'vendor', tarball))
  writeJson(join(project, 'package.json'), {
    name,
    private: true,
    type: 'module',
    engines: own.engines,
    scripts: { test: 'vitest run --dir tests', build: 'tidemark build' },
    dependencies: { tidemark: `file:vendor/${tarball}` },
    devDependencies: Object.fromEntries(TOOLS.map((tool) => [tool, own.devDependencies[tool]])),
  })
  return project
}

/** From a copy with no scripts: npm would run `prepare`, whose sources an installed package does not have. */
function pack({ scripts: _, ...manifest }: Manifest, folder: string): void {
  for (const path of [...manifest.files, 'LICENSE', 'README.md']) {
    if (existsSync(join(PACKAGE, path))) cpSync(join(PACKAGE, path), join(folder, path), { recursive: true })
  }
  writeJson(join(folder, 'package.json'), manifest)
  execSync('npm pack --loglevel=error --pack-destination=.', { cwd: folder, stdio: 'pipe' })
}
