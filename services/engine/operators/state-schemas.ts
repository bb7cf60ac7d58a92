import type { AnySchema, Row } from '../records/schema.js'
import type { Note } from '../state/store.js'
import type { OperatorContext } from './operator.js'

/** The schemas that a step's state has had in this task. Each value names its own by number, and is converted when it is read. */
export class StateSchemas {
  readonly current: number
  private readonly note: Note<string[]>
  private readonly texts: string[]
  private isStored: boolean
  private readonly converters: ((value: Row) => Row)[] = []

  constructor(
    private readonly schema: AnySchema,
    private readonly context: OperatorContext,
  ) {
    const text = JSON.stringify(schema.avro)
    this.note = context.state.note('schemas', [text])
    const stored = this.note.get() ?? []
    this.isStored = stored.includes(text)
    this.texts = this.isStored ? stored : [...stored, text]
    this.current = this.texts.indexOf(text)
  }

  /** Whether the task has had any other. A snapshot has only the present one. */
  get hasOthers(): boolean {
    return this.texts.length > 1
  }

  /** The present schema's number, for a value that will be stored. */
  use(): number {
    if (!this.isStored) this.note.set(this.texts)
    this.isStored = true
    return this.current
  }

  /** By Avro's rules of resolution. */
  convert(value: Row, from: number): Row {
    this.converters[from] ??= this.context.values.evolver(this.schema, { avro: JSON.parse(this.texts[from]) })
    return this.converters[from](value)
  }
}
