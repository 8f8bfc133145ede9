import { distance } from "fastest-levenshtein";
import * as z from "zod";

const MAX_COMPARED_CHARS = 64;

/** The candidate that `typed` most likely meant: a slip of the keys, another spelling, or a part of its name. */
export function nearest(typed: string, candidates: string[]): string | undefined {
  const wanted = folded(typed.slice(0, MAX_COMPARED_CHARS));
  const ranked = candidates
    .map((candidate) => ({ candidate, name: folded(candidate), edits: distance(wanted, folded(candidate)) }))
    .sort((a, b) => a.edits - b.edits);
  const isSlip = ({ name, edits }: (typeof ranked)[number]) =>
    edits <= Math.max(name.length < 4 ? 1 : 2, name.length / 3);
  const isPart = ({ name }: (typeof ranked)[number]) =>
    wanted.length >= 3 && (name.includes(wanted) || wanted.includes(name));
  return (ranked.find(isSlip) ?? ranked.find(isPart))?.candidate;
}

function folded(name: string): string {
  return name.toLowerCase().replace(/[\s_-]/g, "");
}

/** A key of a schema. In `parent`, `*` stands for any item of a list or entry of a table. */
export interface KnownKey {
  parent: string[];
  name: string;
}

export function knownKeys(schema: z.ZodType): KnownKey[] {
  return keysUnder(z.toJSONSchema(schema, { io: "input", unrepresentable: "any" }), []);
}

function keysUnder(node: z.core.JSONSchema._JSONSchema | undefined, parent: string[]): KnownKey[] {
  if (typeof node !== "object") return [];
  return [
    ...Object.entries(node.properties ?? {}).flatMap(([name, child]) => [
      { parent, name },
      ...keysUnder(child, [...parent, name]),
    ]),
    ...[node.items, node.additionalProperties].flat().flatMap((child) => keysUnder(child, [...parent, "*"])),
    ...[...(node.anyOf ?? []), ...(node.oneOf ?? [])].flatMap((option) => keysUnder(option, parent)),
  ];
}

/** What to do about the unknown key `typed`, found in the mapping at `path`. */
export function adviceForKey(typed: string, path: PropertyKey[], keys: KnownKey[]): string {
  const isHere = ({ parent }: KnownKey) =>
    parent.length === path.length && parent.every((step, index) => step === "*" || step === path[index]);
  const here = [...new Set(keys.filter(isHere).map(({ name }) => name))].filter((name) => name !== "$schema");
  if (here.includes(typed)) return "It goes with another kind";

  const elsewhere = keys.filter((key) => !isHere(key));
  const names = elsewhere.map(({ name }) => name);
  const meant = nearest(typed, [...here, ...names]);
  const isMisplaced = meant !== undefined && folded(meant) === folded(typed) && !here.includes(meant);
  const meantHere = isMisplaced ? undefined : nearest(typed, here);
  if (meantHere) return `Did you mean "${meantHere}"?`;
  if (!meant) return `The keys here are ${here.join(", ")}`;

  const places = new Set(elsewhere.filter(({ name }) => name === meant).map(({ parent }) => placeOf(parent)));
  return `${meant === typed ? "It" : `Did you mean "${meant}"? That`} belongs ${[...places].join(" or ")}`;
}

function placeOf(parent: string[]): string {
  if (parent.length === 0) return "at the top level";
  const name = parent.filter((step) => step !== "*").join(".");
  return parent.at(-1) === "*" ? `in an item of ${name}` : `under ${name}`;
}
