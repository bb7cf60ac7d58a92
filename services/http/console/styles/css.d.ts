/** esbuild gathers imported styles into the bundle. */
declare module '*.css'
