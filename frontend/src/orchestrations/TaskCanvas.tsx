import { MousePointerClick } from "lucide-react";
import { useMemo } from "react";
import { type Arrow, Canvas, type Card, type Editing } from "../canvas/Canvas";
import { arranged, freePlace, type Place } from "../canvas/layout";
import { CardFace } from "../canvas/parts";
import { StatusBadge, toneOf } from "../widgets/badges";
import { Empty } from "../widgets/feedback";
import { counted } from "../widgets/text";
import { SkipBox } from "./inspectors";
import type { Edit, Orchestration } from "./types";

interface Props {
  orchestration: Orchestration;
  /** Of the last run's tasks. */
  states: Map<string, string> | undefined;
  selected: string | null;
  onSelect: (id: string | null) => void;
  edit: Edit | undefined;
}

const SIZE = { width: 220, height: 88 };

function drawing({ tasks, emails, settings }: Orchestration) {
  const arrows: Arrow[] = [
    ...tasks.flatMap((task) =>
      task.parents.map((source) => {
        const isRemovable = task.added_parents.includes(source);
        return { source, target: task.id, isRemovable, look: isRemovable ? "added" : undefined };
      }),
    ),
    ...emails.flatMap(({ id, watched }) =>
      (watched ?? []).map((source) => ({ source, target: id, isRemovable: true, look: "mail" })),
    ),
  ];
  const ids = [...tasks, ...emails].map(({ id }) => id);
  const saved = (settings.canvas ?? {}) as Record<string, Place>;
  // A mail that watches every node has no arrows, and stands after the last one.
  const last = tasks.at(-1)?.id ?? "";
  const unseen = emails.filter(({ watched }) => !watched).map(({ id }) => ({ source: last, target: id }));
  const automatic = arranged(
    ids.map((id) => ({ id, ...SIZE })),
    [...arrows, ...unseen],
  );
  const taken = ids.flatMap((id) => saved[id] ?? []);
  const places = new Map<string, Place>();
  for (const id of ids) {
    const place = saved[id] ?? freePlace(automatic[id] as Place, taken, SIZE);
    places.set(id, place);
    taken.push(place);
  }
  return { arrows, places };
}

export function TaskCanvas({ orchestration, states, selected, onSelect, edit }: Props) {
  const { tasks, emails } = orchestration;
  const { arrows, places } = useMemo(() => drawing(orchestration), [orchestration]);
  const cards: Card[] = [
    ...tasks.map((task) => {
      const status = task.problem ? "broken" : (states?.get(task.id) ?? task.status);
      const content = (
        <>
          <CardFace kind={task.kind} title={task.id}>
            <StatusBadge status={status} />
          </CardFace>
          <footer className="row">
            <SkipBox task={task} edit={edit} />
            {task.mode === "full" && <span className="chip push">full</span>}
          </footer>
        </>
      );
      return { id: task.id, ...SIZE, place: places.get(task.id) as Place, look: toneOf(status), content };
    }),
    ...emails.map(({ id, to, watched }) => ({
      id,
      place: places.get(id) as Place,
      hasOutput: false,
      look: "mail",
      content: (
        <CardFace kind="email" title={to.join(", ") || "No recipient yet"}>
          Watches {watched ? counted(watched.length, "node") : "every node"}
        </CardFace>
      ),
    })),
  ];
  const editing: Editing | undefined = edit && {
    move: (moved) => edit("move", { places: moved }),
    connect: (source, target) => edit("connect", { source, target }),
    disconnect: (source, target) => edit("disconnect", { source, target }),
    remove: (node) => edit("remove", { node }),
    drop(item, place) {
      edit("add", { select: item });
      if (!item.startsWith("+")) edit("move", { places: { [item]: place } });
    },
  };
  return (
    <Canvas {...{ cards, arrows, selected, onSelect, editing }} openingZoom={0.75}>
      {!cards.length && !orchestration.diagnostics.length && (
        <Empty icon={MousePointerClick} title="Add what this orchestration runs">
          With Auto Generate, pick the last table, and all that it needs comes along.
        </Empty>
      )}
    </Canvas>
  );
}
