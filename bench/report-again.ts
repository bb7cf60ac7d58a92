/** `make bench-report`: the tables and the chart of a file of results. */
import { existsSync } from 'node:fs'
import { UsageError } from '../services/engine/diagnostics/errors.js'
import { printReport } from './report.js'

const path = process.env.RESULTS ?? ''
if (!existsSync(path)) throw new UsageError('Name a file that make bench wrote: make bench-report RESULTS=FILE')
printReport(path)
