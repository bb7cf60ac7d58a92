import { fileURLToPath } from 'node:url'
import { defineConfig } from 'vitest/config'

const source = (path: string): string => fileURLToPath(new URL(path, import.meta.url))

export default defineConfig({
  resolve: {
    alias: [
      { find: /^tidemark$/, replacement: source('services/index.ts') },
      { find: /^tidemark\/testing$/, replacement: source('services/testing.ts') },
    ],
  },
  test: {
    include: ['tests/**/*.test.ts'],
    testTimeout: 120_000,
    hookTimeout: 300_000,
    maxWorkers: 2,
    globalSetup: ['tests/support/aws-setup.ts', 'tests/support/kafka-setup.ts'],
  },
})
