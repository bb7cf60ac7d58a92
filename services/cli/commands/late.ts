import type { Command } from 'commander'
import { defineList } from '../shared/side-output-command.js'

const EXAMPLE = 'tidemark late list candles --brokers localhost:9092'

export function define(command: Command): void {
  command.addHelpText('after', `\nExample:\n  ${EXAMPLE}`)
  defineList(command.command('list').description('show late records, and the grace that each needed'), 'late', EXAMPLE)
}
