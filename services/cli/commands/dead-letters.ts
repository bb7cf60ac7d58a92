import type { Command } from 'commander'
import { withJob } from '../shared/job-command.js'
import { addFilterFlags, defineList, type FilterFlags, filterOf } from '../shared/side-output-command.js'
import { counted } from '../terminal/print.js'

const LIST = 'tidemark dead-letters list candles --brokers localhost:9092'
const RETRY = 'tidemark dead-letters retry candles --brokers localhost:9092 --source trades --partition 0 --offset 5'

export function define(command: Command): void {
  command.addHelpText('after', `\nExamples:\n  ${LIST}\n  ${RETRY}`)
  defineList(command.command('list').description('show the bad records that have not been retried'), 'bad', LIST)
  addFilterFlags(command.command('retry').description('hand bad records back to this job, each once'))
    .addHelpText('after', `\nExample:\n  ${RETRY}`)
    .action(retry)
}

function retry(topology: string | undefined, flags: FilterFlags): Promise<void> {
  return withJob(topology, flags, async (job) => {
    const { retryDeadLetters } = await import('../../stream/side-outputs/dead-letters.js')
    const { count, left } = await retryDeadLetters(job, filterOf(flags, job.record.sources))
    console.log(
      count === 0
        ? `Job "${job.appId}" has no such dead letter left to retry.`
        : `Handed ${counted(count, 'record')} back to job "${job.appId}". ` +
            'Any that is bad again becomes a new dead letter, and any that is late by now is kept as late.',
    )
    if (left > 0)
      console.log(
        `${counted(left, 'dead letter')} cannot be retried, being cut short or a step's result. Send the records again, mended.`,
      )
  })
}
