import { Plus } from "lucide-react";
import { useState } from "react";
import { useNavigate } from "react-router-dom";
import { api, useAction } from "../api/client";
import { useAppState } from "../api/state";
import { fileLink, folderLink, orchestrationLink, uiModelLink } from "../shell/links";
import { Dialog } from "../widgets/Dialog";
import { Field } from "../widgets/Field";
import { Failure } from "../widgets/feedback";
import { humanized } from "../widgets/text";
import { useFolder } from "./types";

const TYPES: Record<string, string> = { sql: "SQL", ui: "UI model", rest: "REST API", null: "Nowhere" };

export function NewButton({ parent, label }: { parent: string; label: string }) {
  const [isOpen, setOpen] = useState(false);
  // Until this is known, the dialog couldn't act on Enter.
  const adds = useFolder(parent).data?.adds;
  if (useAppState().read_only) return null;
  return (
    <>
      <button type="button" disabled={!adds} onClick={() => setOpen(true)}>
        <Plus /> {label}
      </button>
      {isOpen && <NewDialog parent={parent} title={label} onClose={() => setOpen(false)} />}
    </>
  );
}

function NewDialog({ parent, title, onClose }: { parent: string; title: string; onClose: () => void }) {
  const adds = useFolder(parent).data?.adds;
  const [name, setName] = useState("");
  const [chosen, choose] = useState<string>();
  const type = chosen ?? adds?.types[0];
  const navigate = useNavigate();
  const create = useAction(() => api<string>("POST", "folder", { parent, name, type }));
  function show(path: string) {
    onClose();
    if (parent === "orchestrations") navigate(orchestrationLink(path.slice(parent.length + 1)));
    else if (type === "ui") navigate(uiModelLink(path));
    else navigate(adds?.noun === "file" ? fileLink(path) : folderLink(path));
  }
  const isReady = adds && name.trim() && !create.isPending;
  const submit = () => isReady && create.mutate(undefined, { onSuccess: show });
  const actions = (
    <button type="button" className="primary push" disabled={!isReady} onClick={submit}>
      Create
    </button>
  );
  return (
    <Dialog title={title} onClose={onClose} actions={actions}>
      <Field
        label="Name"
        help={
          adds?.noun === "file"
            ? "Ending in `.jsonnet`, `.libsonnet` or `.py`."
            : "Letters, digits, `_` and `-`."
        }
      >
        {(id) => (
          <input
            data-focus
            id={id}
            autoComplete="off"
            value={name}
            onChange={(event) => setName(event.target.value)}
            onKeyDown={(event) => event.key === "Enter" && submit()}
          />
        )}
      </Field>
      <div className="choices" role="radiogroup" aria-label="Type">
        {adds?.types.map((each) => (
          <label key={each} className="check card">
            <input type="radio" name="type" checked={each === type} onChange={() => choose(each)} />
            {TYPES[each] ?? humanized(each)}
          </label>
        ))}
      </div>
      <Failure of={create} />
    </Dialog>
  );
}
