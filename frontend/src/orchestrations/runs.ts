/** Runs, straight from Airflow's own API, so that its permissions on each DAG hold. */
import { keepPreviousData, useMutation, useQuery } from "@tanstack/react-query";
import { ApiError, address, queries, request } from "../api/client";
import { airflowAddress } from "../shell/airflow";

interface Run {
  dag_run_id: string;
  state: string;
  run_after: string;
}

interface Dag {
  is_paused: boolean;
  is_stale: boolean;
}

interface TaskPage {
  task_instances: { task_id: string; state: string | null }[];
  total_entries: number | null;
}

const [QUICK, SLOW, PAGE] = [1000, 5000, 100];
const dagAddress = (dag: string, rest = "") =>
  airflowAddress(`api/v2/dags/${encodeURIComponent(dag)}${rest}`);

export const isGoing = (run: Run | null | undefined) => run?.state === "queued" || run?.state === "running";

function nullIfMissing(error: unknown): null {
  if (error instanceof ApiError && error.status === 404) return null;
  throw error;
}

/** null while Airflow has not parsed it. */
export function useDag(dag: string, isLive: boolean) {
  return useQuery({
    queryKey: ["airflow", dag],
    queryFn: () =>
      request<Dag>("GET", dagAddress(dag)).then((found) => (found.is_stale ? null : found), nullIfMissing),
    refetchInterval: (query) => isLive && (query.state.data ? SLOW : 2 * QUICK),
  });
}

export function useLastRun(dag: string, isLive: boolean) {
  const newest = address(dagAddress(dag, "/dagRuns"), { order_by: "-id", limit: 1 });
  return useQuery({
    queryKey: ["airflow", dag, "run"],
    queryFn: () =>
      request<{ dag_runs: Run[] }>("GET", newest).then((page) => page.dag_runs[0] ?? null, nullIfMissing),
    refetchInterval: (query) => (isGoing(query.state.data) ? QUICK : isLive && SLOW),
  }).data;
}

export function useTaskStates(dag: string, run: Run | null | undefined) {
  return useQuery({
    queryKey: ["airflow", dag, "tasks", run?.dag_run_id, run?.state],
    enabled: Boolean(run),
    placeholderData: keepPreviousData,
    refetchInterval: isGoing(run) && QUICK,
    async queryFn() {
      const tasks = dagAddress(dag, `/dagRuns/${encodeURIComponent(run?.dag_run_id ?? "")}/taskInstances`);
      const states = new Map<string, string>();
      for (let offset = 0; ; ) {
        const page = await request<TaskPage>("GET", address(tasks, { limit: PAGE, offset, order_by: "id" }));
        for (const task of page.task_instances) states.set(task.task_id, task.state ?? "waiting");
        offset += page.task_instances.length;
        if (!page.task_instances.length || offset >= (page.total_entries ?? Infinity)) return states;
      }
    },
  }).data;
}

export function useTrigger(dag: string) {
  return useMutation({
    async mutationFn(unpause: boolean) {
      if (unpause) await request("PATCH", `${dagAddress(dag)}?update_mask=is_paused`, { is_paused: false });
      await request("POST", dagAddress(dag, "/dagRuns"), { logical_date: null });
    },
    onSettled: () => queries.invalidateQueries({ queryKey: ["airflow", dag] }),
  });
}
