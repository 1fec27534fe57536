import { lazy, Suspense } from "react";
import type { CodeProps } from "./CodeMirror";

const CodeMirror = lazy(() => import("./CodeMirror"));

/** Shows the plain text until the editor has loaded. */
export function Code(props: CodeProps) {
  return (
    <div className="code">
      <Suspense fallback={<pre>{props.text}</pre>}>
        <CodeMirror {...props} />
      </Suspense>
    </div>
  );
}
