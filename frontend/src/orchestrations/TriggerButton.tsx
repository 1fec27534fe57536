import { Play } from "lucide-react";
import { useState } from "react";
import { Dialog } from "../widgets/Dialog";
import { Failure, Notice } from "../widgets/feedback";
import { useDag, useTrigger } from "./runs";
import type { Summary } from "./types";

export function TriggerButton({ orchestration: { name, is_draft } }: { orchestration: Summary }) {
  const dag = useDag(name, true);
  const trigger = useTrigger(name);
  const [isAsking, setAsking] = useState(false);
  const isPaused = dag.data?.is_paused ?? false;
  const run = () => trigger.mutate(isPaused, { onSettled: (_, error) => setAsking(Boolean(error)) });
  const missing = is_draft ? "Commit it first" : "Waiting for Airflow to parse it";
  const actions = (
    <button type="button" className="primary push" disabled={trigger.isPending} onClick={run}>
      {isPaused ? "Unpause and trigger" : "Trigger"}
    </button>
  );
  return (
    <>
      {dag.data === null && <span className="muted">{missing}</span>}
      {isPaused && <span className="chip">paused</span>}
      <button
        type="button"
        className="primary"
        title={dag.error?.message}
        disabled={!dag.data || trigger.isPending}
        onClick={() => (isPaused || is_draft ? setAsking(true) : run())}
      >
        <Play /> Trigger Run Now
      </button>
      {isAsking && (
        <Dialog title={`Trigger ${name}`} onClose={() => setAsking(false)} actions={actions}>
          {isPaused && <p>The DAG is paused. To run, it will be unpaused, which also starts its schedule.</p>}
          {is_draft && <Notice tone="warning">The run uses what is committed, not your draft.</Notice>}
          <Failure of={trigger} />
        </Dialog>
      )}
    </>
  );
}
