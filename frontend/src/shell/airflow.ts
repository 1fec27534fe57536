/** The Airflow page around this one. */

function host(): Window | null {
  try {
    return window.parent !== window && window.parent.document ? window.parent : null;
  } catch {
    return null;
  }
}

/** Whether this is a tab of a DAG or a task, where Airflow's own header says what is shown. */
export const isTab = new URLSearchParams(location.search).has("tab");

export const airflowAddress = (path: string) => new URL(`../${path}`, location.href).pathname;

/** Airflow's frame reaches a little below its window. */
export function stayInView() {
  const hidden = (frameElement?.getBoundingClientRect().bottom ?? 0) - (host()?.innerHeight ?? Infinity);
  if (!isTab && hidden > 0 && hidden < 20) document.body.style.paddingBottom = `${hidden}px`;
}

export function followTheme() {
  const around = host()?.document.documentElement;
  const apply = () => {
    const chosen = localStorage.getItem("theme") ?? "system";
    const byItself =
      chosen === "system" ? matchMedia("(prefers-color-scheme: dark)").matches : chosen === "dark";
    document.documentElement.className = (around?.classList.contains("dark") ?? byItself) ? "dark" : "light";
  };
  apply();
  if (around) new MutationObserver(apply).observe(around, { attributeFilter: ["class"] });
}

/** Puts this page into the browser's address, so that a reload or a shared link comes back to it. */
export function showInAddress() {
  const around = host();
  if (around && !isTab) {
    const shown = `${airflowAddress("plugin/metapipe")}${location.pathname}${location.hash}`;
    around.history.replaceState(around.history.state, "", shown);
  }
}

/** Airflow's router is not told of `showInAddress`, so it misses a return to the address that it last saw. */
export function followAddress() {
  const around = host();
  if (!around || isTab) return;
  const follow = () => {
    const { pathname, hash } = around.location;
    if (pathname.endsWith(location.pathname) && hash !== location.hash)
      location.replace(new URL(hash || "#/", location.href));
  };
  around.addEventListener("hashchange", follow);
  addEventListener("pagehide", () => around.removeEventListener("hashchange", follow));
}

/** The id of the DAG run whose page this is a tab of. */
export function runAround(): string | null {
  const run = isTab && host()?.location.pathname.match(/\/dags\/[^/]+\/runs\/([^/]+)/)?.[1];
  return run ? decodeURIComponent(run) : null;
}

/** The sandbox forbids a link to move the page around, so Airflow's router is told instead. */
export function openInAirflow(path: string) {
  const around = host();
  if (!around) return location.assign(airflowAddress(path));
  around.history.pushState(null, "", airflowAddress(path));
  around.dispatchEvent(new PopStateEvent("popstate"));
}
