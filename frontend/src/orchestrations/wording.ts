import cronstrue from "cronstrue";
import type { Summary } from "./types";

export function scheduleInWords({ crons, after, timezone }: Pick<Summary, "crons" | "after" | "timezone">) {
  if (after.length) return `After ${after.join(", ")}`;
  if (!crons.length) return "By hand only";
  const options = { use24HourTimeFormat: true, verbose: true, throwExceptionOnParseError: false };
  return `${crons.map((cron) => cronstrue.toString(cron, options)).join("; ")} (${timezone})`;
}
