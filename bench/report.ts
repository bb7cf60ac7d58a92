/** Medians, Markdown tables and the chart. */

export interface Contender<T> {
  readonly name: string
  readonly runs: number
  run(): Promise<T>
}

/** The median of each figure by itself. The contenders take turns, so that a machine that slows down slows them all. */
export async function mediansOf<T extends object>(
  what: string,
  contenders: readonly Contender<T>[],
): Promise<Map<string, T>> {
  const results = contenders.map((): Record<string, number>[] => [])
  for (let round = 1; contenders.some(({ runs }) => runs >= round); round++) {
    for (const [index, { name, runs, run }] of contenders.entries()) {
      if (round > runs) continue
      const figures = (await run()) as Record<string, number>
      results[index].push(figures)
      const shown = Object.entries(figures).map(([figure, value]) => `${figure} ${Number(value.toPrecision(3))}`)
      console.error(`${what}, ${name}, run ${round} of ${runs}: ${shown.join(', ')}`)
    }
  }
  const medians = results.map((all) => {
    const middle = (name: string): number => all.map((figures) => figures[name]).sort((a, b) => a - b)[all.length >> 1]
    return Object.fromEntries(Object.keys(all[0]).map((name) => [name, middle(name)])) as T
  })
  return new Map(contenders.map(({ name }, index) => [name, medians[index]]))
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
