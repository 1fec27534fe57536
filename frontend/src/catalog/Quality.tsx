import { Pencil } from "lucide-react";
import { Link } from "react-router-dom";
import { useAppState } from "../api/state";
import { folderLink } from "../shell/links";
import { StatusBadge } from "../widgets/badges";
import { Code } from "../widgets/Code";
import { number } from "../widgets/text";
import type { NodeDetails } from "./Overview";

const IN_THE_NAME = ["type", "name", "column", "columns"];

export function Quality({ node }: { node: NodeDetails }) {
  const { read_only } = useAppState();
  const edit = (file: string, label: string) =>
    !read_only && (
      <Link className="button push" to={folderLink(node.path, file)}>
        <Pencil /> {label}
      </Link>
    );
  return (
    <>
      <div className="row">
        <h2>Tests</h2>
        {edit("tests.json", "Edit tests")}
      </div>
      {node.tests.length ? (
        <table className="list">
          <thead>
            <tr>
              <th>Test</th>
              <th>Settings</th>
              <th className="number">Failing rows</th>
              <th>In the last job</th>
            </tr>
          </thead>
          <tbody>
            {node.tests.map((test, index) => {
              const result = node.results.find((found) => found.name === test.name);
              const settings = Object.entries(test.settings).filter(([key]) => !IN_THE_NAME.includes(key));
              return (
                <tr key={index}>
                  <td className="mono">{test.name}</td>
                  <td className="muted">
                    {settings.map(([key, value]) => `${key}: ${JSON.stringify(value)}`).join(", ")}
                  </td>
                  <td className="number">{result && number(result.failing_rows)}</td>
                  <td>
                    <StatusBadge status={result?.status ?? null} />
                  </td>
                </tr>
              );
            })}
          </tbody>
        </table>
      ) : (
        <p className="muted">No tests yet. A table is published only when its tests pass.</p>
      )}
      <div className="row">
        <h2>Contract</h2>
        {edit(node.contract?.name ?? "contract.yaml", "Edit contract")}
      </div>
      {node.contract ? <Code {...node.contract} /> : <p className="muted">No contract yet.</p>}
    </>
  );
}
