import { CalendarClock } from "lucide-react";
import { Link } from "react-router-dom";
import { useApi } from "../api/client";
import { NewButton } from "../editor/NewButton";
import { orchestrationLink } from "../shell/links";
import { DraftBadge, KindIcon, StatusBadge } from "../widgets/badges";
import { Empty, Loaded } from "../widgets/feedback";
import { number, When } from "../widgets/text";
import { useDag, useLastRun } from "./runs";
import type { Summary } from "./types";
import { scheduleInWords } from "./wording";

export default function OrchestrationsPage() {
  const orchestrations = useApi<Summary[]>("orchestrations");
  return (
    <div className="page">
      <div className="row">
        <p className="muted grow">
          An orchestration runs a choice of nodes on a schedule. Each one is a DAG.
        </p>
        <NewButton parent="orchestrations" label="New orchestration" />
      </div>
      <Loaded query={orchestrations}>
        {(found) =>
          found.length ? (
            <table className="list">
              <thead>
                <tr>
                  <th>Name</th>
                  <th>Schedule</th>
                  <th>Next tick</th>
                  <th className="number">Nodes</th>
                  <th>Last run</th>
                </tr>
              </thead>
              <tbody>
                {found.map((summary) => (
                  <Row key={summary.name} summary={summary} />
                ))}
              </tbody>
            </table>
          ) : (
            <Empty icon={CalendarClock} title="No orchestrations yet" />
          )
        }
      </Loaded>
    </div>
  );
}

function Row({ summary }: { summary: Summary }) {
  const run = useLastRun(summary.name, false);
  const isPaused = useDag(summary.name, false).data?.is_paused;
  return (
    <tr>
      <td>
        <div className="row">
          <KindIcon kind="orchestration" icon={CalendarClock} />
          <div>
            <Link className="strong" to={orchestrationLink(summary.name)}>
              {summary.name}
            </Link>{" "}
            {summary.is_draft && <DraftBadge />} {summary.is_broken && <StatusBadge status="broken" />}
            <div className="muted">{summary.title}</div>
          </div>
        </div>
      </td>
      <td>
        {scheduleInWords(summary)} {summary.force && <span className="chip">forced</span>}
      </td>
      <td className="muted">
        {isPaused ? <span className="chip">paused</span> : <When time={summary.next_run} />}
      </td>
      <td className="number">{number(summary.size)}</td>
      <td className="nowrap muted">
        <StatusBadge status={run?.state ?? null} /> <When time={run?.run_after ?? null} />
      </td>
    </tr>
  );
}
