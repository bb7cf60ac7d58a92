#!/usr/bin/env node
/**
 * The `tidemark` command. It loads only the module of the command that is asked for, and turns errors into messages and
 * exit statuses.
 */

import { createRequire } from 'node:module'
import { Command, CommanderError } from 'commander'
import { CancelledError, TidemarkError, UsageError } from '../engine/diagnostics/errors.js'
import { placeInUserCode } from '../engine/diagnostics/user-stack.js'

/** A command's module adds its arguments, options, example and action to the command that it is given. */
interface CommandModule {
  define(command: Command): void
}

// Only the command that was asked for is imported: loading every package takes longer than a small replay.
const COMMANDS: Record<string, { readonly summary: string; load(): Promise<CommandModule> }> = {
  init: { summary: 'make a new project', load: () => import('./commands/init.js') },
  build: { summary: 'type-check a project, and bundle it to deploy', load: () => import('./commands/build.js') },
  replay: { summary: 'run a topology over files', load: () => import('./commands/replay.js') },
  run: {
    summary: 'run a topology live on Kafka, exactly once',
    load: () => import('./commands/run.js'),
  },
  load: { summary: 'load files into a topic', load: () => import('./commands/load.js') },
  dump: { summary: "write a topic's committed records to a file", load: () => import('./commands/dump.js') },
  plan: {
    summary: "show a topology's steps, or check it against the deployed job",
    load: () => import('./commands/plan.js'),
  },
  verify: { summary: "check a live job's results against a replay", load: () => import('./commands/verify.js') },
  status: { summary: "show a job's workers, lag and watermarks", load: () => import('./commands/status.js') },
  snapshot: {
    summary: "save a live job's state, or describe a snapshot",
    load: () => import('./commands/snapshot.js'),
  },
  rescale: { summary: 'give a stopped job another number of tasks', load: () => import('./commands/rescale.js') },
  rebuild: {
    summary: "compute the state of a stopped job's edited steps",
    load: () => import('./commands/rebuild.js'),
  },
  reset: { summary: 'start a stopped job over, or delete it', load: () => import('./commands/reset.js') },
  skip: { summary: 'move a stopped job past input that cannot be read', load: () => import('./commands/skip.js') },
  'dead-letters': { summary: "list and retry a job's bad records", load: () => import('./commands/dead-letters.js') },
  late: { summary: "list a job's late records", load: () => import('./commands/late.js') },
  schema: {
    summary: 'generate types from schemas, and draft or pull a schema',
    load: () => import('./commands/schema.js'),
  },
  workflow: { summary: 'run workflows, and read their history', load: () => import('./commands/workflow.js') },
  scheduler: { summary: 'run workflows on their schedules', load: () => import('./commands/scheduler.js') },
}

function exitStatusOf(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2
  console.error(error instanceof TidemarkError ? `tidemark: ${error.message}` : error)
  const place = error instanceof TidemarkError ? undefined : placeInUserCode(error)
  if (place) console.error(`It was thrown at ${place}.`)
  if (error instanceof UsageError) return 2
  return error instanceof CancelledError ? 130 : 1
}

const program = new Command('tidemark')
  .description('One typed topology: live on Kafka exactly once, and replayed over files, with one answer.')
  .showHelpAfterError('Add --help for the options and an example.')
  .addHelpText('after', '\nExample:\n  tidemark init shop')
  .version(createRequire(import.meta.url)('tidemark/package.json').version)
  .exitOverride()

try {
  const asked = process.argv[2] === 'help' ? process.argv[3] : process.argv[2]
  for (const [name, { summary, load }] of Object.entries(COMMANDS)) {
    const command = program.command(name).description(summary)
    if (name === asked) (await load()).define(command)
  }
  await program.parseAsync()
} catch (error) {
  process.exitCode = exitStatusOf(error)
}
