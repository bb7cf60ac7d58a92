// V8 takes every function and variable at the top of a module for one that may be assigned again, unless it is a `const`, and esbuild
// writes no `const` there. Compiled code then loads and checks each at every use. Within a function V8 sees which never change, and
// builds those into the code. So each chunk's body is put in a function, which is given the chunk's imports.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { init, parse } from 'es-module-lexer'

/** esbuild's helper for a module that runs on demand. Its exports are assigned later, so they must stay live bindings. */
const RUNS_ON_DEMAND = '__esm('

const localNamesOf = (statement) => [...statement.matchAll(/([\w$]+)\s*[,}]/g)].map(([, name]) => name)

function inFunction(text, isSettled) {
  const [allImports, exports] = parse(text)
  const imports = allImports.filter(({ d }) => d === -1)
  // esbuild gives all of a chunk's exports in its last statement.
  const end = exports.length === 0 ? text.length : text.lastIndexOf('export {', exports[0].s)
  const body = [...imports, { ss: end }].map(({ ss }, at) => text.slice(imports[at - 1]?.se ?? 0, ss)).join('')
  const given = imports.filter(({ n }) => isSettled(n)).flatMap(({ ss, s }) => localNamesOf(text.slice(ss, s)))
  return [
    ...imports.map(({ ss, se }) => `${text.slice(ss, se)};`),
    `const [${exports.map(({ n }) => `$$${n}`)}] = (function (${given}) {${body}`,
    `return [${exports.map(({ ln }) => ln)}];\n})(${given});`,
    `export { ${exports.map(({ n }) => `$$${n} as ${n}`)} };\n`,
  ].join('\n')
}

/** Rewrites the chunks, which lie directly in the folder. None may `await` at its top. */
export async function makeConstantsConstant(folder) {
  await init
  const chunks = readdirSync(folder)
    .filter((name) => name.endsWith('.js'))
    .map((name) => [`./${name}`, readFileSync(join(folder, name), 'utf8')])
  const settled = new Map(chunks.filter(([, text]) => !text.includes(RUNS_ON_DEMAND)))
  for (const [name, text] of settled)
    writeFileSync(
      join(folder, name),
      inFunction(text, (from) => settled.has(from)),
    )
}
