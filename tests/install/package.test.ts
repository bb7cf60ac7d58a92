import { describeTarballOn } from './tarball.js'

// The slow tests do the same on the newer Node.
describeTarballOn('node20')
