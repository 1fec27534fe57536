import { FileJson, LayoutGrid, MousePointerClick } from "lucide-react";
import { useMemo, useState } from "react";
import { Link, useParams } from "react-router-dom";
import { useApi } from "../api/client";
import { useFile } from "../api/files";
import { useAppState } from "../api/state";
import type { JsonObject } from "../api/types";
import { type Arrow, Canvas, type Card, type Editing } from "../canvas/Canvas";
import { arranged, freePlace, type Place } from "../canvas/layout";
import { CardFace, PaletteItem } from "../canvas/parts";
import { GeneratedNotice } from "../editor/GeneratedNotice";
import type { Schema } from "../forms/schema";
import { fileLink, folderLink } from "../shell/links";
import { Empty, Loaded, Notice } from "../widgets/feedback";
import { BlockInspector, type Problem } from "./BlockInspector";
import { BlockResult } from "./BlockResult";
import { type Block, type BlockKind, blockKinds, blocksOf, GROUPS, gist, newId, tidy } from "./blocks";

const SIZE = { width: 180, height: 58 };
const STEP = 240;

export default function UiModelPage() {
  const { name = "" } = useParams();
  const path = `models/${name}/ui-model.json`;
  const { query, value, change } = useFile(path);
  const schema = useApi<Schema>("ui-models/blocks");
  const kinds = useMemo(() => schema.data && blockKinds(schema.data), [schema.data]);
  const { read_only } = useAppState();
  const blocks = blocksOf(value);
  const save = (next: Block[]) => change({ value: { ...(value as JsonObject), blocks: next.map(tidy) } });
  return (
    <Loaded query={query}>
      {({ generated_by }) =>
        blocks && value ? (
          kinds && (
            <Workbench
              {...{ name, blocks, kinds, generated_by }}
              save={read_only || generated_by ? undefined : save}
            />
          )
        ) : (
          <div className="page">
            <Notice tone="error">
              <Link to={fileLink(path)}>{path}</Link> is missing, or can't be drawn. Mend it as text.
            </Notice>
          </div>
        )
      }
    </Loaded>
  );
}

interface Props {
  name: string;
  blocks: Block[];
  kinds: Record<string, BlockKind>;
  generated_by: string | null;
  save: ((blocks: Block[]) => void) | undefined;
}

