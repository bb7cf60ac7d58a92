/**
 * How far a partition has come in event time. One record from a host with a fast clock must not make all later ones late, and
 * its Kafka timestamp is as wrong as its time, so a jump is held until it is confirmed.
 */

export const JUMP_MS = 60_000
export const AGREEING_RECORDS = 10

export class PartitionTime {
  constructor(
    public time = -Infinity,
    /** Times that are over a minute ahead, and that no later record has contradicted. In ascending order. */
    public jumps: readonly number[] = [],
  ) {}

  /** Before a record is judged. A partition's first has nothing to jump from, so the second is enough to confirm it. */
  meet(time: number): void {
    if (this.jumps.length === 1 && this.time === -Infinity && this.jumps[0] <= time + JUMP_MS)
      this.confirm(this.jumps[0])
  }

  note(time: number): void {
    if (this.jumps.length === 0 && time <= this.time + JUMP_MS) this.reach(time)
    else this.noteJump(time)
  }

  /** Apart, as a function with a closure in it allocates at each call. */
  private noteJump(time: number): void {
    const jumps = [...this.jumps.filter((jump) => jump <= time + JUMP_MS), time].sort((a, b) => a - b)
    this.jumps = jumps
    this.confirm(jumps.length > AGREEING_RECORDS ? jumps[0] : -Infinity)
  }

  /** Counts the jumps up to a time, and then those that are no longer jumps. */
  confirm(upTo: number): void {
    let count = 0
    for (; this.jumps[count] <= Math.max(upTo, this.time + JUMP_MS); count++) this.reach(this.jumps[count])
    if (count > 0) this.jumps = this.jumps.slice(count)
  }

  reach(time: number): void {
    if (time > this.time) this.time = Math.floor(time)
  }
}
