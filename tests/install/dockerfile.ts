// Stands in for a container engine: it lints a Dockerfile and follows it, with an empty folder for each stage's root.
import { cpSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs'
import { basename, join, resolve } from 'node:path'
import picomatch from 'picomatch'
import type { Image } from '../helm/kubelet.js'
import { shell, withNode } from './support.js'

/** Our .dockerignore files name only what is at the top. The last line that matches decides. */
function contextOf(folder: string): string[] {
  const rules = readFileSync(join(folder, '.dockerignore'), 'utf8').split('\n').filter(Boolean)
  return readdirSync(folder).filter((name) => {
    const rule = rules.findLast((each) => picomatch.isMatch(name, each.replace(/^!/, ''), { dot: true }))
    return rule === undefined || rule.startsWith('!')
  })
}

export type BuiltImage = Image & { readonly user: string; readonly root: string }

export async function buildImage(context: string, folder: string): Promise<BuiltImage> {
  await shell('hadolint Dockerfile', context)
  const lines = readFileSync(join(context, 'Dockerfile'), 'utf8').replaceAll('\\\n', ' ').split('\n')
  const sent = contextOf(context)
  let stage = { root: '', workdir: '', user: 'root', entrypoint: [], env: {} as Record<string, string> }
  const inStage = (path: string) => (path.startsWith('/') ? join(stage.root, path) : resolve(stage.workdir, path))

  for (const line of lines.filter((each) => /^\w/.test(each))) {
    const [instruction, ...words] = line.split(/ +/)
    const rest = words.join(' ')
    if (instruction === 'FROM') {
      const root = join(folder, words[2] ?? 'image')
      const env = (await withNode(words[0].replace(/^node:(\d+)-slim$/, 'node$1'))) as Record<string, string>
      stage = { root, workdir: root, user: 'root', entrypoint: [], env }
    } else if (instruction === 'WORKDIR') {
      stage.workdir = inStage(rest)
      mkdirSync(stage.workdir, { recursive: true })
    } else if (instruction === 'COPY') {
      const from = /^--from=(.+)/.exec(words[0])?.[1]
      const target = inStage(words.pop()!)
      if (from) cpSync(join(folder, from, words[1]), target, { recursive: true, verbatimSymlinks: true })
      for (const name of from ? [] : words[0] === '.' ? sent : words) {
        if (!sent.includes(name)) throw new Error(`${name} is not in the build's context`)
        const isWhole = words[0] !== '.' && statSync(join(context, name)).isDirectory()
        cpSync(join(context, name), isWhole ? target : join(target, basename(name)), { recursive: true })
      }
    } else if (instruction === 'RUN') {
      await shell(rest, stage.workdir, stage.env)
    } else if (instruction === 'ENV') {
      for (const [name, value] of words.map((pair) => pair.split('='))) {
        stage.env[name] = value.replace(/^\//, `${stage.root}/`).replace('$PATH', stage.env.PATH)
      }
    } else if (instruction === 'USER') {
      stage.user = rest
    } else if (instruction === 'ENTRYPOINT') {
      stage.entrypoint = JSON.parse(rest)
    } else if (!['EXPOSE', 'CMD'].includes(instruction)) {
      throw new Error(`Cannot follow: ${line}`)
    }
  }
  for (const earlier of readdirSync(folder).filter((name) => name !== 'image')) {
    rmSync(join(folder, earlier), { recursive: true })
  }
  return stage
}
