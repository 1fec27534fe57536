import { ChevronDown, RotateCcw } from "lucide-react";
import { Fragment, type ReactNode, useId, useState } from "react";
import type { Cell, Chosen, Filter, Tab } from "./types";
import { labelOf } from "./values";

interface Props {
  tab: Tab;
  chosen: Chosen;
  onChange: (chosen: Chosen) => void;
  /** What a filter offers once it is opened. Null for one that is fixed. */
  control: (filter: Filter, values: Cell[], set: (values: Cell[]) => void) => ReactNode;
  children?: ReactNode;
}

const same = (a: Cell[], b: Cell[]) => JSON.stringify(a) === JSON.stringify(b);

function inWords({ type }: Filter, values: Cell[]) {
  const [low, high] = values;
  if (!values.length) return "All";
  if (type === "between")
    return low == null ? `up to ${high}` : high == null ? `from ${low}` : `${low} to ${high}`;
  const listed = values.length > 3 ? `${values.length} values` : values.map(labelOf).join(", ");
  return { in: listed, not_in: `not ${listed}`, contains: `contains ${listed}` }[type];
}

export function FilterBar({ tab, chosen, onChange, control, children }: Props) {
  function set({ name, values: saved }: Filter, values: Cell[]) {
    const { [name]: _, ...others } = chosen;
    onChange(same(values, saved) ? others : { ...others, [name]: values });
  }
  const isChanged = tab.filters.some(({ name, values }) => !same(chosen[name] ?? values, values));
  return (
    <div className="filter-bar">
      {tab.filters.map((filter, at) => {
        const values = chosen[filter.name] ?? filter.values;
        return (
          <Fragment key={filter.name}>
            {at > 0 && tab.logic === "or" && <span className="muted">or</span>}
            <Pill {...{ filter, values }}>{control(filter, values, (next) => set(filter, next))}</Pill>
          </Fragment>
        );
      })}
      {isChanged && (
        <button type="button" className="quiet" onClick={() => onChange({})}>
          <RotateCcw /> Reset
        </button>
      )}
      {children}
    </div>
  );
}

function Pill({ filter, values, children }: { filter: Filter; values: Cell[]; children: ReactNode }) {
  const id = useId();
  const [corner, setCorner] = useState<{ left: number; top: number }>();
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <button
        type="button"
        className={values.length ? "pill active" : "pill"}
        disabled={!children}
        popoverTarget={id}
        onClick={(event) => {
          const { left, bottom } = event.currentTarget.getBoundingClientRect();
          setCorner({ left: Math.max(0, Math.min(left, innerWidth - 290)), top: bottom + 4 });
        }}
      >
        <span className="muted">{filter.title}</span> <span className="clamp">{inWords(filter, values)}</span>
        {children && <ChevronDown />}
      </button>
      <div
        id={id}
        popover="auto"
        className="filter-menu"
        style={corner}
        onToggle={(event) => setOpen(event.newState === "open")}
      >
        {isOpen && children}
      </div>
    </>
  );
}

interface ControlProps {
  filter: Filter;
  values: Cell[];
  set: (values: Cell[]) => void;
}

const WORTH_A_SEARCH = 8;

/** With `isSingle`, one of the choices. Otherwise any of them, and whatever is typed. */
export function Choices({
  values,
  set,
  choices,
  isSingle,
}: ControlProps & { choices: Cell[]; isSingle?: boolean }) {
  const [typed, setTyped] = useState("");
  const all = [...choices, ...values.filter((value) => !choices.includes(value))];
  const found = all.filter((value) => labelOf(value).toLowerCase().includes(typed.toLowerCase()));
  const shown = typed && !isSingle && !found.map(labelOf).includes(typed) ? [...found, typed] : found;
  const toggle = (value: Cell) =>
    set(
      values.includes(value)
        ? values.filter((each) => each !== value)
        : isSingle
          ? [value]
          : [...values, value],
    );
  const type = isSingle ? "radio" : "checkbox";
  return (
    <>
      {(all.length > WORTH_A_SEARCH || !all.length || typed) && (
        <input
          type="search"
          aria-label="Search"
          placeholder="Search"
          value={typed}
          onChange={(event) => setTyped(event.target.value)}
        />
      )}
      <div className="scroll">
        <label className="check">
          <input type={type} checked={!values.length} onChange={() => set([])} /> All
        </label>
        {shown.map((value) => (
          <label key={JSON.stringify(value)} className="check">
            <input type={type} checked={values.includes(value)} onChange={() => toggle(value)} />
            {labelOf(value)}
          </label>
        ))}
      </div>
    </>
  );
}

/** For `between` and `contains`. */
export function Typed({ filter, values, set }: ControlProps) {
  const labels = filter.type === "between" ? ["From", "To"] : ["Contains"];
  const type = { date: "date", number: "number" }[filter.data_type as string] ?? "text";
  function apply(form: FormData) {
    const given = labels.map((label) => (form.get(label) as string) || null);
    set(given.every((value) => value === null) ? [] : given);
  }
  return (
    <form className="stack" key={JSON.stringify(values)} action={apply}>
      {labels.map((label, at) => (
        <label key={label} className="field">
          {label}
          <input name={label} type={type} step="any" defaultValue={String(values[at] ?? "")} />
        </label>
      ))}
      <button type="submit" className="primary">
        Apply
      </button>
    </form>
  );
}
