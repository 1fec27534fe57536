import {
  ArrowDownWideNarrow,
  Braces,
  CalendarArrowUp,
  CalendarCheck,
  CalendarRange,
  CalendarSearch,
  ChartColumn,
  Columns3,
  Combine,
  CopyMinus,
  Funnel,
  GitFork,
  Layers2,
  LogIn,
  LogOut,
  type LucideIcon,
  PaintBucket,
  PanelTop,
  Replace,
  Rows3,
  Scissors,
  Sigma,
  SquareFunction,
  Table2,
  Ungroup,
} from "lucide-react";
import type { Json, JsonObject } from "../api/types";
import type { Place } from "../canvas/layout";
import { type Schema, type Shape, shapeOf } from "../forms/schema";

export type Block = JsonObject & { id: string; type: string; inputs?: string[]; position?: Place };

export interface BlockKind {
  title: string;
  description: string;
  mostInputs: number;
  shape: Shape;
  icon: LucideIcon | undefined;
  /** The colour, as that of a node's kind. */
  kind: string;
}

export const GROUPS: Record<string, Record<string, LucideIcon>> = {
  Tables: { input: LogIn, output: LogOut },
  Combine: {
    join: Combine,
    union: Layers2,
    aggregate: Sigma,
    window: PanelTop,
    pivot: Table2,
    unpivot: Rows3,
  },
  Rows: { filter: Funnel, sort: ArrowDownWideNarrow, remove_duplicates: CopyMinus },
  Columns: {
    fields: Columns3,
    formula: SquareFunction,
    case: GitFork,
    replace: Replace,
    coalesce: Ungroup,
    fill: PaintBucket,
    bin: ChartColumn,
    json_extract: Braces,
    text_extract: Scissors,
  },
  Dates: {
    date_parse: CalendarSearch,
    date_format: CalendarCheck,
    date_shift: CalendarArrowUp,
    date_difference: CalendarRange,
  },
};
const ICONS: Record<string, LucideIcon> = Object.assign({}, ...Object.values(GROUPS));
export const ON_THE_CANVAS = ["id", "type", "inputs", "position"];

export function blockKinds(root: Schema): Record<string, BlockKind> {
  const blocks = shapeOf(root.properties?.blocks?.items ?? {}, root);
  const variants = Object.entries(blocks.is === "variants" ? blocks.variants : {});
  return Object.fromEntries(
    variants.map(([type, shape]) => [
      type,
      {
        title: shape.schema.title ?? type,
        description: shape.schema.description ?? "",
        mostInputs: shape.schema["x-inputs"]?.max ?? Infinity,
        shape,
        icon: ICONS[type],
        kind: { input: "integration", output: "export" }[type] ?? "model",
      },
    ]),
  );
}

/** null unless the canvas can draw all of them. */
export function blocksOf(file: Json | undefined): Block[] | null {
  const blocks = file === undefined ? null : ((file as JsonObject | null)?.blocks ?? []);
  const isSound = (block: Block | null) =>
    typeof block?.id === "string" && typeof block.type === "string" && Array.isArray(block.inputs ?? []);
  return Array.isArray(blocks) && (blocks as Block[]).every(isSound) ? (blocks as Block[]) : null;
}

export function newId(type: string, blocks: Block[]): string {
  for (let number = 1; ; number++) {
    const id = number === 1 ? type : `${type}_${number}`;
    if (blocks.every((block) => block.id !== id)) return id;
  }
}

/** With its fields in the order that a person would write them. */
export function tidy({ id, type, inputs, position, ...rest }: Block): Block {
  return { id, type, ...(inputs?.length && { inputs }), ...rest, ...(position && { position }) } as Block;
}

/** A few words on what it is set to do. */
export function gist(block: Block): string {
  const words = (value: Json | undefined): string[] =>
    typeof value === "object"
      ? Object.values(value ?? {}).flatMap(words)
      : [String(value).replaceAll("_", " ")];
  if (block.note ?? block.from ?? block.table) return String(block.note ?? block.from ?? block.table);
  if (block.type === "join") return [block.how ?? "left", "on", ...new Set(words(block.on))].join(" ");
  if (block.type === "aggregate" && block.group_by) return `by ${words(block.group_by).join(", ")}`;
  return Object.entries(block)
    .flatMap(([key, value]) => (ON_THE_CANVAS.includes(key) ? [] : words(value)))
    .join(" ");
}
