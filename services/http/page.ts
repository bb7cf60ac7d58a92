import { createHash } from 'node:crypto'
import { readFile } from 'node:fs/promises'
import { createRequire } from 'node:module'
import { dirname, join } from 'node:path'

const manifest = createRequire(import.meta.url).resolve('tidemark/package.json')

export const VERSION: string = createRequire(import.meta.url)(manifest).version

const ICON =
  "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 24 24'%3E%3Crect width='24' height='24' rx='6' fill='%230b7a8c'/%3E%3Cpath d='M5 8h14M5 15c2.3-3 4.7-3 7 0s4.7 3 7 0' fill='none' stroke='white' stroke-width='2' stroke-linecap='round'/%3E%3C/svg%3E"

function sourceHash(source: string): string {
  return `'sha256-${createHash('sha256').update(source).digest('base64')}'`
}

/** The console as one document, with a content security policy that lets only its own script and styles run. */
export async function consolePage(): Promise<{ readonly html: string; readonly policy: string }> {
  const [script, styles] = await Promise.all(
    ['main.js', 'main.css'].map((file) => readFile(join(dirname(manifest), 'dist/console', file), 'utf8')),
  )
  return {
    html: `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Tidemark</title>
<link rel="icon" href="${ICON}">
<style>${styles}</style>
<body><noscript>The console needs JavaScript. The same facts are at api/status.</noscript>
<script type="module">${script}</script>`,
    policy: `default-src 'none'; script-src ${sourceHash(script)}; style-src ${sourceHash(styles)}; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'`,
  }
}
