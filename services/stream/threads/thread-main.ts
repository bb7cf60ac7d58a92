import { type MessagePort, parentPort, workerData } from 'node:worker_threads'
import type { ToThread } from './messages.js'
import { StreamThread } from './stream-thread.js'

const port = parentPort as MessagePort
const worker = new StreamThread(workerData, (message) => port.postMessage(message))
port.on('message', (message: ToThread) => worker.receive(message))
