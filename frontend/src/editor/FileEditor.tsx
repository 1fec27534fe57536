import { useMutation } from "@tanstack/react-query";
import { Play, Trash2 } from "lucide-react";
import { useMemo, useState } from "react";
import { api, useApi } from "../api/client";
import { parsed, useFile } from "../api/files";
import { useAppState } from "../api/state";
import type { JsonObject, Rows } from "../api/types";
import { Suggestions } from "../forms/inputs";
import { SchemaForm } from "../forms/SchemaForm";
import { type Schema, shapeOf } from "../forms/schema";
import { Code } from "../widgets/Code";
import { Failure, Loaded, Spinner } from "../widgets/feedback";
import { RowsTable } from "../widgets/RowsTable";
import { Tabs } from "../widgets/Tabs";
import { GeneratedNotice } from "./GeneratedNotice";

const NO_TABLES = {};
/** A folder needs the others. */
const MAY_GO = /(^(lib|templates)\/|\/(tests|contract|tables)\.\w+$)/;

export function FileEditor({ path, node, line }: { path: string; node: string | null; line?: number }) {
  const { query, text, value, change } = useFile(path);
  const { read_only, may_preview } = useAppState();
  const tables: Record<string, string[]> = useApi<Record<string, string[]>>("tables").data ?? NO_TABLES;
  const [wanted, want] = useState<"form" | "text">(path.endsWith("ui-model.json") ? "text" : "form");
  const schema = query.data?.schema as Schema | null | undefined;
  const shape = useMemo(
    () => schema && shapeOf(schema, schema, path.split("/").at(-1)?.split(".")[0]),
    [schema, path],
  );
  const canEdit = !read_only && !query.data?.generated_by;
  const preview = useMutation({ mutationFn: () => api<Rows>("POST", "preview", { sql: text ?? "" }) });
  const canPreview = path.endsWith(".sql") && !read_only && may_preview;
  // Once the text is broken it stays in view, so that mending it doesn't switch to the form.
  if (value === undefined && wanted === "form") want("text");
  const from = (parsed(text) as JsonObject | null | undefined)?.from;
  const suggestions = {
    columns: [tables[node ?? ""] ?? tables[String(from)] ?? []],
    tables: Object.keys(tables),
  };
  return (
    <Loaded query={query}>
      {(file) => (
        <div
          className="stack"
          onKeyDownCapture={(event) => {
            if (!canPreview || event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
            event.preventDefault();
            event.stopPropagation();
            preview.mutate();
          }}
        >
          <GeneratedNotice by={file.generated_by} />
          <div className="row">
            <span className="muted mono grow">
              {path}
              {text === null && value === null && " (no such file yet)"}
            </span>
            {canEdit && text !== null && MAY_GO.test(path) && (
              <button type="button" className="quiet" onClick={() => change({ text: null })}>
                <Trash2 /> Delete file
              </button>
            )}
            {shape && (
              <Tabs look="segments" tabs={{ form: "Form", text: "JSON" }} current={wanted} onChange={want} />
            )}
            {canPreview && (
              <button
                type="button"
                className="primary"
                title="Ctrl+Enter"
                disabled={preview.isPending}
                onClick={() => preview.mutate()}
              >
                <Play /> Preview
              </button>
            )}
          </div>
          {shape && wanted === "form" ? (
            <Suggestions value={suggestions}>
              <div className="file-form">
                <SchemaForm
                  {...{ shape, value }}
                  onChange={canEdit ? (next) => change({ value: next ?? {} }) : undefined}
                />
              </div>
            </Suggestions>
          ) : (
            <Code
              name={path}
              {...{ tables, line }}
              text={text ?? ""}
              onChange={canEdit ? (next) => change({ text: next }) : undefined}
            />
          )}
          <Failure of={preview} />
          {preview.isPending && <Spinner />}
          {preview.data && <RowsTable {...preview.data} />}
        </div>
      )}
    </Loaded>
  );
}
