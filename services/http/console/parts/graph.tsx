import { Graph as Layout, layout } from '@dagrejs/dagre'
import type { ComponentChildren, VNode } from 'preact'
import { useMemo } from 'preact/hooks'
import type { Tone } from './basics.js'

export interface GraphNode {
  readonly id: string
  readonly inputs: readonly string[]
  readonly kind: string
  readonly title: string
  readonly detail: string
  readonly footer: ComponentChildren
  readonly tone?: Tone | 'accent'
  /** Of the edges that lead to it. */
  readonly dashed?: boolean
}

interface Point {
  readonly x: number
  readonly y: number
}

const NODE = { width: 220, height: 88 }

function arrange(nodes: readonly GraphNode[]): Layout {
  const graph = new Layout().setGraph({ rankdir: 'LR', nodesep: 16, ranksep: 56, marginx: 2, marginy: 2 })
  // By index: a user's name for a step is not safe as the key of an object.
  const indexOf = (id: string): string => String(nodes.findIndex((node) => node.id === id))
  for (const node of nodes) graph.setNode(indexOf(node.id), { ...NODE })
  for (const node of nodes) for (const input of node.inputs) graph.setEdge(indexOf(input), indexOf(node.id), {})
  layout(graph)
  return graph
}

/** Level at each point, so that it leaves and meets a node square on. */
function curveThrough(points: readonly Point[]): string {
  const bends = points.slice(1).map(({ x, y }, index) => {
    const middle = (points[index].x + x) / 2
    return `C${middle},${points[index].y} ${middle},${y} ${x},${y}`
  })
  return `M${points[0].x},${points[0].y}${bends.join('')}`
}

function edgePath(graph: Layout, edge: { v: string; w: string }): string {
  const [from, to] = [graph.node(edge.v), graph.node(edge.w)]
  // An edge that skips a column runs level through the gap that the layout left for it there.
  const gaps = (graph.edge(edge).points as Point[]).slice(1, -1).filter((_, index) => index % 2 === 1)
  const side = ({ x, y }: Point, direction: number): Point => ({ x: x + (direction * NODE.width) / 2, y })
  return curveThrough([side(from, 1), ...gaps.flatMap((gap) => [side(gap, -1), side(gap, 1)]), side(to, -1)])
}

/** Steps as boxes, from left to right. */
export function Graph({ nodes }: { nodes: readonly GraphNode[] }): VNode {
  const graph = useMemo(() => arrange(nodes), [JSON.stringify(nodes.map(({ id, inputs }) => [id, inputs]))])
  const { width, height } = graph.graph()
  return (
    <div class="scroll canvas">
      <div class="graph" style={{ width: `${width}px`, height: `${height}px` }}>
        <svg width={width} height={height} aria-hidden="true">
          <marker id="arrow" markerWidth="6" markerHeight="6" refX="5.5" refY="3" orient="auto">
            <path d="M0 0l6 3-6 3z" />
          </marker>
          {graph.edges().map((edge) => (
            <path
              key={`${edge.v} ${edge.w}`}
              class={nodes[Number(edge.w)].dashed ? 'edge dashed' : 'edge'}
              d={edgePath(graph, edge)}
              marker-end="url(#arrow)"
            />
          ))}
        </svg>
        {nodes.map((node, index) => {
          const { x, y } = graph.node(String(index))
          const box = { left: `${x}px`, top: `${y}px`, width: `${NODE.width}px`, height: `${NODE.height}px` }
          return (
            <div
              key={node.id}
              class={`node ${node.tone ?? 'neutral'}`}
              style={box}
              title={`${node.title}\n${node.detail}`}
            >
              <div>
                <strong>{node.title}</strong>
                <span class="kind">{node.kind}</span>
              </div>
              <span class="muted">{node.detail}</span>
              <footer>{node.footer}</footer>
            </div>
          )
        })}
      </div>
    </div>
  )
}
