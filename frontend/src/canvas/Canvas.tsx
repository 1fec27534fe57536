import {
  Background,
  Controls,
  type Edge,
  Handle,
  MarkerType,
  type Node,
  type NodeProps,
  Position,
  ReactFlow,
  ReactFlowProvider,
  useReactFlow,
} from "@xyflow/react";
import { type ReactNode, useEffect, useMemo, useRef, useState } from "react";
import { CARD, type Place } from "./layout";
import "@xyflow/react/dist/style.css";
import "../styles/canvas.css";

export interface Card {
  id: string;
  place: Place;
  content: ReactNode;
  /** Classes: its tone, and `focus`. */
  look?: string;
  width?: number;
  height?: number;
  hasInput?: boolean;
  hasOutput?: boolean;
}

export interface Arrow {
  source: string;
  target: string;
  look?: string;
  label?: string;
  isRemovable?: boolean;
}

export interface Editing {
  move(places: Record<string, Place>): void;
  connect(source: string, target: string): void;
  disconnect(source: string, target: string): void;
  remove(id: string): void;
  /** Something from a palette was dropped. */
  drop(item: string, place: Place): void;
}

interface Props {
  cards: Card[];
  arrows: Arrow[];
  selected?: string | null;
  onSelect: (id: string | null) => void;
  editing?: Editing;
  /** It opens no smaller than this, from its top left, even if not all of it then shows. */
  openingZoom?: number;
  children?: ReactNode;
}

type CardNode = Node<{ card: Card }>;

export const DRAGGED = "application/x-metapipe";
const MARGIN = 28;
const FIT = { padding: `${MARGIN}px`, maxZoom: 1 } as const;
const nodeTypes = { card: CardView };

function CardView({ id, data: { card }, selected }: NodeProps<CardNode>) {
  return (
    <div className={`canvas-card ${card.look ?? ""} ${selected ? "focus" : ""}`} data-card={id}>
      {card.hasInput !== false && <Handle type="target" position={Position.Left} />}
      {card.content}
      {card.hasOutput !== false && <Handle type="source" position={Position.Right} />}
    </div>
  );
}

export const Canvas = (props: Props) => (
  <ReactFlowProvider>
    <Flow {...props} />
  </ReactFlowProvider>
);

function Flow({ cards, arrows, selected, onSelect, editing, openingZoom, children }: Props) {
  const flow = useReactFlow();
  const [nodes, setNodes] = useState<CardNode[]>([]);
  const [chosenArrow, setChosenArrow] = useState<string | null>(null);
  const frame = useRef<HTMLDivElement>(null);
  const given = useRef(new Map<string, Place>());

  useEffect(() => {
    const before = given.current;
    given.current = new Map(cards.map((card) => [card.id, card.place]));
    setNodes((shown) => {
      const known = new Map(shown.map((node) => [node.id, node]));
      return cards.map((card) => {
        const [node, last] = [known.get(card.id), before.get(card.id)];
        // A card that was dragged stays there while its new place is being saved.
        const stays = node && last?.x === card.place.x && last.y === card.place.y;
        return {
          ...node,
          id: card.id,
          type: "card",
          data: { card },
          position: stays ? node.position : card.place,
          width: card.width ?? CARD.width,
          height: card.height ?? CARD.height,
          selected: card.id === selected,
        };
      });
    });
  }, [cards, selected]);

  const shown = nodes.map((node) => node.id).join();
  const leastZoom = useRef(openingZoom);
  useEffect(() => {
    if (!shown) return;
    const minZoom = leastZoom.current;
    leastZoom.current = undefined;
    void flow.fitView({ ...FIT, minZoom }).then(() => {
      if (!minZoom) return;
      const [{ x, y, zoom }, corner] = [flow.getViewport(), flow.getNodesBounds(flow.getNodes())];
      const inView = (shift: number, edge: number) => Math.max(shift, MARGIN - edge * zoom);
      void flow.setViewport({ x: inView(x, corner.x), y: inView(y, corner.y), zoom });
    });
  }, [shown, flow]);

  // A panel opens with the selection, and may cover the very card that was clicked.
  useEffect(() => {
    const timer = setTimeout(() => {
      const card = frame.current
        ?.querySelector(`[data-card="${CSS.escape(selected ?? "")}"]`)
        ?.getBoundingClientRect();
      const room = frame.current?.getBoundingClientRect();
      if (card && room && (card.right > room.right || card.bottom > room.bottom))
        void flow.fitView({ ...FIT, duration: 200 });
    }, 100);
    return () => clearTimeout(timer);
  }, [selected, flow]);

  const edges = useMemo(
    () =>
      arrows.map(({ source, target, look, label, isRemovable }): Edge => {
        const id = `${source} → ${target}`;
        return {
          ...{ id, source, target, label },
          className: look,
          selected: id === chosenArrow,
          selectable: Boolean(editing && isRemovable),
          deletable: Boolean(isRemovable),
          markerEnd: { type: MarkerType.ArrowClosed, color: "var(--edge)" },
        };
      }),
    [arrows, chosenArrow, editing],
  );

  return (
    <div ref={frame} className={`canvas ${editing ? "editable" : ""}`}>
      <ReactFlow
        {...{ nodes, edges, nodeTypes }}
        minZoom={0.08}
        nodesDraggable={Boolean(editing)}
        nodesConnectable={Boolean(editing)}
        selectNodesOnDrag={false}
        connectionRadius={40}
        deleteKeyCode={editing ? ["Delete", "Backspace"] : null}
        onNodesChange={(changes) => setNodes((current) => changes.applyTo(current))}
        onNodeClick={(_, node) => {
          setChosenArrow(null);
          onSelect(node.id);
        }}
        onEdgeClick={(_, edge) => {
          setChosenArrow(edge.deletable ? edge.id : null);
          if (editing) onSelect(null);
        }}
        onPaneClick={() => {
          setChosenArrow(null);
          onSelect(null);
        }}
        onNodeDragStop={(_, __, moved) =>
          editing?.move(Object.fromEntries(moved.map((n) => [n.id, rounded(n.position)])))
        }
        onConnect={({ source, target }) => source !== target && editing?.connect(source, target)}
        onBeforeDelete={async (doomed) => {
          if (document.querySelector("dialog[open]")) return false;
          const [node, edge] = [doomed.nodes[0], doomed.edges[0]];
          if (node) editing?.remove(node.id);
          else if (edge) editing?.disconnect(edge.source, edge.target);
          return false;
        }}
        onDragOver={(event) => event.preventDefault()}
        onDrop={(event) => {
          const item = event.dataTransfer.getData(DRAGGED);
          const { x, y } = flow.screenToFlowPosition({ x: event.clientX, y: event.clientY });
          if (item) editing?.drop(item, rounded({ x: x - CARD.width / 2, y: y - CARD.height / 2 }));
        }}
      >
        <Background gap={20} />
        <Controls showInteractive={false} fitViewOptions={FIT} />
      </ReactFlow>
      {children}
    </div>
  );
}

const rounded = ({ x, y }: Place) => ({ x: Math.round(x), y: Math.round(y) });
