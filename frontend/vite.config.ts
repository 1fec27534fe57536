import { defineConfig } from "vite";
import { licenses } from "./licenses";

export default defineConfig({
  plugins: licenses(),
  base: "./",
  build: {
    outDir: "../airflow_metapipe/web/static",
    emptyOutDir: true,
    reportCompressedSize: false,
    chunkSizeWarningLimit: 1500,
    rollupOptions: {
      // RJSF exports a helper for tests that imports its validator. Neither is used.
      external: ["@rjsf/validator-ajv8"],
      treeshake: { moduleSideEffects: (id) => !/@rjsf\/validator|getTestRegistry/.test(id) },
      onwarn: (warning, warn) => warning.code === "MODULE_LEVEL_DIRECTIVE" || warn(warning),
    },
  },
});
