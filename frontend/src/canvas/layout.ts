import { Graph, layout } from "@dagrejs/dagre";

export type Place = { x: number; y: number };
export const CARD = { width: 220, height: 62 };

/** Left to right, parents before their children. */
export function arranged(
  cards: { id: string; width?: number; height?: number }[],
  edges: { source: string; target: string }[],
): Record<string, Place> {
  const graph = new Graph().setGraph({ rankdir: "LR", nodesep: 22, ranksep: 56, edgesep: 8 });
  for (const { id, width = CARD.width, height = CARD.height } of cards) graph.setNode(id, { width, height });
  for (const { source, target } of edges) {
    if (graph.hasNode(source) && graph.hasNode(target)) graph.setEdge(source, target, {});
  }
  layout(graph);
  return Object.fromEntries(
    cards.map(({ id }) => {
      const { x, y, width, height } = graph.node(id);
      return [id, { x: Math.round(x - width / 2), y: Math.round(y - height / 2) }];
    }),
  );
}

/** The place, or the first one below it that no other card takes. */
export function freePlace(wanted: Place, taken: Place[], { width, height } = CARD): Place {
  const isTaken = taken.some(
    (other) => Math.abs(other.x - wanted.x) < width && Math.abs(other.y - wanted.y) < height + 10,
  );
  return isTaken ? freePlace({ x: wanted.x, y: wanted.y + 30 }, taken, { width, height }) : wanted;
}
