/**
 * The time of a record in a table that has none of its own: the greatest Kafka timestamp so far in its partition. So the later
 * offset wins, as it does when Kafka compacts. Loaded rows rank before others of their time, and so take the half between two.
 */
export function tableTime(previous: number, timestamp: number, isLoaded: boolean): number {
  return isLoaded ? Math.floor(Math.max(previous, timestamp)) + 0.5 : Math.max(Math.ceil(previous), timestamp)
}
