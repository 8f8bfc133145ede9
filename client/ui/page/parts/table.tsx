import type { ComponentChildren } from "preact";
import { oneLine } from "../../../../domain/text.ts";
import type { LoopSummary, PlanSummary } from "../../../index.ts";
import { pageOf } from "../core/route.ts";
import { Message } from "./text.tsx";

/** A column after the first: its width, and what a row shows in it. */
type Column<Row> = [width: "small" | "medium" | "optional" | "large", cell: (row: Row) => ComponentChildren];

interface TableProps<Row> {
  rows: Row[];
  /** The heading of the first column, and what a row shows there. */
  name: string;
  lead(row: NoInfer<Row>): { key: string; title: string; link?: string; detail: string | null; waits?: boolean };
  columns: Record<string, Column<Row>>;
}

/** The first column of a loop or a plan. */
export function leadOf(row: LoopSummary | PlanSummary) {
  const { id, name, reason, branch, status } = row;
  return { key: id, title: name, link: pageOf(row), detail: reason ?? branch, waits: status === "waiting" };
}

/** At phone width each row becomes a card. */
export function Table<Row>({ rows, name, lead, columns }: TableProps<Row>) {
  const rest = Object.entries(columns);
  return (
    <table class="list">
      <thead>
        <tr>
          <th>{name}</th>
          {rest.map(([heading, [width]]) => (
            <th key={heading} class={width}>
              {heading}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => {
          const { key, title, link, detail, waits } = lead(row);
          const [first, second] = [oneLine(title, 300), oneLine(detail ?? "", 500)];
          return (
            <tr key={key} class={waits ? "waits" : ""}>
              <td class="lead">
                {link ? (
                  <a href={link} title={first}>
                    {first}
                  </a>
                ) : (
                  <span title={first}>{first}</span>
                )}
                <small title={second}>
                  <Message text={second} />
                </small>
              </td>
              {rest.map(([heading, [width, cell]]) => (
                <td key={heading} class={width}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          );
        })}
      </tbody>
    </table>
  );
}
