import { History } from "lucide-react";
import type { Job, JsonObject, NodeSummary } from "../api/types";
import { StatusBadge } from "../widgets/badges";
import { Empty, Loaded, Notice } from "../widgets/feedback";
import { RowsTable } from "../widgets/RowsTable";
import { counted, When } from "../widgets/text";
import { useWarehouse } from "./warehouse";

export function Jobs({ node }: { node: NodeSummary }) {
  const jobs = useWarehouse<Job[]>(node, "jobs");
  return (
    <Loaded query={jobs}>
      {(found) =>
        found.length ? (
          <div className="card folds">
            {found.map((job, index) => (
              <JobFold key={job.started} job={job} isOpen={index === 0} />
            ))}
          </div>
        ) : (
          <Empty icon={History} title="No jobs yet">
            Add it to an orchestration, and trigger that.
          </Empty>
        )
      }
    </Loaded>
  );
}

function JobFold({ job, isOpen }: { job: Job; isOpen: boolean }) {
  const seconds = job.ended && (Date.parse(job.ended) - Date.parse(job.started)) / 1000;
  const facts = [
    job.step && `at ${job.step}`,
    job.rows !== null && counted(job.rows, "row"),
    typeof seconds === "number" && `${seconds.toFixed(1)} s`,
    job.mode,
  ];
  return (
    <details open={isOpen}>
      <summary>
        <StatusBadge status={job.status} />
        <When time={job.started} />
        <span className="muted">{facts.filter(Boolean).join(" · ")}</span>
        <span className="muted mono push">{job.run_id}</span>
      </summary>
      <div className="stack">
        {job.error && <Notice tone={job.status === "invalid" ? "error" : "info"}>{job.error}</Notice>}
        {job.warnings.map((warning) => (
          <Notice key={warning} tone="warning">
            {warning}
          </Notice>
        ))}
        {job.tests.map((test, index) => (
          <div key={index} className="stack">
            <div className="row">
              <StatusBadge status={test.status} />
              <span className="mono">{test.name}</span>
              {test.failing_rows > 0 && (
                <span className="muted">{counted(test.failing_rows, "failing row")}</span>
              )}
            </div>
            <Sample rows={test.sample ?? []} total={test.failing_rows} />
          </div>
        ))}
        {!job.error && !job.tests.length && <span className="muted">No tests ran.</span>}
      </div>
    </details>
  );
}

function Sample({ rows, total }: { rows: JsonObject[]; total: number }) {
  const names = Object.keys(rows[0] ?? {});
  if (!names.length) return null;
  return (
    <RowsTable
      columns={names.map((name) => ({ name, type: "" }))}
      rows={rows.map((row) => names.map((name) => row[name] ?? null))}
      has_more={total > rows.length}
    />
  );
}
