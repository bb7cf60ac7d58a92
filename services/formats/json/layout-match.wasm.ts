/**
 * The WebAssembly that matches an object with a layout, sixteen bytes at a time. It takes half the time of JavaScript that is written
 * for the one layout. The build replaces this module with its bytes.
 *
 * A layout is a list of steps. Each compares up to sixteen fixed bytes, and then does one thing. No step looks for the end of the object,
 * as the last one checks that it has stopped just there. So the text must be followed by a zero, at which every step stops.
 *
 *   step   the fixed bytes (16), a bit for each that counts (4), their number (4), what to do (4), where to put the value (4)
 *   value  a double, or where a string's characters start (4) and end (4)
 *
 * Memory begins with the powers of ten, as doubles.
 */
import { compile } from 'watr'

export const THEN = { goOn: 0, string: 1, number: 2, skipNumber: 3, end: 4 } as const

const times16 = (byte: number): string => `(v128.const i8x16 ${`${byte} `.repeat(16)})`

/** A bit for each control, quote, backslash and byte that is not ASCII. Flipping one bit makes the quote the next byte after the controls. */
const oddBytesAt = (offset: number): string => `
  (i8x16.bitmask (v128.or
    (i8x16.lt_s (v128.xor (local.tee $bytes (v128.load offset=${offset} (local.get $at))) (local.get $flip)) (local.get $pastQuote))
    (i8x16.eq (local.get $bytes) (local.get $backslash))))`

const STRING = `
  (i32.store (local.get $value) (local.get $at))
  (block $found (loop $search
    (br_if $found (local.tee $marks (i32.or ${oddBytesAt(0)} (i32.shl ${oddBytesAt(16)} (i32.const 16)))))
    (local.set $at (i32.add (local.get $at) (i32.const 32)))
    (br $search)))
  (i32.store offset=4 (local.get $value) (local.tee $at (i32.add (local.get $at) (i32.ctz (local.get $marks)))))`

/** Leaves the digits' values in `$bytes`, the length with no sign in `$length`, and the place of the point or -1 in `$point`. */
const PASS_NUMBER = `
  (if (local.tee $minus (i32.eq (i32.load8_u (local.get $at)) (i32.const 45)))
    (then (local.set $at (i32.add (local.get $at) (i32.const 1)))))
  (local.set $bytes (i8x16.sub (v128.load (local.get $at)) (local.get $zero)))
  (local.set $marks (i32.xor (i8x16.bitmask (i8x16.lt_u (local.get $bytes) (local.get $ten))) (i32.const -1)))
  (br_if $differs (i32.eqz (local.tee $length (i32.ctz (local.get $marks)))))
  (br_if $differs (i32.and (i32.eq (i32.load8_u (local.get $at)) (i32.const 48)) (i32.gt_u (local.get $length) (i32.const 1))))
  (local.set $point (i32.const -1))
  (if (i32.eq (i32.load8_u (i32.add (local.get $at) (local.get $length))) (i32.const 46)) (then
    (local.set $point (local.get $length))
    (local.set $length (i32.ctz (i32.and (local.get $marks) (i32.sub (local.get $marks) (i32.const 1)))))
    (br_if $differs (i32.eq (local.get $length) (i32.add (local.get $point) (i32.const 1))))))
  (br_if $differs (i32.gt_u (local.get $length) (i32.const 15)))
  (local.set $at (i32.add (local.get $at) (local.get $length)))`

/** Joins each two neighbours among sixteen numbers of 16 bits. */
const joined = (low: string, high: string, scale: number): string => `
  (i16x8.narrow_i32x4_s ${[low, high].map((half) => `(i32x4.dot_i16x8_s ${half} (v128.const i16x8 ${`${scale} 1 `.repeat(4)}))`).join(' ')})`

/** The digits move to the right, and those before the point one further. One division of two exact doubles rounds as `Number` does. */
const NUMBER_VALUE = `
  (local.set $from (i8x16.add (v128.const i8x16 -16 -15 -14 -13 -12 -11 -10 -9 -8 -7 -6 -5 -4 -3 -2 -1) (i8x16.splat (local.get $length))))
  (local.set $from (i8x16.add (local.get $from) (i8x16.le_s (local.get $from) (i8x16.splat (local.get $point)))))
  (local.set $bytes (i8x16.swizzle (local.get $bytes) (local.get $from)))
  (local.set $bytes ${joined('(i16x8.extend_low_i8x16_u (local.get $bytes))', '(i16x8.extend_high_i8x16_u (local.get $bytes))', 10)})
  (local.set $bytes ${joined('(local.get $bytes)', '(local.get $bytes)', 100)})
  (local.set $bytes (i32x4.dot_i16x8_s (local.get $bytes) (v128.const i16x8 10000 1 10000 1 0 0 0 0)))
  (local.set $number (f64.add
    (f64.mul (f64.convert_i32_s (i32x4.extract_lane 0 (local.get $bytes))) (f64.const 1e8))
    (f64.convert_i32_s (i32x4.extract_lane 1 (local.get $bytes)))))
  (if (i32.ge_s (local.get $point) (i32.const 0)) (then
    (local.set $number (f64.div (local.get $number)
      (f64.load (i32.shl (i32.sub (i32.sub (local.get $length) (local.get $point)) (i32.const 1)) (i32.const 3)))))))
  (if (local.get $minus) (then (local.set $number (f64.neg (local.get $number)))))
  (f64.store (local.get $value) (local.get $number))`

export const BINARY: Uint8Array = compile(`(module
  (import "host" "memory" (memory 1))
  (func (export "matches") (param $step i32) (param $at i32) (param $end i32) (result i32)
    (local $then i32) (local $value i32) (local $marks i32) (local $length i32) (local $point i32) (local $minus i32) (local $number f64)
    (local $bytes v128) (local $from v128) (local $flip v128) (local $pastQuote v128) (local $backslash v128) (local $zero v128) (local $ten v128)
    (local.set $flip ${times16(0x02)})
    (local.set $pastQuote ${times16(0x21)})
    (local.set $backslash ${times16(0x5c)})
    (local.set $zero ${times16(0x30)})
    (local.set $ten ${times16(10)})
    (block $differs (loop $next
      (br_if $differs (i32.and
        (i8x16.bitmask (i8x16.ne (v128.load (local.get $at)) (v128.load (local.get $step))))
        (i32.load offset=16 (local.get $step))))
      (local.set $at (i32.add (local.get $at) (i32.load offset=20 (local.get $step))))
      (local.set $then (i32.load offset=24 (local.get $step)))
      (local.set $value (i32.load offset=28 (local.get $step)))
      (local.set $step (i32.add (local.get $step) (i32.const 32)))
      (if (i32.eq (local.get $then) (i32.const ${THEN.string})) (then ${STRING} (br $next)))
      (if (i32.eq (local.get $then) (i32.const ${THEN.end})) (then (return (i32.eq (local.get $at) (local.get $end)))))
      (br_if $next (i32.eq (local.get $then) (i32.const ${THEN.goOn})))
      ${PASS_NUMBER}
      (br_if $next (i32.eq (local.get $then) (i32.const ${THEN.skipNumber})))
      ${NUMBER_VALUE}
      (br $next)))
    (i32.const 0)))`)
