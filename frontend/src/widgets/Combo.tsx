import { ChevronDown, X } from "lucide-react";
import { type KeyboardEvent, useId, useState } from "react";

interface Props {
  value: string;
  options: string[];
  /** Called for a choice, and for typed text on Enter or on leaving the field. */
  onChange: (value: string) => void;
  id?: string;
  label?: string;
  placeholder?: string;
  disabled?: boolean;
}

const MOST_OPTIONS = 50;

/** A text field with suggestions. */
export function Combo({ value, options, onChange, id, label, placeholder, disabled }: Props) {
  const [typed, setTyped] = useState<string | null>(null);
  const [isOpen, setOpen] = useState(false);
  const [active, setActive] = useState(-1);
  const list = useId();
  const wanted = typed?.toLowerCase() ?? "";
  const shown = isOpen
    ? options.filter((option) => option.toLowerCase().includes(wanted)).slice(0, MOST_OPTIONS)
    : [];

  function settle(chosen: string | null) {
    setTyped(null);
    setOpen(false);
    setActive(-1);
    if (chosen !== null && chosen.trim() !== value) onChange(chosen.trim());
  }

  function onKeyDown(event: KeyboardEvent) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) {
      setOpen(true);
      setActive(Math.max(0, Math.min(shown.length - 1, active + step)));
    } else if (event.key === "Enter") settle(shown[active] ?? typed);
    else if (event.key === "Escape" && shown.length) settle(null);
    else return;
    event.preventDefault();
  }

  return (
    <div className="combo">
      <input
        {...{ id, placeholder, disabled, onKeyDown }}
        role="combobox"
        aria-label={label}
        aria-expanded={shown.length > 0}
        aria-controls={list}
        autoComplete="off"
        spellCheck={false}
        value={typed ?? value}
        onClick={() => setOpen(true)}
        onBlur={() => settle(typed)}
        onChange={(event) => {
          setTyped(event.target.value);
          setOpen(true);
          setActive(-1);
        }}
      />
      {options.length > 0 && !disabled && <ChevronDown />}
      {shown.length > 0 && (
        <div id={list} role="listbox">
          {shown.map((option, index) => (
            <button
              key={option}
              type="button"
              role="option"
              tabIndex={-1}
              aria-selected={index === active}
              ref={(element) =>
                index === active ? element?.scrollIntoView({ block: "nearest" }) : undefined
              }
              onMouseDown={(event) => event.preventDefault()}
              onClick={() => settle(option)}
            >
              {option}
            </button>
          ))}
        </div>
      )}
    </div>
  );
}

type ListProps = Omit<Props, "value" | "onChange"> & {
  values: string[];
  onChange: (values: string[]) => void;
};

export function ComboList({ values, options, onChange, placeholder, ...rest }: ListProps) {
  return (
    <div className="combo-list">
      {values.map((value, index) => (
        <span key={`${index} ${value}`} className="chip">
          {value}
          {!rest.disabled && (
            <button
              type="button"
              aria-label={`Remove ${value}`}
              onClick={() => onChange(values.toSpliced(index, 1))}
            >
              <X />
            </button>
          )}
        </span>
      ))}
      <Combo
        {...rest}
        value=""
        placeholder={values.length || rest.disabled ? "" : (placeholder ?? "Add…")}
        options={options.filter((option) => !values.includes(option))}
        onChange={(value) => onChange([...values, value])}
      />
    </div>
  );
}
