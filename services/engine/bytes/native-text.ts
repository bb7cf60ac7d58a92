/**
 * The native calls under `Buffer.toString` and `Buffer.write`, whose own checks and choice of an encoding are a good part of
 * a short text's time. Node 20 to 26 have them, and they check their bounds.
 */
interface Natives {
  latin1Slice(start: number, end: number): string
  utf8Slice(start: number, end: number): string
  utf8Write(text: string, at: number, most: number): number
}

const nativesOf = (bytes: Buffer): Natives => bytes as unknown as Natives

export const latin1Of = (bytes: Buffer, start: number, end: number): string => nativesOf(bytes).latin1Slice(start, end)

export const utf8Of = (bytes: Buffer, start: number, end: number): string => nativesOf(bytes).utf8Slice(start, end)

/** Gives how many bytes it wrote, which is at most `most`. */
export const writeUtf8 = (bytes: Buffer, text: string, at: number, most: number): number =>
  nativesOf(bytes).utf8Write(text, at, most)
