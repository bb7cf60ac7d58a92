// Runs a TypeScript script of this repository on Node 20: node dev/run-script.mjs SCRIPT [ARGUMENTS]
import { findModule } from '../dist/services/loader.js'

const [script] = process.argv.splice(2, 1)
try {
  await import((await findModule(script, 'script')).url)
} catch (error) {
  console.error(/^(Tidemark|Usage)Error$/.test(error.name) ? error.message : error)
  process.exit(1)
}
