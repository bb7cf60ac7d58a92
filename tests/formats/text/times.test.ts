import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { ByteWriter } from '../../../services/engine/bytes/writer.js'
import { zoneNamed } from '../../../services/engine/time/zone.js'
import {
  parseBigTimestamp,
  parseDate,
  parseTimeOfDay,
  parseTimestamp,
} from '../../../services/formats/text/parse-time.js'
import { formatTimeOfDay, formatTimestamp, writeTimestamp } from '../../../services/formats/text/print.js'
import { scanTimestamp } from '../../../services/formats/text/scan.js'

const runs = { seed: 5, numRuns: 3000 }
const HOUR = 3_600_000
const instants = fc.oneof(fc.integer({ min: -8e15, max: 8e15 }), fc.integer({ min: -7e13, max: 26e13 }))
const scanned = (text) => scanTimestamp(Buffer.from(`9${text}9`), 1, text.length + 1)

describe('times from text', () => {
  test('ISO 8601 is what Date.parse gives', () => {
    const offsets = fc.constantFrom('Z', '+00:00', '+05:30', '-11:00')
    fc.assert(
      fc.property(instants, offsets, fc.constantFrom('T', ' '), (instant, offset, between) => {
        const iso = new Date(instant).toISOString().replace('Z', offset)
        const text = iso.replace('T', between)
        expect(parseTimestamp(text)).toBe(Date.parse(iso))
        if (/^\d/.test(text)) expect(scanned(text)).toBe(Date.parse(iso))
      }),
      runs,
    )
  })

  test('the scanner takes no damaged time that the parser reads otherwise', () => {
    const whole = fc.constantFrom('2024-02-29T23:59:59.12+01:00', '1969-12-31 10:20:30Z', '2023-11-30 00:00:00-05')
    fc.assert(
      fc.property(whole, fc.nat(28), fc.constantFrom(...'0123469:-.Z x/', ''), (good, at, put) => {
        const text = good.slice(0, at) + put + good.slice(at + 1)
        if (!Number.isNaN(scanned(text))) expect(scanned(text)).toBe(parseTimestamp(text))
      }),
      runs,
    )
  })

  test.each([
    '2024-03-14 13:30',
    '2024-03-14T19:00:00+0530',
    '2024-03-14 13:30:00.000000 UTC',
    '2024-03-14T14:30:00+01:00[Europe/Paris]',
    '20240314T133000Z',
    '2024/3/14 1:30 PM',
    '14.03.2024 13:30:00',
    '3/14/2024, 1:30:00\u202fpm',
    'Thu, 14 Mar 2024 13:30:00 GMT',
    'March 14, 2024 13:30',
    '14/Mar/2024:08:30:00 -0500',
    '1710423000000',
    ' 1710423000000.0',
  ])('%s', (text) => expect(parseTimestamp(text)).toBe(Date.UTC(2024, 2, 14, 13, 30)))

  test.each([
    ['03/04/2024', /ambiguous.*dateOrder/],
    ['2023-02-29', /not a date in the calendar/],
    ['2024-03-04 24:00:01', /not a time/],
    ['2024-03-04 13:30 PM', /not a time/],
    ['2024-03-04 13:30 CST', /abbreviation/],
    ['2024-03-04T13:30:00.0001Z', /finer.*truncateTimes/],
    ['1.71E+12', /not a time/],
    ['45355.5625', /not a time/],
    ['', /not a time/],
  ])('%j is refused', (text, reason) => expect(() => parseTimestamp(text)).toThrow(reason))

  test('options settle what is ambiguous', () => {
    expect(parseDate('03/04/2024', { dateOrder: 'day-first' })).toBe(parseDate('2024-04-03'))
    expect(parseDate('03/04/2024', { dateOrder: 'month-first' })).toBe(parseDate('20240304'))
    expect(() => parseDate('45355')).toThrow(/not a date/)
    expect(parseTimestamp('1970-01-01T00:00:00.0019Z', 'millis', { truncateTimes: true })).toBe(1)
    const zone = 'America/New_York'
    expect(parseTimestamp('2024-07-01 12:00', 'millis', { zone })).toBe(Date.UTC(2024, 6, 1, 16))
    expect(() => parseTimestamp('2024-11-03 01:30', 'millis', { zone })).toThrow(/clockChange/)
    expect(parseTimestamp('2024-11-03 01:30', 'millis', { zone, clockChange: 'later' })).toBe(
      Date.UTC(2024, 10, 3, 6, 30),
    )
  })
})

describe('times as text', () => {
  test('milliseconds are written as toISOString writes them', () => {
    fc.assert(
      fc.property(instants, (instant) => {
        const out = new ByteWriter(1)
        writeTimestamp(out, instant)
        expect(out.take().toString()).toBe(new Date(instant).toISOString())
        expect(formatTimestamp(instant)).toBe(new Date(instant).toISOString())
      }),
      runs,
    )
  })

  test('finer units keep every digit', () => {
    expect(formatTimestamp(-1, 'micros')).toBe('1969-12-31T23:59:59.999999Z')
    expect(formatTimestamp(1710423000123456789n, 'nanos', true)).toBe('2024-03-14T13:30:00.123456789')
    expect(parseBigTimestamp('2024-03-14T13:30:00.123456789', 'nanos')).toBe(1710423000123456789n)
    expect(formatTimeOfDay(parseTimeOfDay('1:02:03.5 pm', 'micros'), 'micros')).toBe('13:02:03.500000')
    expect(() => writeTimestamp(new ByteWriter(), 1.5)).toThrow(/whole number/)
  })
})

describe('zones', () => {
  test('wall times are those that Intl shows, and lead back to their instant', () => {
    for (const timeZone of ['America/New_York', 'Australia/Lord_Howe', 'Pacific/Apia', 'Africa/Monrovia', 'UTC']) {
      const clock = new Intl.DateTimeFormat('sv-SE', { timeZone, dateStyle: 'short', timeStyle: 'medium' })
      const zone = zoneNamed(timeZone)
      fc.assert(
        fc.property(fc.integer({ min: -2e9, max: 4e9 }), (seconds) => {
          const wall = zone.wallTimeAt(seconds * 1000)
          expect(wall).toBe(Date.parse(`${clock.format(seconds * 1000)}Z`))
          expect(zone.readingsOf(wall)).toContain(seconds * 1000)
        }),
        { seed: 5, numRuns: 300 },
      )
    }
  })

  test('gaps and overlaps', () => {
    const zone = zoneNamed('America/New_York')
    const change = Date.UTC(2024, 2, 10, 7)
    expect([zone.offsetAt(change - 1), zone.offsetAt(change)]).toEqual([-5 * HOUR, -4 * HOUR])
    expect(zone.instantOf(Date.UTC(2024, 2, 10, 2, 30))).toBe(change + HOUR / 2)
    expect(zone.instantOf(Date.UTC(2024, 10, 3, 1, 30))).toBe(Date.UTC(2024, 10, 3, 5, 30))
    expect(zoneNamed('America/Sao_Paulo').instantOf(Date.UTC(2018, 10, 4))).toBe(Date.UTC(2018, 10, 4, 3))
    expect(() => zoneNamed('Mars/Olympus')).toThrow(/Unknown time zone/)
  })
})
