/** Outputs in a bucket. Files are made in TMPDIR and uploaded unseen, and only the last step of each shows it. */
import { rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { basename, join } from 'node:path'
import { inParallel } from '../../../engine/concurrency/in-parallel.js'
import { deleteObject, findObject, listObjects } from '../../s3/objects.js'
import { putObject, Upload } from '../../s3/upload.js'
import { asFolderUrl } from '../../s3/url.js'
import { isHidden } from '../read/globs.js'
import type { FileFraming, FileOutputPlan, PendingOutput } from './contract.js'
import type { OutputDestination } from './destination.js'
import { FileOutput, refuseAppend } from './file-output.js'
import { StagedFile } from './staging.js'

const REQUESTS_AT_ONCE = 16
const MARKER = '_SUCCESS'

/** So that a wrong bucket or wrong credentials fail the run at its start. */
async function checkWritable(url: string): Promise<void> {
  const trial = new Upload(url)
  await trial.begin()
  // To abort is a permission of its own, without which a run can still succeed.
  await trial.abort().catch(() => {})
}

export class BucketFolder implements OutputDestination {
  readonly staging: string
  private readonly stagedFile = new StagedFile(tmpdir())
  private readonly uploads: Upload[] = []

  private constructor(
    private readonly root: string,
    private readonly overwrites: boolean,
    private readonly signal: AbortSignal | undefined,
  ) {
    this.staging = this.stagedFile.folder()
  }

  static async open({ path, ifExists }: FileOutputPlan, signal?: AbortSignal): Promise<BucketFolder> {
    await checkWritable(asFolderUrl(path) + MARKER)
    return new BucketFolder(asFolderUrl(path), ifExists === 'replace', signal)
  }

  async namesIn(folder: string): Promise<string[]> {
    const names: string[] = []
    for await (const { path } of listObjects(this.urlOf(folder), 'shallow')) names.push(basename(path))
    return names
  }

  async holdsData(folder: string): Promise<boolean> {
    const url = this.urlOf(folder)
    for await (const { path } of listObjects(url, 'deep')) if (!isHidden(path.slice(url.length))) return true
    return false
  }

  async prepare(staged: string, name: string): Promise<void> {
    const upload = new Upload(this.root + name)
    this.uploads.push(upload)
    await upload.send(staged, this.signal)
    rmSync(staged)
  }

  /** Objects appear one by one, so the marker is away for as long as old and new ones may be mixed. */
  async publish(stale: readonly string[]): Promise<void> {
    const { root, overwrites } = this
    if (await findObject(root + MARKER)) await deleteObject(root + MARKER)
    await inParallel(this.uploads, REQUESTS_AT_ONCE, (upload) => upload.complete({ overwrites }))
    await inParallel(stale, REQUESTS_AT_ONCE, (name) => deleteObject(root + name))
    await putObject(root + MARKER, Buffer.alloc(0))
    this.stagedFile.remove()
  }

  async discard(): Promise<void> {
    this.stagedFile.remove()
    // If the server is away, one failure is enough to know it.
    await inParallel(this.uploads.splice(0), REQUESTS_AT_ONCE, (upload) => upload.abort()).catch(() => {})
  }

  private urlOf(folder: string): string {
    return folder === '.' ? this.root : `${this.root}${folder}/`
  }
}

/** An output that is one object. */
export async function openObject(
  plan: FileOutputPlan,
  framing: FileFraming,
  signal?: AbortSignal,
): Promise<PendingOutput> {
  if (plan.ifExists === 'append' && (await findObject(plan.path))) refuseAppend(plan.path)
  await checkWritable(plan.path)
  const stagedFile = new StagedFile(tmpdir())
  const path = join(stagedFile.folder(), basename(plan.path).slice(-64))
  const file = new FileOutput({ path }, framing)
  const upload = new Upload(plan.path)
  return {
    write: (bytes, start, end, rows) => file.write(bytes, start, end, rows),
    async finish() {
      await file.finish()
      await file.publish()
      await upload.send(path, signal)
      stagedFile.remove()
    },
    publish: () => upload.complete({ overwrites: plan.ifExists !== 'append' }),
    async discard() {
      await file.discard()
      stagedFile.remove()
      await upload.abort().catch(() => {})
    },
  }
}
