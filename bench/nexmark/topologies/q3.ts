import { topology } from 'tidemark'
import { events } from '../events.js'

/** Local item suggestion: who sells in category 10 from Oregon, Idaho or California. */
export default topology('q3', (t) => {
  const { people, auctions } = events(t, 'id', 'name', 'city', 'state', 'seller', 'category')
  const locals = people.filter(({ state }) => ['OR', 'ID', 'CA'].includes(state)).toTable('locals', { key: 'id' })

  auctions
    .filter(({ category }) => category === 10)
    .toTable('offers', { key: 'id' })
    .join('sellers', locals, { on: { seller: 'id' }, as: 'who' })
    .map(({ id, who }) => ({ name: who.name, city: who.city, state: who.state, id }))
    .to('results')
})
