import { expect, it } from 'vitest'
import { Outbox, TransactionalProducer } from '../../services/kafka/index.js'
import { retryDeadLetters } from '../../services/stream/side-outputs/dead-letters.js'
import { until } from '../stream/support.js'
import { describeKafka } from '../support/kafka.js'
import { useKafka } from '../support/kafka-layer.js'
import { deployed, type Edit, sale, setUpSales, tidemark } from './support.js'

describeKafka('dead letters and late records', () => {
  const kafka = useKafka()

  it('retries each dead letter once, in its old order and judged for lateness, and verify agrees', async () => {
    const edit: Edit = { parts: ['sums', 'copies'] }
    const job = await setUpSales(kafka, 1, edit.parts)
    const list = async (what: string) =>
      JSON.parse((await tidemark(what, 'list', ...job.flagsOf(edit), '--json')).stdout)
    const strict = await job.run({ ...edit, strict: true })
    await job.send('sales', 0, sale(1, -1), sale(2, 10), sale(11, -2), sale(11, 20), '\u001b[2Jnot JSON')
    await until(() => job.rows('copies')).toHaveLength(2)
    await until(() => strict.total('bad')).toBe(3)
    await strict.finish()
    const { count, records } = await list('dead-letters')
    expect([count, records.map(({ offset }: any) => offset)]).toEqual([3, [4, 2, 0]])
    expect(records[1]).toMatchObject({
      source: 'sales',
      reason: expect.stringContaining('a refund'),
      value: JSON.stringify(sale(11, -2)),
    })
    // The mended topology would take the refunds, which the job has not.
    expect(await job.audit(edit)).toEqual({ sums: '1 agree', copies: '2 agree' })

    // A retry that was killed has left its transaction open.
    const letters = await kafka.read(await kafka.admin.outputTopic(`${job.appId}-dead-letters`))
    const outbox = new Outbox()
    outbox.partition(await kafka.admin.outputTopic(`${job.appId}-retries`), 0).add(letters[1] as never)
    const onStep = (step: string) => {
      if (step === 'endTransaction') throw new Error('killed')
    }
    const killed = new TransactionalProducer(kafka.cluster, { transactionalId: `${job.appId}-task-retry`, onStep })
    await killed.fence()
    await expect(killed.commit(outbox)).rejects.toThrow('killed')
    killed.close()

    const one = await tidemark('dead-letters', 'retry', ...job.which, '--offset', '2')
    expect(one).toMatchObject({ status: 0, stdout: expect.stringContaining('Handed 1 record back') })
    const retry = async () => retryDeadLetters(await deployed(kafka, job.appId), {})
    expect([await retry(), await retry()]).toMatchObject([{ count: 2 }, { count: 0 }])

    const mended = await job.run(edit)
    await until(() => mended.total('read')).toBe(3)
    expect(await mended.finish()).toMatchObject({ read: 3, late: 1, bad: 1 })
    await job.run(edit)
    await job.send('sales', 0, sale(20))
    await until(() => job.rows('sums')).toMatchObject([{ cents: 10 }, { cents: 18, first: -2 }])
    expect((await job.rows('copies')).map(({ cents }) => cents)).toEqual([10, 20, -2, -1, 1])
    await until(() => job.audit(edit)).toEqual({ sums: '2 agree', copies: '5 agree' })

    expect(await list('late')).toMatchObject({
      count: 1,
      records: [{ offset: 0, reason: expect.stringContaining('a grace of 2s') }],
    })
    const { stdout } = await tidemark('dead-letters', 'list', ...job.which)
    expect(stdout).toMatch(
      /^sales, partition 0, offset 4, kept at .*\n {2}why .*\n {2}value .*\n\nJob ".*" has 1 dead letter\.\n$/,
    )
    expect(stdout).not.toContain('\u001b')
  })
})
