import { GitCommitHorizontal } from "lucide-react";
import { useState } from "react";
import { useApi } from "../api/client";
import type { Commit } from "../api/types";
import { Diff } from "../widgets/Diff";
import { Empty, Loaded } from "../widgets/feedback";
import { When } from "../widgets/text";

export function GitHistory({ node }: { node: string }) {
  const path = `nodes/${encodeURIComponent(node)}/commits`;
  const commits = useApi<Commit[]>(path);
  return (
    <Loaded query={commits}>
      {(found) =>
        found.length ? (
          <div className="card folds">
            {found.map((commit, index) => (
              <CommitFold key={commit.commit} commit={commit} path={path} isFirst={index === 0} />
            ))}
          </div>
        ) : (
          <Empty icon={GitCommitHorizontal} title="No commits yet" />
        )
      }
    </Loaded>
  );
}

function CommitFold({ commit, path, isFirst }: { commit: Commit; path: string; isFirst: boolean }) {
  const [isOpen, setOpen] = useState(isFirst);
  const diff = useApi<string>(isOpen ? `${path}/${commit.commit}` : null);
  return (
    <details open={isOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <span className="strong">{commit.subject}</span>
        <span className="muted">
          {commit.author}, <When time={commit.time} />
        </span>
        <span className="muted mono push">{commit.commit.slice(0, 7)}</span>
      </summary>
      <div>{isOpen && <Loaded query={diff}>{(text) => <Diff text={text} />}</Loaded>}</div>
    </details>
  );
}
