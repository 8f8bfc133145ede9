import { useRef } from "preact/hooks";
import type { Gate } from "../../../../domain/spec.ts";
import { gateText } from "../../../words.ts";

const KINDS = ["tests-pass", "build-succeeds", "lint-clean", "eval-script", "agent-check"] as const;

export interface GateRow {
  kind: (typeof KINDS)[number];
  label: string;
  text: string;
  required: boolean;
  /** The gate that the row began as. Its keys that have no field here, such as `holdout`, are kept. */
  was?: Gate;
}

export const BLANK_GATE: GateRow = { kind: "tests-pass", label: "", text: "", required: true };

export function rowsOf(gates: Gate[]): GateRow[] {
  return gates.flatMap((was) =>
    was.kind === "verifier-approves"
      ? []
      : { kind: was.kind, label: was.label ?? "", text: gateText(was), required: was.required, was },
  );
}

/** A new row that was left blank is no gate. A gate whose command was emptied is for the SDK to refuse. */
export function gatesOf(rows: GateRow[]) {
  return rows
    .filter(({ text, was }) => was || text.trim())
    .map(({ kind, label, text, required, was }) => {
      const common = { label: label.trim() || null, required };
      if (kind === "agent-check") return { kind, ...common, assertion: text };
      const kept = was && "command" in was ? was : undefined;
      return { ...kept, kind, ...common, command: kept && gateText(kept) === text ? kept.command : text };
    });
}

export function GateEditor({ rows, onChange }: { rows: GateRow[]; onChange(rows: GateRow[]): void }) {
  const box = useRef<HTMLFieldSetElement>(null);
  function add() {
    onChange([...rows, BLANK_GATE]);
    // The new row is above the button, where Tab would not find it.
    requestAnimationFrame(() => box.current?.querySelector<HTMLElement>(".gate-row:last-of-type select")?.focus());
  }
  return (
    <fieldset ref={box}>
      <legend>Gates</legend>
      {rows.map((row, at) => {
        const change = (part: Partial<GateRow>) => onChange(rows.with(at, { ...row, ...part }));
        const name = `Gate ${at + 1}`;
        const asserts = row.kind === "agent-check";
        return (
          <div class="gate-row" key={at}>
            <select
              aria-label={`${name} kind`}
              value={row.kind}
              onChange={({ currentTarget }) => change({ kind: currentTarget.value as GateRow["kind"] })}
            >
              {KINDS.map((kind) => (
                <option key={kind}>{kind}</option>
              ))}
            </select>
            <input
              aria-label={`${name} label`}
              placeholder="Label"
              value={row.label}
              onInput={({ currentTarget }) => change({ label: currentTarget.value })}
            />
            <textarea
              aria-label={`${name} ${asserts ? "assertion" : "command"}`}
              class={asserts ? "" : "mono"}
              rows={1}
              placeholder={asserts ? "What the verifier must find true" : "Command, such as npm test"}
              value={row.text}
              onInput={({ currentTarget }) => change({ text: currentTarget.value })}
            />
            <label class="check">
              <input type="checkbox" checked={row.required} onChange={() => change({ required: !row.required })} />
              Required
            </label>
            <button
              type="button"
              class="plain"
              aria-label={`Remove gate ${at + 1}`}
              onClick={() => onChange(rows.toSpliced(at, 1))}
            >
              Remove
            </button>
          </div>
        );
      })}
      <p class="row">
        <button type="button" onClick={add}>
          Add a gate
        </button>
        <small>The verifier's approval is always required too.</small>
      </p>
    </fieldset>
  );
}
