/** A consolidated table: each block beside the raw blocks that it was merged from. */
import { useState } from "react";
import { parsed } from "../api/files";
import type { Json, Rows } from "../api/types";
import { StatusBadge } from "../widgets/badges";
import { Combo } from "../widgets/Combo";
import { Loaded, Notice } from "../widgets/feedback";
import { RowsTable, Value } from "../widgets/RowsTable";
import { Tabs } from "../widgets/Tabs";
import { listed } from "../widgets/text";
import type { NodeDetails } from "./Overview";
import { useWarehouse } from "./warehouse";

interface Explanation {
  status: "published" | "violated" | "incomplete";
  raw: { feed: string; observed_at: string | null; violated: boolean }[];
  points: { point: string; value: Json; values: Json[]; used: number[]; reason: string }[];
  violations: { feed: string | null; point: string; stage: string; rule: string; value: Json }[];
}

export function Blocks({ node, points }: { node: NodeDetails; points: string[] }) {
  const [list, setList] = useState<"preview" | "violations">("preview");
  const [identity, setIdentity] = useState(points.map(() => ""));
  const rows = useWarehouse<Rows>(node, list);
  function choose({ columns }: Rows, row: Json[]) {
    const cell = (name: string) => String(row[columns.findIndex((column) => column.name === name)] ?? "");
    if (list === "preview") return setIdentity(points.map(cell));
    setIdentity(points.length > 1 ? listed(parsed(cell("identity"))).map(String) : [cell("identity")]);
  }
  const isChosen = identity.length === points.length && identity.every(Boolean);
  return (
    <>
      <div className="row wrap">
        <Tabs
          look="segments"
          tabs={{ preview: "Published", violations: "Violations" }}
          current={list}
          onChange={(next) => {
            setList(next);
            setIdentity(points.map(() => ""));
          }}
        />
        <span className="muted push">Click a row to see how it came about, or name it:</span>
        {points.map((point, at) => (
          <Combo
            key={point}
            label={point}
            placeholder={point}
            options={[]}
            value={identity[at] ?? ""}
            onChange={(value) =>
              setIdentity(points.map((_, each) => (each === at ? value : (identity[each] ?? ""))))
            }
          />
        ))}
      </div>
      {isChosen && <Explained key={identity.join()} node={node} identity={identity} />}
      <Loaded query={rows}>{(data) => <RowsTable {...data} onChoose={(row) => choose(data, row)} />}</Loaded>
    </>
  );
}

function Explained({ node, identity }: { node: NodeDetails; identity: string[] }) {
  const query = new URLSearchParams(identity.map((value) => ["identity", value]));
  const explanation = useWarehouse<Explanation>(node, `explanation?${query}`);
  return (
    <Loaded query={explanation}>
      {({ status, raw, points, violations }) => (
        <section className="card padded stack" aria-label="Block" ref={reveal}>
          <div className="row">
            <h2>{identity.join(", ")}</h2>
            <StatusBadge status={status} />
          </div>
          <div className="scroll">
            <table className="list compact">
              <thead>
                <tr>
                  <th>Point</th>
                  {raw.map(({ feed, observed_at, violated }, at) => (
                    <th key={at} title={observed_at ?? undefined}>
                      {feed} {violated && <StatusBadge status="violated" />}
                    </th>
                  ))}
                  <th>Published</th>
                  <th>Why</th>
                </tr>
              </thead>
              <tbody>
                {points.map(({ point, value, values, used, reason }) => (
                  <tr key={point}>
                    <td className="mono">{point}</td>
                    {values.map((each, at) => (
                      <td key={at} className={used.includes(at) ? "used" : "muted"}>
                        <Value of={each} />
                      </td>
                    ))}
                    <td className="strong">
                      <Value of={value} />
                    </td>
                    <td className="muted">{reason}</td>
                  </tr>
                ))}
              </tbody>
            </table>
          </div>
          {violations.map(({ feed, point, rule, value }, index) => (
            <Notice key={index} tone="warning">
              {feed ?? "After merging"}: <code>{point}</code> is <Value of={value} />, which breaks{" "}
              <code>{rule}</code>
            </Notice>
          ))}
        </section>
      )}
    </Loaded>
  );
}

const reveal = (element: HTMLElement | null) => void element?.scrollIntoView({ block: "nearest" });
