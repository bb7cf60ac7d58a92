import { type Stream, type Table, topology, xml } from 'tidemark'
import { College, ConsolidatedProfessor, Professor } from '../schemas/index.js'

type Keyed = { professor: Professor; collegeId: string }
type Matched = Keyed & { college: College }

// A sub-assembly is a function from a stream to a stream, which any topology can pipe through.
const pickCollegeId = (professors: Stream<Professor>): Stream<Keyed> =>
  professors.map((professor) => ({ professor, collegeId: professor.college.id }))

const lookUpIn =
  (colleges: Table<College>) =>
  (keyed: Stream<Keyed>): Stream<Matched> =>
    keyed.join('college', colleges, { on: { collegeId: 'id' }, as: 'college' })

const nestCollege = (matched: Stream<Matched>): Stream<ConsolidatedProfessor> =>
  matched.map(({ professor, college }) => ({ ...professor, college }))

/** Each professor whose college is known, with the college's name and location. */
export default topology('professors', (t) => {
  const professors = t.source('professors', Professor)
  const colleges = t.table('colleges', College, { key: 'id' })

  professors
    .pipe('pick', pickCollegeId)
    .pipe('look-up', lookUpIn(colleges))
    .pipe('nest', nestCollege)
    .to('consolidated', ConsolidatedProfessor, { key: 'pid', format: xml({ root: 'professors', record: 'professor' }) })
})
