import { expect, it } from 'vitest'
import { InstanceFencedError } from '../../services/kafka/index.js'
import { describeKafka, kafkaTool, uniqueName } from '../support/kafka.js'
import { PATIENTLY, startMember, useKafka } from '../support/kafka-layer.js'

describeKafka('group membership', () => {
  const kafka = useKafka()

  async function pair(topics = ['input']) {
    const group = uniqueName()
    const a = startMember(kafka.cluster, group, 'a', { topics })
    await expect.poll(a.owned, PATIENTLY).toEqual([0, 1, 2, 3])
    const b = startMember(kafka.cluster, group, 'b', { topics })
    await expect.poll(() => [a.owned(), b.owned()].join(' '), PATIENTLY).toBe('0,2 1,3')
    return { group, a, b }
  }

  it('shares out partitions, and hands them back when a member leaves', async () => {
    const { a, b } = await pair()
    expect([a.heard(), b.heard()]).toEqual(['a,b', 'a,b'])
    expect(await b.member.confirm()).toMatchObject({ generation: 2, inherited: false })
    await b.member.leave()
    expect(await b.outcome).toBeUndefined()
    // The first heartbeat meets the rebalance, and proves nothing.
    expect((await a.member.confirm()).partitions).toHaveLength(4)
    expect(a.seen.lost).toBe(0)
    await expect(b.member.confirm()).rejects.toThrow('closed')
  })

  it('gives a member that restarts its old share, and rebalances when it asks', async () => {
    const { group, a, b } = await pair()
    b.member.close()
    const again = startMember(kafka.cluster, group, 'b', { userData: () => Buffer.from('b2') })
    expect(await again.member.confirm()).toMatchObject({ generation: 2, inherited: true })
    expect([again.owned(), again.heard()]).toEqual([[1, 3], 'a,b'])
    again.member.rebalance()
    expect(await again.member.confirm()).toMatchObject({ generation: 3, inherited: false })
    await expect.poll(a.heard, PATIENTLY).toBe('a,b2')
  })

  it('stops a member when its twin joins, and its leaving does not evict the twin', async () => {
    const { group, a } = await pair()
    const twin = startMember(kafka.cluster, group, 'a')
    expect(await a.outcome).toBeInstanceOf(InstanceFencedError)
    await expect(a.member.confirm()).rejects.toThrow(InstanceFencedError)
    await a.member.leave()
    expect(await twin.member.confirm()).toMatchObject({ generation: 2 })
  })

  it('tells a member that was cut off that it lost its place, and lets it back in', async () => {
    const group = uniqueName()
    const { proxy, cluster } = await kafka.proxied()
    const cutOff = startMember(cluster, group, 'a', { sessionTimeoutMs: 1000 })
    const { generation } = await cutOff.member.confirm()
    proxy.faultFor = () => 'dropRequest'
    await expect.poll(async () => (await kafka.admin.describeGroup(group)).state, PATIENTLY).toBe('Empty')
    const confirming = cutOff.member.confirm()
    proxy.faultFor = () => 'pass'
    expect((await confirming).generation).toBeGreaterThan(generation)
    expect(cutOff.seen.lost).toBeGreaterThan(0)
  })

  it("stores offsets, and shows its members and lag to Kafka's own tool", async () => {
    const { name: topic } = await kafka.topic(4)
    const { group, a, b } = await pair([topic])
    const offset = { topic, partition: 2, offset: 2 ** 40, metadata: 'progress' }
    expect(await a.member.commitOffsets([offset])).toBe(true)
    expect(await kafka.admin.fetchGroupOffsets(group)).toEqual([offset])
    const lines = await kafkaTool(kafka.brokers, 'consumer.group.ConsumerGroupCommand', [
      '--describe',
      '--group',
      group,
    ])
    expect(lines.join('\n')).toMatch(new RegExp(`${topic} +2 +${2 ** 40} +0 +\\S+ +a-`))
    expect(lines.join('\n')).toMatch(new RegExp(`${topic} +3 +- +0 +- +b-`))
    const { state, members } = await kafka.admin.describeGroup(group)
    expect([state, ...members.map((member) => String(member.subscriptionData)).sort()]).toEqual(['Stable', 'a', 'b'])

    await expect(kafka.admin.commitGroupOffsets(group, [offset])).rejects.toThrow('still has members')
    await expect(kafka.admin.deleteGroup(group)).rejects.toThrow('still has members')
    await Promise.all([a.member.leave(), b.member.leave()])
    await kafka.admin.commitGroupOffsets(group, [{ ...offset, offset: 7 }])
    expect(await kafka.admin.fetchGroupOffsets(group)).toEqual([{ ...offset, offset: 7 }])
    await kafka.admin.deleteGroup(group)
    await kafka.admin.deleteGroup(group)
    expect(await kafka.admin.fetchGroupOffsets(group)).toEqual([])
    expect(await kafka.admin.describeGroup(group)).toEqual({ state: 'Dead', members: [] })
  })
})
