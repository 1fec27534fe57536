import type { UseQueryResult } from "@tanstack/react-query";
import { CircleCheck, CircleX, Info, LoaderCircle, type LucideIcon, TriangleAlert } from "lucide-react";
import { Component, type ReactNode } from "react";
import { isBusy } from "../api/client";
import { withCode } from "./text";

const icons = { error: CircleX, warning: TriangleAlert, info: Info, success: CircleCheck };

export function Notice({ tone, children }: { tone: keyof typeof icons; children: ReactNode }) {
  const Icon = icons[tone];
  return (
    <div className={`notice ${tone}`} role={tone === "error" ? "alert" : "status"}>
      <Icon />
      <div>{children}</div>
    </div>
  );
}

export function Failure({ of }: { of: { error: Error | null } }) {
  return of.error && <Notice tone="error">{withCode(of.error.message)}</Notice>;
}

export function Spinner({ children }: { children?: ReactNode }) {
  return (
    <div className="empty" role="status" aria-busy>
      <LoaderCircle className="spin" />
      {children}
    </div>
  );
}

export function Empty({
  icon: Icon,
  title,
  children,
}: {
  icon: LucideIcon;
  title: string;
  children?: ReactNode;
}) {
  return (
    <div className="empty">
      <Icon />
      <strong>{title}</strong>
      {children}
    </div>
  );
}

export function Loaded<T>({
  query,
  children,
}: {
  query: UseQueryResult<T>;
  children: (data: T) => ReactNode;
}) {
  if (query.error) return <Failure of={query} />;
  if (query.data !== undefined) return children(query.data);
  return (
    <Spinner>{isBusy(query.failureReason) && `${query.failureReason?.message} Waiting for it…`}</Spinner>
  );
}

/** Keeps the navigation alive when a page fails, as it does when an upgrade has replaced its script. */
export class Crash extends Component<{ children: ReactNode }, { error: Error | null }> {
  state = { error: null as Error | null };

  static getDerivedStateFromError(error: Error) {
    return { error };
  }

  render() {
    const { error } = this.state;
    return error ? (
      <Notice tone="error">This can't be shown. Try a reload. ({error.message})</Notice>
    ) : (
      this.props.children
    );
  }
}
