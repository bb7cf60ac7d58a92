import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import type { Command } from 'commander'
import { messageOf, TidemarkError, UsageError } from '../../engine/diagnostics/errors.js'
import { schemaToFileText } from '../../formats/avro/schema-text.js'
import { RegistryClient } from '../../formats/registry/client.js'
import type { InferOptions } from '../../formats/schemas/infer-file.js'
import { fileOfReference } from '../../formats/schemas/languages.js'
import { languageNamed } from '../../formats/schemas/load-language.js'
import { readSchemas } from '../../formats/schemas/project-schemas.js'
import { generateTypes, isGenerated, type Longs, longsIn } from '../../formats/schemas/typescript.js'
import { countFlag, flag, switchFlag } from '../flags/flag.js'
import { addRegistryFlags, COMMAND_PATIENCE_MS, type RegistryFlags, registryConfig } from '../flags/registry.js'

interface SaveFlags {
  readonly save?: string
  readonly force?: boolean
}

const example = (...lines: string[]): string => `\nExample:\n${lines.map((line) => `  ${line}`).join('\n')}`

export function define(command: Command): void {
  command.addHelpText('after', example('tidemark schema types'))

  command
    .command('types')
    .description('write index.ts, with a type and a value for each record in the .avsc, .proto and .schema.json files')
    .argument('[folder]', 'the folder of schemas', 'schemas')
    .addOption(
      flag('--longs <type>', 'the type of a long: bigint, unless index.ts was last written with number').choices([
        'bigint',
        'number',
      ]),
    )
    .addOption(switchFlag('--check', 'write nothing, and fail if index.ts is out of date'))
    .addHelpText('after', example('tidemark schema types', 'tidemark schema types src/schemas --longs number'))
    .action(writeTypes)

  const infer = command
    .command('infer')
    .description('draft a schema from every row of a CSV or JSON file')
    .argument('<file>', 'the file, or - for JSON Lines on standard input')
    .addOption(flag('--record <name>', "the record's name, such as market.Trade (default: from the file's name)"))
    .addOption(flag('--format <name>', "the file's format, if its extension does not tell"))
    .addOption(flag('--nulls <texts>', 'CSV cells that mean null besides empty ones, such as NA,NULL'))
    .addHelpText('after', example('tidemark schema infer trades.csv --record Trade --save schemas/trade.avsc'))
    .action(inferFromFile)
  addSaveFlags(infer, '-')

  const pull = command
    .command('pull')
    .description("save a subject's schema from the registry, with all that it refers to")
    .argument('<subject>', 'the subject, usually TOPIC-value')
    .addOption(countFlag('--subject-version <n>', 'the version to save (default: the latest)', 1, 2 ** 31 - 1))
    .addHelpText('after', example('tidemark schema pull trades-value --registry http://localhost:8081'))
    .action(pullSubject)
  addRegistryFlags(addSaveFlags(pull, 'schemas/SUBJECT.avsc, .proto or .schema.json'), { writes: false })
}

function addSaveFlags(command: Command, usual: string): Command {
  return command
    .addOption(flag('--save <file>', `where to save it, or - for standard output (default: ${usual})`))
    .addOption(switchFlag('--force', 'replace a file that holds something else'))
}

async function writeTypes(folder: string, flags: { longs?: Longs; check?: boolean }): Promise<void> {
  const schemas = await readSchemas(folder)
  if (schemas.files.length === 0)
    throw new UsageError(
      `There are no .avsc, .proto or .schema.json files in ${folder}. Draft one with: tidemark schema infer FILE`,
    )
  const path = join(folder, 'index.ts')
  const earlier = existsSync(path) ? readFileSync(path, 'utf8').replaceAll('\r\n', '\n') : ''
  if (earlier !== '' && !isGenerated(earlier))
    throw new UsageError(`${path} was not written by this command. Move it away first.`)
  const source = generateTypes(schemas, flags.longs ?? longsIn(earlier))
  if (source === earlier) return void console.error(`${path} is up to date.`)
  if (flags.check) throw new TidemarkError(`${path} is out of date. Run: tidemark schema types`)
  write(path, source)
}

async function inferFromFile(file: string, flags: SaveFlags & InferOptions): Promise<void> {
  const { inferSchema } = await import('../../formats/schemas/infer-file.js')
  save([[flags.save ?? '-', schemaToFileText(await inferSchema(file, flags))]], flags)
}

async function pullSubject(
  subject: string,
  flags: RegistryFlags & SaveFlags & { subjectVersion?: number },
): Promise<void> {
  const config = registryConfig(flags, COMMAND_PATIENCE_MS)
  if (!config) throw new UsageError('Give the registry to pull from: --registry URL.')
  const found = await new RegistryClient(config).schemaOfSubject(subject, flags.subjectVersion)
  if ('problem' in found) {
    const which = flags.subjectVersion ? `Version ${flags.subjectVersion} of the subject` : 'The subject'
    throw new TidemarkError(`${which} ${subject} ${found.problem}`.replace(/\.?$/, '.'))
  }
  const pathFor = (extension: string): string =>
    flags.save ?? join('schemas', subject.replace(/[^\w.-]/g, '_').replace(/\.proto$/, '') + extension)
  if ('schema' in found) return save([[pathFor('.avsc'), schemaToFileText(found.schema)]], flags)
  const { language, root, files } = found.original
  const { fileText } = await languageNamed(language)
  const path = pathFor(language === 'PROTOBUF' ? '.proto' : '.schema.json')
  const names = path === '-' ? [root] : Object.keys(files)
  save(
    names.map((name) => [name === root ? path : join(dirname(path), fileOfReference(name)), fileText(files[name])]),
    flags,
  )
}

function save(files: readonly (readonly [path: string, text: string])[], { force }: SaveFlags): void {
  if (files[0][0] === '-') return void process.stdout.write(files[0][1])
  const [taken] = files.find(([path, text]) => existsSync(path) && readFileSync(path, 'utf8') !== text) ?? []
  if (taken !== undefined && !force)
    throw new UsageError(`${taken} holds something else. Add --force to replace it, or choose a file with --save.`)
  for (const [path, text] of files) write(path, text)
  console.error('For its types, run: tidemark schema types')
}

function write(path: string, text: string): void {
  try {
    mkdirSync(dirname(path), { recursive: true })
    writeFileSync(path, text)
  } catch (error) {
    throw new TidemarkError(`${path} cannot be written: ${messageOf(error)}`)
  }
  console.error(`Wrote ${path}.`)
}
