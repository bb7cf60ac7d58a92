import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { xml } from 'tidemark'
import { expect, test } from 'vitest'
import { MILLIS, read, record } from '../formats/files/support.js'

const gpx = (name: string) => join(process.env.DATA ?? '', 'xml', `${name}.gpx`)
const POINT = { lat: 'double', lon: 'double', ele: ['null', 'double'], time: ['null', MILLIS] }

/** These files are regular enough for patterns, which share nothing with the reader. */
function pointsIn(path: string, element: string) {
  const points = readFileSync(path, 'utf8').matchAll(
    new RegExp(`<${element} lat="(.*?)" lon="(.*?)">(.*?)</${element}>`, 'gs'),
  )
  return [...points].map(([, lat, lon, inner]) => {
    const [ele, time] = ['ele', 'time'].map((name) => new RegExp(`<${name}>(.*?)<`).exec(inner)?.[1])
    return { lat: Number(lat), lon: Number(lon), ele: ele ? Number(ele) : null, time: time ? Date.parse(time) : null }
  })
}

test.each([
  ['korita-zbevnica', '/gpx/trk/trkseg/trkpt'],
  ['korita-zbevnica', 'wpt'],
  ['around-visnjan-with-car', 'trkpt'],
  ['unicode_with_bom', '/gpx/wpt'],
])('the points of %s at %s', async (name, path) => {
  const expected = pointsIn(gpx(name), path.replace(/.*\//, ''))
  const { rows, bad } = await read(gpx(name), { schema: record('Point', POINT), format: xml({ record: path }) })
  expect(expected.length).toBeGreaterThan(0)
  expect([rows, bad]).toEqual([expected, []])
})

test('a field in another namespace', async () => {
  const format = xml({
    record: 'wpt',
    fields: { heartRate: 'extensions/g:TrackPointExtension/g:hr' },
    namespaces: { g: 'http://www.garmin.com/xmlschemas/TrackPointExtension/v1' },
  })
  const { rows } = await read(gpx('gpx_with_garmin_extension'), {
    schema: record('Point', { ...POINT, heartRate: 'int' }),
    format,
  })
  expect(rows).toEqual([
    { lat: 37.778259, lon: -122.391386, ele: 3.4, time: Date.UTC(2016, 5, 17, 23, 41, 3), heartRate: 171 },
  ])
})
