import { csv, topology } from 'tidemark'

export default topology('hello', (t) => {
  t.source<{ message: string }>('input', { format: csv({ header: false, columns: ['message'] }) })
    .map(({ message }) => ({ message: `${message}, World!` }))
    .to('output', { format: csv({ header: false }) })
})
