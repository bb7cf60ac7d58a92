export { type TestDriver, type TestOptions, testDriver } from './testing/driver.js'
export type { SendOptions, TestInput, TestOutput } from './testing/inputs-outputs.js'
export type { BadRecord, FailedResult, LateRecord, OutputMessage } from './testing/topics.js'
