import { topology } from 'tidemark'
import { type TestOptions, testDriver } from 'tidemark/testing'

/** Drives a topology whose sink is named "out". */
export async function drive(define: (t: any) => void, options?: TestOptions) {
  const job = await testDriver(topology('test', define), options)
  return { job, out: job.output<any>('out') }
}

export const timed = { time: 'ts', grace: 0, closeAfterQuiet: false } as const
