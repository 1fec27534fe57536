import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { address, api, useApi } from "../api/client";
import { useAppState } from "../api/state";
import type { Rows } from "../api/types";
import { Code } from "../widgets/Code";
import { Loaded } from "../widgets/feedback";
import { RowsTable } from "../widgets/RowsTable";
import { Tabs } from "../widgets/Tabs";

/** A block's SQL, and its rows, which are asked for again only when that SQL changes. */
export function useBlockResult(model: string, block: string | undefined) {
  const { read_only, may_preview } = useAppState();
  const path = (what: string) => address(`ui-models/${encodeURIComponent(model)}/${what}`, { block });
  const sql = useApi<string>(block ? path("sql") : null).data;
  const mayPreview = may_preview && !read_only;
  const rows = useQuery({
    queryKey: ["rows", sql],
    queryFn: () => api<Rows>("GET", path("preview")),
    enabled: Boolean(sql) && mayPreview,
    staleTime: 60_000,
  });
  return { sql, rows, mayPreview };
}

export function BlockResult({ model, block }: { model: string; block: string }) {
  const { sql, rows, mayPreview } = useBlockResult(model, block);
  const [tab, setTab] = useState<"rows" | "sql">(mayPreview ? "rows" : "sql");
  return (
    <section className="result" aria-label="Result">
      <Tabs tabs={{ ...(mayPreview && { rows: "Preview" }), sql: "SQL" }} current={tab} onChange={setTab} />
      {sql === "" && <div className="empty">Finish this block, and those before it, to see its rows.</div>}
      {sql && tab === "sql" && <Code name="block.sql" text={sql} />}
      {sql && tab === "rows" && <Loaded query={rows}>{(data) => <RowsTable {...data} />}</Loaded>}
    </section>
  );
}
