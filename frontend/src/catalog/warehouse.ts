import { useQuery } from "@tanstack/react-query";
import { api } from "../api/client";
import type { NodeSummary } from "../api/types";

/** Something of a node that the warehouse holds. It is asked for again only after another job. */
export function useWarehouse<T>(node: NodeSummary, what: string) {
  return useQuery({
    queryKey: ["warehouse", node.id, what, node.status, node.ended],
    queryFn: () => api<T>("GET", `nodes/${encodeURIComponent(node.id)}/${what}`),
  });
}
