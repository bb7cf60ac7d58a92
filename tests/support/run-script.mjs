// Runs a TypeScript script of this repository on Node 20: node tests/support/run-script.mjs SCRIPT [ARGUMENTS]
import { findModule, importDefault } from '../../dist/services/loader.js'

const [script] = process.argv.splice(2, 1)
await importDefault(await findModule(script, 'script'))
