import type { ReactNode } from "react";

interface Props<T extends string> {
  tabs: Partial<Record<T, ReactNode>>;
  current: T;
  onChange: (tab: T) => void;
  look?: "tabs" | "segments";
}

export function Tabs<T extends string>({ tabs, current, onChange, look = "tabs" }: Props<T>) {
  return (
    <div className={look} role="tablist">
      {(Object.keys(tabs) as T[]).map((tab) => (
        <button
          key={tab}
          type="button"
          role="tab"
          aria-selected={tab === current}
          onClick={() => onChange(tab)}
        >
          {tabs[tab]}
        </button>
      ))}
    </div>
  );
}
