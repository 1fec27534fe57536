import { address } from "../api/client";

export const nodeLink = (id: string, tab = "") => `/nodes/${encodeURIComponent(id)}${tab && `/${tab}`}`;
export const orchestrationLink = (name: string) => `/orchestrations/${encodeURIComponent(name)}`;
export const uiModelLink = (folder: string) => `/ui-models/${encodeURIComponent(folder.split("/")[1] ?? "")}`;
export const lineageLink = (focus: string, column?: string) => address("/lineage", { focus, column });
export const folderLink = (folder: string, file?: string) => address("/editor", { folder, file });

export function fileLink(path: string, line?: number) {
  const cut = path.lastIndexOf("/");
  return address("/editor", { folder: path.slice(0, Math.max(cut, 0)), file: path.slice(cut + 1), line });
}
