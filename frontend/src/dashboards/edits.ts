/** Changes to a dashboard's files. They go to the user's draft, like any other edit. */
import { address, api } from "../api/client";
import { flush, parsed, type RepoFile } from "../api/files";
import type { JsonObject, NodeSummary } from "../api/types";
import { COLUMNS } from "./Grid";
import type { Cell, Dashboard, Element, Filter, Tab } from "./types";

export interface Summary extends NodeSummary {
  name: string;
  description: string;
  inputs: string[];
}

export interface Visuals {
  dashboards: Summary[];
  widgets: Summary[];
  themes: string[];
  filters: string[];
}

const settingsOf = (folder: string) => `${folder}/settings.json`;
const nameOf = (folder: string) => folder.slice(folder.lastIndexOf("/") + 1);

/** `fields` gives those to set, or null to delete the file. */
async function change(path: string, fields: (was: JsonObject) => JsonObject | null) {
  await flush();
  const { text } = await api<RepoFile>("GET", address("file", { path }));
  const was = (parsed(text) ?? {}) as JsonObject;
  const set = fields(was);
  await api("PUT", "draft/file", {
    path,
    was: text,
    ...(set ? { value: { ...was, ...set } } : { text: null }),
  });
}

/** A folder that is named after its title. Gives its path. */
async function create(parent: string, title: string, settings: JsonObject = {}) {
  const name = title.match(/[\p{L}\p{N}]+/gu)?.join("_") ?? title;
  const folder = await api<string>("POST", "folder", { parent, name });
  await change(`${folder}/metadata.json`, () => ({ title }));
  await change(settingsOf(folder), () => settings);
  return folder;
}

export async function addTab(dashboard: Pick<Dashboard, "path" | "tabs">, title: string) {
  const name = nameOf(await create(dashboard.path, title));
  await change(settingsOf(dashboard.path), () => ({
    tabs: [...dashboard.tabs.map((tab) => tab.name), name],
  }));
  return name;
}

export async function createDashboard(title: string) {
  const path = await create("visualizations/dashboards", title);
  await addTab({ path, tabs: [] }, "Overview");
  return nameOf(path);
}

export function moveTabLeft({ path, tabs }: Dashboard, tab: Tab) {
  const [names, at] = [tabs.map(({ name }) => name), tabs.indexOf(tab)];
  return change(settingsOf(path), () => ({ tabs: names.toSpliced(at, 1).toSpliced(at - 1, 0, tab.name) }));
}

export async function removeTab({ path, tabs }: Dashboard, tab: Tab) {
  await api("DELETE", address("folder", { path: tab.path }));
  await change(settingsOf(path), () => ({
    tabs: tabs.filter((each) => each !== tab).map(({ name }) => name),
  }));
}

export const setTheme = ({ path }: Dashboard, theme: string) => change(settingsOf(path), () => ({ theme }));

export async function createTheme(dashboard: Dashboard, title: string) {
  const folder = await create("visualizations/themes", title, { palette: dashboard.theme.palette });
  await setTheme(dashboard, nameOf(folder));
  return folder;
}

/** Below the others. Its file has a random name, so that two people's additions never meet. */
export function place(tab: Tab, widget: string) {
  const hash = Array.from(crypto.getRandomValues(new Uint8Array(6)), (byte) =>
    byte.toString(16).padStart(2, "0"),
  );
  const y = Math.max(0, ...tab.elements.map((element) => element.y + element.height));
  return change(`${tab.path}/canvas/${hash.join("")}.json`, () => ({
    widget,
    x: 0,
    y,
    width: COLUMNS / 2,
    height: 6,
  }));
}

export async function createWidget(tab: Tab, title: string) {
  const folder = await create("visualizations/widgets", title, { type: "bar" });
  await place(tab, nameOf(folder));
  return nameOf(folder);
}

export async function move(elements: Element[]) {
  for (const { path, x, y, width, height } of elements) await change(path, () => ({ x, y, width, height }));
}

export const remove = ({ path }: Element) => change(path, () => null);

export const addFilter = (tab: Tab, name: string) =>
  change(settingsOf(tab.path), ({ filters }) => ({ filters: [...((filters ?? []) as string[]), name] }));

export const removeFilter = (tab: Tab, name: string) =>
  change(settingsOf(tab.path), ({ filters }) => ({
    filters: (filters as string[]).filter((each) => each !== name),
  }));

export async function createFilter(tab: Tab, title: string, settings: JsonObject) {
  await addFilter(tab, nameOf(await create("visualizations/filters", title, settings)));
}

export const setLogic = (tab: Tab, logic: string) => change(settingsOf(tab.path), () => ({ logic }));

export const saveValues = ({ path }: Filter, values: Cell[]) => change(path, () => ({ values }));
