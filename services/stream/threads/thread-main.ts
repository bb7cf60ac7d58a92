import { type MessagePort, parentPort, workerData } from 'node:worker_threads'
import type { ToWorker } from './messages.js'
import { Worker } from './stream-thread.js'

const port = parentPort as MessagePort
const worker = new Worker(workerData, (message) => port.postMessage(message))
port.on('message', (message: ToWorker) => worker.receive(message))
