/** The main module of a live worker's thread. */
import { workerData } from 'node:worker_threads'
import { receiveFromPool, sendToPool } from '../../threads/pool.js'
import type { ToThread } from './messages.js'
import { StreamThread } from './stream-thread.js'

const thread = new StreamThread(workerData, sendToPool)
receiveFromPool((message: ToThread) => thread.receive(message))
