import { CalendarClock, LayoutGrid, Settings2 } from "lucide-react";
import { useState } from "react";
import { Link, useParams } from "react-router-dom";
import { api, useAction, useApi } from "../api/client";
import { useAppState } from "../api/state";
import type { JsonObject } from "../api/types";
import { GeneratedNotice } from "../editor/GeneratedNotice";
import { isTab, openInAirflow } from "../shell/airflow";
import { folderLink } from "../shell/links";
import { DraftBadge, StatusBadge } from "../widgets/badges";
import { Diagnostics } from "../widgets/Diagnostics";
import { Failure, Loaded } from "../widgets/feedback";
import { When } from "../widgets/text";
import { EmailInspector, TaskInspector } from "./inspectors";
import { Palette } from "./Palette";
import { useLastRun, useTaskStates } from "./runs";
import { ScheduleDialog } from "./ScheduleDialog";
import { TaskCanvas } from "./TaskCanvas";
import { TriggerButton } from "./TriggerButton";
import type { Edit, Orchestration } from "./types";
import { scheduleInWords } from "./wording";

export default function OrchestrationPage() {
  const { name = "" } = useParams();
  const orchestration = useApi<Orchestration>(`orchestrations/${encodeURIComponent(name)}`);
  return <Loaded query={orchestration}>{(found) => <Workbench orchestration={found} />}</Loaded>;
}

function Workbench({ orchestration }: { orchestration: Orchestration }) {
  const { name, tasks, emails, settings } = orchestration;
  const { read_only } = useAppState();
  const [selected, select] = useState<string | null>(null);
  const [isScheduling, setScheduling] = useState(false);
  const run = useLastRun(name, true);
  const states = useTaskStates(name, run);
  const editing = useAction((body: JsonObject) =>
    api("POST", `orchestrations/${encodeURIComponent(name)}/edits`, body),
  );
  const send: Edit = (action, fields) => editing.mutate({ action, ...fields });
  const edit = read_only || orchestration.generated_by ? undefined : send;
  const [task, email] = [tasks.find(({ id }) => id === selected), emails.find(({ id }) => id === selected)];
  const runPath = run && `dags/${encodeURIComponent(name)}/runs/${encodeURIComponent(run.dag_run_id)}`;
  const addEmail = () => {
    send("add_email", { watch: task ? [task.id] : [] });
    select(`email_${emails.length + 1}`);
  };
  return (
    <div className="workbench">
      <div className="toolbar">
        {!isTab && <h1>{name}</h1>}
        {orchestration.is_draft && <DraftBadge />}
        <button
          type="button"
          title="Change Schedule"
          aria-label="Change Schedule"
          disabled={!edit}
          onClick={() => setScheduling(true)}
        >
          <CalendarClock /> {scheduleInWords(orchestration)}
          {orchestration.force && <span className="chip">forced</span>}
        </button>
        <Link className="button icon" title="All settings" to={folderLink(orchestration.path)}>
          <Settings2 />
        </Link>
        {edit && settings.canvas && (
          <button
            type="button"
            className="icon"
            title="Arrange automatically"
            onClick={() => edit("arrange", {})}
          >
            <LayoutGrid />
          </button>
        )}
        <span className="push" />
        {run && runPath && (
          <button
            type="button"
            className="quiet"
            aria-label="Last run"
            title="Open the run in Airflow"
            onClick={() => openInAirflow(runPath)}
          >
            <StatusBadge status={run.state} /> <When time={run.run_after} />
          </button>
        )}
        <TriggerButton orchestration={orchestration} />
      </div>
      <div className="notices">
        <GeneratedNotice by={orchestration.generated_by} />
        <Failure of={editing} />
        <Diagnostics of={orchestration.diagnostics} />
      </div>
      <div className="panes">
        {edit && !isTab && (
          <Palette tasks={tasks} onAdd={(item) => edit("add", { select: item })} onAddEmail={addEmail} />
        )}
        <TaskCanvas {...{ orchestration, states, selected, edit }} onSelect={select} />
        {task && <TaskInspector {...{ task, edit, runPath }} key={task.id} onClose={() => select(null)} />}
        {email && <EmailInspector {...{ email, tasks, edit }} key={email.id} onClose={() => select(null)} />}
      </div>
      {isScheduling && (
        <ScheduleDialog settings={settings} edit={send} onClose={() => setScheduling(false)} />
      )}
    </div>
  );
}
