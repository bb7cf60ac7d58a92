/**
 * The builder's classes give one another: a stream's method gives a table, and a table's gives a stream. So that no two of their
 * modules import each other, each class adds itself here, and a module that lies below it names it by its kind. `Graph.handleOf` is
 * the same thing at run time.
 */
// biome-ignore lint/suspicious/noEmptyInterface lint/correctness/noUnusedVariables: stream.ts and table.ts add the members.
export interface Kinds<R> {}
