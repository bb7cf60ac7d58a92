import type { VNode } from 'preact'
import { useEffect, useRef } from 'preact/hooks'
import UPlot from 'uplot'
import { instant } from '../../job/figures.js'

export interface Line<Sample> {
  readonly label: string
  value(sample: Sample): number | null
}

interface ChartProps<Sample> {
  readonly samples: readonly Sample[]
  readonly lines: readonly Line<Sample>[]
  format(value: number): string
}

const HEIGHT = 150
// A canvas cannot follow the theme's variables, so these are tones that read on light and on dark.
const COLOURS = ['#1499ae', '#9172e8']
const AXIS = { stroke: '#7b8794', font: '11px system-ui, sans-serif', ticks: { show: false } }

function optionsOf<Sample>({ lines, format }: ChartProps<Sample>, width: number): UPlot.Options {
  const clock = (millis: number): string => instant(millis).slice(-8)
  return {
    width,
    height: HEIGHT,
    ms: 1,
    padding: [8, 24, 0, 0],
    cursor: { y: false, drag: { x: false } },
    scales: { y: { range: (_, __, most) => [0, Math.max(most ?? 0, 1) * 1.1] } },
    axes: [
      { ...AXIS, size: 26, space: 80, grid: { show: false }, values: (_, ticks) => ticks.map(clock) },
      { ...AXIS, size: 52, grid: { stroke: '#7b87942b', width: 1 }, values: (_, ticks) => ticks.map(format) },
    ],
    series: [
      { label: 'Time', value: (_, at) => (at === null ? '' : `${clock(at)} UTC`) },
      ...lines.map(
        ({ label }, index): UPlot.Series => ({
          label,
          stroke: COLOURS[index],
          fill: `${COLOURS[index]}1f`,
          width: 2,
          points: { show: false },
          // With the pointer elsewhere, the latest value.
          value: (plot, pointed, series, at) => {
            const value = at === null ? plot.data[series].at(-1) : pointed
            return typeof value === 'number' ? format(value) : '–'
          },
        }),
      ),
    ],
  }
}

/** Lines over time. Only `samples` may change. */
export function Chart<Sample extends { readonly at: number }>(props: ChartProps<Sample>): VNode {
  const holder = useRef<HTMLDivElement>(null)
  const plot = useRef<UPlot | null>(null)
  useEffect(() => {
    const element = holder.current as HTMLDivElement
    const created = new UPlot(optionsOf(props, element.clientWidth), undefined, element)
    const observer = new ResizeObserver(() => created.setSize({ width: element.clientWidth, height: HEIGHT }))
    observer.observe(element)
    plot.current = created
    return () => {
      observer.disconnect()
      created.destroy()
    }
  }, [])
  useEffect(() => {
    const { samples, lines } = props
    plot.current?.setData([samples.map(({ at }) => at), ...lines.map(({ value }) => samples.map(value))])
  }, [props.samples])
  return <div class="chart" ref={holder} />
}
