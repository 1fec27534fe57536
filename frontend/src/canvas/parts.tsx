import { type LucideIcon, Trash2, X } from "lucide-react";
import type { ReactNode } from "react";
import { KindIcon } from "../widgets/badges";
import { DRAGGED } from "./Canvas";

interface Face {
  kind: string | null;
  icon?: LucideIcon;
  title: string;
  children?: ReactNode;
}

export function CardFace({ kind, icon, title, children }: Face) {
  return (
    <div className="face">
      <KindIcon kind={kind} icon={icon} />
      <div>
        <div className="strong clamp" title={title}>
          {title}
        </div>
        <div className="row tight muted">{children}</div>
      </div>
    </div>
  );
}

/** It is added by a click, or by dragging it onto the canvas. */
export function PaletteItem(
  props: Face & { item: string; onAdd: (item: string) => void; disabled?: boolean },
) {
  return (
    <button
      type="button"
      className="palette-item"
      aria-label={`Add ${props.title}`}
      disabled={props.disabled}
      draggable={!props.disabled}
      onDragStart={(event) => event.dataTransfer.setData(DRAGGED, props.item)}
      onClick={() => props.onAdd(props.item)}
    >
      <KindIcon kind={props.kind} icon={props.icon} />
      <span className="clamp">{props.title}</span>
      {props.children}
    </button>
  );
}

interface InspectorProps {
  title: string;
  onClose: () => void;
  onRemove?: () => void;
  children: ReactNode;
}

export function Inspector({ title, onClose, onRemove, children }: InspectorProps) {
  return (
    <aside className="inspector stack" aria-label="Selection">
      <div className="row tight">
        <h2 className="clamp grow">{title}</h2>
        {onRemove && (
          <button
            type="button"
            className="icon danger"
            aria-label="Remove from the canvas"
            title="Remove"
            onClick={onRemove}
          >
            <Trash2 />
          </button>
        )}
        <button type="button" className="icon" aria-label="Close" onClick={onClose}>
          <X />
        </button>
      </div>
      {children}
    </aside>
  );
}
