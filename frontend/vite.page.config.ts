import { defineConfig } from "vite";
import { licenses } from "./licenses";

/** The script and the styles that `metapipe dashboard` puts into its page. */
export default defineConfig({
  plugins: licenses(),
  define: { "process.env.NODE_ENV": '"production"' },
  build: {
    outDir: "../airflow_metapipe/dashboards/static",
    emptyOutDir: true,
    reportCompressedSize: false,
    lib: {
      entry: "src/dashboards/standalone.tsx",
      name: "page",
      formats: ["iife"],
      fileName: () => "page.js",
      cssFileName: "page",
    },
    rollupOptions: { onwarn: (warning, warn) => warning.code === "MODULE_LEVEL_DIRECTIVE" || warn(warning) },
  },
});
