import { ArrowUpDown, ListChecks } from "lucide-react";
import { useMemo } from "react";
import { useNavigate } from "react-router-dom";
import { useApi } from "../api/client";
import { flush } from "../api/files";
import { Inspector } from "../canvas/parts";
import { Suggestions } from "../forms/inputs";
import { SchemaForm } from "../forms/SchemaForm";
import { without } from "../forms/schema";
import { folderLink } from "../shell/links";
import { Notice } from "../widgets/feedback";
import { useBlockResult } from "./BlockResult";
import { type Block, type BlockKind, gist, ON_THE_CANVAS } from "./blocks";

export interface Problem {
  /** Its place in the file's list. */
  block: number | null;
  message: string;
  hint: string;
}

interface Props {
  model: string;
  block: Block;
  blocks: Block[];
  kind: BlockKind | undefined;
  problems: Problem[];
  onChange?: (block: Block) => void;
  onRemove?: () => void;
  onClose: () => void;
}

export function BlockInspector({ model, block, blocks, kind, problems, onChange, onRemove, onClose }: Props) {
  const tables = useApi<Record<string, string[]>>("tables").data ?? {};
  const inputs = (block.inputs ?? []).map((id) => blocks.find((each) => each.id === id));
  const results = [useBlockResult(model, inputs[0]?.id), useBlockResult(model, inputs[1]?.id)];
  const columns = results.map(
    ({ rows }, at) =>
      rows.data?.columns.map((column) => column.name) ?? tables[String(inputs[at]?.from)] ?? [],
  );
  const shape = useMemo(() => kind && without(kind.shape, ON_THE_CANVAS), [kind]);
  const navigate = useNavigate();
  const openTests = () =>
    flush().then(() =>
      navigate(folderLink(`models/${model}/${String(block.table).toLowerCase()}`, "tests.json")),
    );
  return (
    <Inspector title={kind?.title ?? block.type} {...{ onClose, onRemove }}>
      <p className="muted">{kind?.description}</p>
      {block.type === "join" && inputs[0] && inputs[1] && (
        <div className="row">
          <div className="grow">
            <div className="clamp">First: {gist(inputs[0])}</div>
            <div className="clamp">Second: {gist(inputs[1])}</div>
          </div>
          {onChange && (
            <button
              type="button"
              className="icon"
              title="Swap the inputs"
              onClick={() => onChange({ ...block, inputs: block.inputs?.toReversed() })}
            >
              <ArrowUpDown />
            </button>
          )}
        </div>
      )}
      {shape && (
        <Suggestions value={{ columns, tables: Object.keys(tables) }}>
          <SchemaForm
            shape={shape}
            value={block}
            onChange={onChange && ((next) => onChange(next as Block))}
          />
        </Suggestions>
      )}
      {problems.map(({ message, hint }) => (
        <Notice key={message} tone="warning">
          {message}
          <div className="muted">{hint}</div>
        </Notice>
      ))}
      {block.type === "output" && block.table && (
        <button type="button" onClick={openTests}>
          <ListChecks /> Tests and settings
        </button>
      )}
    </Inspector>
  );
}
