/** Medians, Markdown tables and the chart. */

/** The median of each figure by itself. */
export async function medianOf<T extends object>(runs: number, what: string, run: () => Promise<T>): Promise<T> {
  const all: Record<string, number>[] = []
  while (all.length < runs) {
    all.push((await run()) as Record<string, number>)
    const figures = Object.entries(all.at(-1)!).map(([name, value]) => `${name} ${Number(value.toPrecision(3))}`)
    console.error(`${what}, run ${all.length} of ${runs}: ${figures.join(', ')}`)
  }
  const middle = (name: string): number =>
    all.map((figures) => figures[name]).sort((a, b) => a - b)[Math.floor(runs / 2)]
  return Object.fromEntries(Object.keys(all[0]).map((name) => [name, middle(name)])) as T
}

export const rate = (perSecond: number): string => `${Math.round(perSecond / 1000).toLocaleString('en-US')}k/s`
export const seconds = (value: number): string => `${value.toFixed(value < 10 ? 2 : 1)} s`
export const megabytes = (value: number): string => `${Math.round(value).toLocaleString('en-US')} MB`

export function printTable(title: string, header: readonly string[], rows: readonly (readonly string[])[]): void {
  if (rows.length === 0) return
  const lines = [header, header.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`)
  console.log(`\n### ${title}\n\n${lines.join('\n')}`)
}

export interface BarGroup {
  readonly title: string
  readonly bars: readonly { readonly label: string; readonly rate: number }[]
}

/** Each group has a scale of its own, on which its fastest engine fills the width. */
export function chartOf(groups: readonly BarGroup[]): string {
  const parts: string[] = []
  let y = 8
  for (const { title, bars } of groups) {
    parts.push(`<text x="12" y="${y + 18}" font-weight="600">${title}</text>`)
    y += 28
    for (const bar of bars) {
      const width = Math.round((bar.rate / Math.max(...bars.map((each) => each.rate))) * 420)
      const colour = bar.label === 'tidemark' ? '#0b7285' : '#adb5bd'
      parts.push(
        `<text x="130" y="${y + 13}" text-anchor="end">${bar.label}</text>`,
        `<rect x="138" y="${y}" width="${width}" height="17" rx="2" fill="${colour}"/>`,
        `<text x="${144 + width}" y="${y + 13}">${rate(bar.rate)}</text>`,
      )
      y += 22
    }
  }
  const frame = `width="640" height="${y + 10}"`
  return `<svg xmlns="http://www.w3.org/2000/svg" ${frame} font-family="sans-serif" font-size="13" fill="#212529">
<title>Input records a second, live and exactly once</title>
<rect ${frame} rx="6" fill="#fff"/>
${parts.join('\n')}
</svg>\n`
}
