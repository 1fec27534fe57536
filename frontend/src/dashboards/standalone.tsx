/** The page that `metapipe dashboard` writes. All that it shows is in the file. */
import { useSyncExternalStore } from "react";
import { createRoot } from "react-dom/client";
import "../styles/theme.css";
import "../styles/controls.css";
import "../styles/layout.css";
import "../styles/content.css";
import { Choices, FilterBar } from "./FilterBar";
import { addressOf, chosenIn, Frame, tabIn } from "./Frame";
import { Grid } from "./Grid";
import { Tile } from "./Tile";
import type { Chosen, Dashboard, Results, Tab } from "./types";

interface View {
  chosen: Chosen;
  results: Results;
}

interface Content {
  dashboard: Dashboard;
  written: string;
  tabs: Record<string, { choices: Chosen; views: [View, ...View[]] }>;
}

const { dashboard, written, tabs }: Content = JSON.parse(
  document.getElementById("content")?.textContent ?? "",
);

function watchAddress(changed: () => void) {
  addEventListener("hashchange", changed);
  return () => removeEventListener("hashchange", changed);
}

function go(tab: string, chosen: Chosen) {
  location.hash = addressOf(tab, chosen).toString();
}

function Page() {
  const address = new URLSearchParams(useSyncExternalStore(watchAddress, () => location.hash.slice(1)));
  const [tab, chosen] = [tabIn(address, dashboard), chosenIn(address)];
  const time = new Date(written).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" });
  return (
    <Frame
      {...{ dashboard, tab }}
      onTab={(name) => go(name, chosen)}
      actions={<small className="muted">As of {time}</small>}
    >
      {tab && <TabView key={tab.name} {...{ tab, chosen }} />}
    </Frame>
  );
}

function TabView({ tab, chosen }: { tab: Tab; chosen: Chosen }) {
  const { choices, views } = tabs[tab.name] as Content["tabs"][string];
  const key = (values: Chosen) => JSON.stringify(Object.keys(choices).map((name) => values[name] ?? []));
  const view = views.find((each) => key(each.chosen) === key(chosen)) ?? views[0];
  const filters = tab.filters.filter(({ name, values }) => choices[name] || values.length);
  return (
    <>
      <FilterBar
        tab={{ ...tab, filters }}
        chosen={view.chosen}
        onChange={(next) => go(tab.name, next)}
        control={(filter, values, set) => {
          const offered = choices[filter.name];
          return offered && <Choices {...{ filter, values, set }} choices={offered} isSingle />;
        }}
      />
      <Grid elements={tab.elements}>
        {({ widget }) => (
          <Tile name={widget} widget={dashboard.widgets[widget]} result={view.results[widget]} />
        )}
      </Grid>
    </>
  );
}

const darkness = matchMedia("(prefers-color-scheme: dark)");
const follow = () => document.documentElement.classList.toggle("dark", darkness.matches);
darkness.addEventListener("change", follow);
follow();
createRoot(document.getElementById("root") as HTMLElement).render(<Page />);
