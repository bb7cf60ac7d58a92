declare module 'kafkajs/src/*' {
  const internal: unknown
  export default internal
}
