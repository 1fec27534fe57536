/** Files as the user sees them. An edit shows at once, and reaches the draft a moment later. */
import { useSyncExternalStore } from "react";
import { ApiError, address, queries, refresh, request, useApi } from "./client";
import type { Json, JsonObject } from "./types";

export interface RepoFile {
  text: string | null;
  schema: JsonObject | null;
  generated_by: string | null;
}

type Edit = { text: string | null } | { value: Json };
/** `was` is the text that the edit started from, by which the server sees what changed meanwhile. */
const unsaved = new Map<string, { edit: Edit; was: string | null }>();
const listeners = new Set<() => void>();
let timer: number | undefined;
let saving = Promise.resolve();
let failure: string | null = null;

const PAUSE = 400;
const fileAddress = (path: string) => address("file", { path });

function notify() {
  for (const listener of listeners) listener();
}

function subscribe(listener: () => void) {
  listeners.add(listener);
  return () => void listeners.delete(listener);
}

async function saveAll() {
  if (!unsaved.size) return;
  failure = null;
  for (const [path, sent] of [...unsaved]) {
    try {
      const { text } = await request<RepoFile>("PUT", "api/draft/file", {
        path,
        was: sent.was,
        ...sent.edit,
      });
      const queryKey = ["api", fileAddress(path)];
      await queries.cancelQueries({ queryKey });
      queries.setQueryData<RepoFile>(queryKey, (file) => file && { ...file, text });
      const latest = unsaved.get(path);
      if (latest && latest !== sent) latest.was = text;
      else unsaved.delete(path);
    } catch (error) {
      failure = `${path} was not saved. ${(error as Error).message}`;
      // Another try can only help where the server never judged the edit.
      if (error instanceof ApiError && error.status > 401 && error.status < 500) unsaved.delete(path);
    }
  }
  notify();
  void refresh();
}

/** Resolves once every edit so far has been sent. */
export function flush(): Promise<void> {
  clearTimeout(timer);
  saving = saving.then(saveAll);
  return saving;
}

addEventListener("pagehide", () => {
  for (const [path, { edit, was }] of unsaved)
    void request("PUT", "api/draft/file", { path, was, ...edit }, true);
});

export const useIsSaving = () => useSyncExternalStore(subscribe, () => unsaved.size > 0);
export const useSaveFailure = () => useSyncExternalStore(subscribe, () => failure);

export function parsed(text: string | null): Json | undefined {
  try {
    return text === null ? null : JSON.parse(text);
  } catch {
    return undefined;
  }
}

export function useFile(path: string) {
  const query = useApi<RepoFile>(fileAddress(path));
  const edit = useSyncExternalStore(subscribe, () => unsaved.get(path)?.edit);
  const stored = () => queries.getQueryData<RepoFile>(["api", fileAddress(path)])?.text ?? null;
  const text = edit && "text" in edit ? edit.text : stored();
  return {
    query,
    text,
    /** null if the file is missing, undefined if it isn't JSON. */
    value: edit && "value" in edit ? edit.value : parsed(text),
    change(next: Edit) {
      unsaved.set(path, { edit: next, was: unsaved.has(path) ? (unsaved.get(path)?.was ?? null) : stored() });
      notify();
      clearTimeout(timer);
      timer = setTimeout(flush, PAUSE);
    },
  };
}