function Workbench({ name, blocks, kinds, generated_by, save }: Props) {
  const [selected, select] = useState<string | null>(null);
  const problems = useApi<Problem[]>(`ui-models/${encodeURIComponent(name)}/problems`).data ?? [];
  const block = blocks.find(({ id }) => id === selected);
  const problemsOf = (own: Block) => problems.filter((problem) => problem.block === blocks.indexOf(own));
  const arrows: Arrow[] = blocks.flatMap(({ id, type, inputs = [] }) =>
    inputs.map((source, at) => ({
      source,
      target: id,
      isRemovable: true,
      label: type === "join" ? ["first", "second"][at] : undefined,
    })),
  );
  const layout = () =>
    arranged(
      blocks.map(({ id }) => ({ id, ...SIZE })),
      arrows,
    );
  const automatic = blocks.every((each) => each.position) ? {} : layout();
  const placeOf = (each: Block) => each.position ?? (automatic[each.id] as Place);
  const update = (edit: (block: Block) => Block) => save?.(blocks.map(edit));
  const move = (places: Record<string, Place>) =>
    update((each) => ({ ...each, position: places[each.id] ?? each.position }));

  /** It follows the selected block. A join or union also takes another loose end. */
  function add(type: string, dropped?: Place) {
    const most = kinds[type]?.mostInputs ?? 0;
    const ends = blocks.filter(
      (each) =>
        each.type !== "output" && (each === block || !arrows.some((arrow) => arrow.source === each.id)),
    );
    const chosen = ends
      .toSorted((a, b) => Number(b === block) - Number(a === block))
      .slice(0, Math.min(most, 2));
    const parents = dropped ? [] : blocks.filter((each) => chosen.includes(each));
    const places = parents.map(placeOf);
    const y = Math.round(places.reduce((sum, place) => sum + place.y, 0) / (places.length || 1));
    const wanted = { x: Math.max(0, ...places.map((place) => place.x + STEP)), y };
    const position = dropped ?? freePlace(wanted, blocks.map(placeOf), { ...SIZE, height: SIZE.height + 20 });
    const id = newId(type, blocks);
    save?.([...blocks, { id, type, inputs: parents.map((parent) => parent.id), position }]);
    select(id);
  }

  const unlinked = (each: Block, source: string) => ({
    ...each,
    inputs: each.inputs?.filter((input) => input !== source),
  });
  const editing: Editing | undefined = save && {
    move,
    drop: add,
    connect: (source, target) =>
      update((each) => {
        if (each.id !== target || each.inputs?.includes(source)) return each;
        return {
          ...each,
          inputs: [...(each.inputs ?? []).slice(0, (kinds[each.type]?.mostInputs ?? 1) - 1), source],
        };
      }),
    disconnect: (source, target) => update((each) => (each.id === target ? unlinked(each, source) : each)),
    remove: (id) => save(blocks.filter((each) => each.id !== id).map((each) => unlinked(each, id))),
  };
  const cards: Card[] = blocks.map((each) => ({
    id: each.id,
    ...SIZE,
    place: placeOf(each),
    look: problemsOf(each).length ? "warning" : "",
    hasInput: each.type !== "input",
    hasOutput: each.type !== "output",
    content: (
      <CardFace
        kind={kinds[each.type]?.kind ?? null}
        icon={kinds[each.type]?.icon}
        title={kinds[each.type]?.title ?? each.type}
      >
        <span className="clamp">{problemsOf(each).length ? "Not finished" : gist(each)}</span>
      </CardFace>
    ),
  }));
  return (
    <div className="workbench">
      <div className="toolbar">
        <h1>{name}</h1>
        <span className="chip">UI model</span>
        {save && (
          <button type="button" className="push" onClick={() => move(layout())}>
            <LayoutGrid /> Arrange
          </button>
        )}
        <Link className={`button ${save ? "" : "push"}`} to={folderLink(`models/${name}`, "metadata.json")}>
          <FileJson /> Files
        </Link>
      </div>
      <div className="notices">
        <GeneratedNotice by={generated_by} />
      </div>
      <div className="panes">
        {save && <BlockPalette kinds={kinds} onAdd={add} />}
        <div className="workbench grow">
          <Canvas {...{ cards, arrows, selected, editing }} onSelect={select}>
            {!blocks.length && (
              <Empty icon={MousePointerClick} title="Start with an Input block">
                Each block that you add follows the selected one. End with an Output.
              </Empty>
            )}
          </Canvas>
          {block && <BlockResult key={block.id} model={name} block={block.id} />}
        </div>
        {block && (
          <BlockInspector
            key={block.id}
            {...{ block, blocks }}
            model={name}
            kind={kinds[block.type]}
            problems={problemsOf(block)}
            onChange={save && ((next) => update((each) => (each === block ? next : each)))}
            onRemove={editing && (() => editing.remove(block.id))}
            onClose={() => select(null)}
          />
        )}
      </div>
    </div>
  );
}

function BlockPalette({ kinds, onAdd }: { kinds: Record<string, BlockKind>; onAdd: (type: string) => void }) {
  return (
    <aside className="palette slim" aria-label="Blocks to add">
      <div className="scroll">
        {Object.entries(GROUPS).map(([group, types]) => (
          <section key={group}>
            <h3>{group}</h3>
            {Object.keys(types).map((type) => {
              const kind = kinds[type];
              return (
                kind && (
                  <PaletteItem
                    key={type}
                    item={type}
                    title={kind.title}
                    icon={kind.icon}
                    kind={kind.kind}
                    onAdd={onAdd}
                  />
                )
              );
            })}
          </section>
        ))}
      </div>
    </aside>
  );
}
