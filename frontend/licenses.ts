import license from "rollup-plugin-license";
import type { Plugin } from "vite";

/** Puts the licences and notices of the bundled libraries beside the bundle. */
export function licenses(): Plugin[] {
  let texts: string[] = [];
  const collect = license({
    thirdParty: (libraries) => {
      texts = libraries.map((library) => library.text()).sort();
    },
  });
  const write: Plugin = {
    name: "write-licenses",
    generateBundle() {
      this.emitFile({ type: "asset", fileName: "LICENSES.txt", source: texts.join("\n\n---\n\n") });
    },
  };
  return [collect as Plugin, write];
}
