import { useQuery } from "@tanstack/react-query";
import { BrainCircuit, ChevronRight, FileX } from "lucide-react";
import { useState } from "react";
import { Link } from "react-router-dom";
import { address, api } from "../api/client";
import { parsed } from "../api/files";
import type { JsonObject, Rows } from "../api/types";
import { nodeLink } from "../shell/links";
import { Code } from "../widgets/Code";
import { Combo } from "../widgets/Combo";
import { Empty, Loaded } from "../widgets/feedback";
import { RowsTable } from "../widgets/RowsTable";
import { Tabs } from "../widgets/Tabs";
import type { NodeDetails } from "./Overview";
import { useWarehouse } from "./warehouse";

interface Page {
  /** Each one's id, and its JSON, unless that is masked. */
  documents: [string, string | null][];
  next: string | null;
}

export function Documents({ node }: { node: NodeDetails }) {
  const [list, setList] = useState<"documents" | "violations">("documents");
  const [start, setStart] = useState("");
  const page = useWarehouse<Page>(node, address("documents", { start }));
  const violations = useWarehouse<Rows>(node, "violations");
  const at = violations.data?.columns.findIndex((column) => column.name === "identity") ?? 0;
  const refused = new Set(violations.data?.rows.map((row) => row[at]));
  const count = violations.data
    ? ` (${violations.data.rows.length}${violations.data.has_more ? "+" : ""})`
    : "";
  const next = page.data?.next;
  return (
    <>
      <div className="row">
        <Tabs
          look="segments"
          tabs={{ documents: "Published", violations: `Violations${count}` }}
          current={list}
          onChange={setList}
        />
        <span className="push" />
        {list === "documents" && (
          <>
            <Combo
              label="From the id"
              placeholder="From the id…"
              options={[]}
              value={start}
              onChange={setStart}
            />
            <button type="button" disabled={!next} onClick={() => setStart(next ?? "")}>
              Next <ChevronRight />
            </button>
          </>
        )}
      </div>
      {list === "violations" ? (
        <Loaded query={violations}>{(rows) => <RowsTable {...rows} />}</Loaded>
      ) : (
        <Loaded query={page}>
          {({ documents }) =>
            documents.length ? (
              <div className="card folds">
                {documents.map(([id, text], index) => (
                  <Document key={id} {...{ id, text }} isFirst={index === 0} isRefused={refused.has(id)} />
                ))}
              </div>
            ) : (
              <Empty icon={FileX} title="No documents here" />
            )
          }
        </Loaded>
      )}
    </>
  );
}

function Document({
  id,
  text,
  isFirst,
  isRefused,
}: {
  id: string;
  text: string | null;
  isFirst: boolean;
  isRefused: boolean;
}) {
  const [isOpen, setOpen] = useState(isFirst);
  const document = parsed(text) as JsonObject | null | undefined;
  const models = typeof document?._model === "string" ? document._model.split(",") : [];
  // A browser would round a long number, so such a document is shown as it came.
  const shown =
    document && !/[:,[]\s*-?[\d.]{17}/.test(text ?? "") ? JSON.stringify(document, null, 2) : text;
  return (
    <details open={isOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <span className="strong nowrap">{id}</span>
        {isRefused && <span className="badge warning">a newer version was refused</span>}
        <span className="muted mono clamp grow">{!isOpen && text?.slice(0, 300)}</span>
        {models.map((label) => (
          <ModelLink key={label} label={label.trim()} />
        ))}
      </summary>
      <div>
        {isOpen &&
          (shown ? <Code name="document.json" text={shown} /> : "It has a sensitive key, so it is masked.")}
      </div>
    </details>
  );
}

function ModelLink({ label }: { label: string }) {
  const producers = useQuery({
    queryKey: ["models"],
    queryFn: () => api<Record<string, string>>("GET", "analytic-models"),
    staleTime: 30_000,
  });
  const node = producers.data?.[label];
  return (
    <span className="chip" title="The model behind it">
      <BrainCircuit /> {node ? <Link to={nodeLink(node, "jobs")}>{label}</Link> : label}
    </span>
  );
}
