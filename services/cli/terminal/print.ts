/** Text for a terminal. */
import { stripVTControlCharacters } from 'node:util'

export function table(header: readonly string[], rows: readonly (readonly string[])[]): string {
  const all = [header, ...rows]
  const widths = header.map((_, column) => all.reduce((most, row) => Math.max(most, row[column].length), 0))
  return all
    .map((row) =>
      row
        .map((cell, column) => cell.padEnd(widths[column]))
        .join('  ')
        .trimEnd(),
    )
    .join('\n')
}

/** A record or a program's output must not drive the reader's terminal. */
export function plain(text: string): string {
  return stripVTControlCharacters(text).replace(/[^\P{Cc}\n\t]/gu, '')
}

export function print(flags: { readonly json?: boolean }, json: unknown, text: string): void {
  console.log(flags.json ? JSON.stringify(json, null, 2) : plain(text))
}

/** Not `toLocaleString`, whose first call takes longer than a small replay. */
export function grouped(count: number): string {
  return String(Math.round(count)).replace(/\B(?=(\d{3})+$)/g, ',')
}

export function counted(count: number, noun: string): string {
  return `${grouped(count)} ${noun}${count === 1 ? '' : 's'}`
}

export function sizeText(bytes: number): string {
  return bytes < 1e6 ? `${grouped(Math.ceil(bytes / 1000))} kB` : `${grouped(bytes / 1e6)} MB`
}
