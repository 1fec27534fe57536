import { CircleCheck } from "lucide-react";
import { useApi } from "../api/client";
import { useAppState } from "../api/state";
import type { Diagnostic } from "../api/types";
import { Diagnostics } from "../widgets/Diagnostics";
import { Empty, Loaded } from "../widgets/feedback";
import { counted } from "../widgets/text";

export default function ProblemsPage() {
  const { errors, warnings, changes } = useAppState();
  const problems = useApi<Diagnostic[]>("problems");
  return (
    <div className="page narrow">
      <Loaded query={problems}>
        {(found) =>
          found.length ? (
            <>
              <div>
                <h1>{`${counted(errors, "error")}, ${counted(warnings, "warning")}`}</h1>
                <p className="muted">
                  {changes > 0 && "Your draft is included. "}An error stops only its own asset.
                  {found.length < errors + warnings && ` These are the first ${found.length}.`}
                </p>
              </div>
              <Diagnostics of={found} />
            </>
          ) : (
            <Empty icon={CircleCheck} title="No problems">
              Every file of the repository is sound.
            </Empty>
          )
        }
      </Loaded>
    </div>
  );
}
