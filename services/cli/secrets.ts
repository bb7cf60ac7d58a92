export { secretFrom } from '../formats/secrets.js'
