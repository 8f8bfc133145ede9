// Requirements files, and what `pip index versions` prints, as items.
import type { Finding } from "./record.ts";
import { updatesOf } from "./updates.ts";

const PIN = /^(\w[\w.-]*) ?(?:\[[^\]]*\] ?)?== ?(\d[\d.]*)(?=$|[ ;\\])/;
/** pip lists no release that cannot be installed here. */
const FOR_SOME_PLATFORMS = /;.*(?:platform|os_name|implementation)/;
const INDEX_OPTION = /^(?:-i|-f|--(?:extra-)?index-url|--find-links|--no-index|--trusted-host)\b/;

interface Pin {
  /** In the one spelling that an index gives all of a package's names. */
  name: string;
  version: string;
}

/** The releases that are pinned exactly, and the options that say where pip finds them. A package's first pin counts. */
export function readRequirements(text: string): { pins: Pin[]; indexOptions: string[] } {
  const lines = text.split("\n").map((line) =>
    line
      .replace(/\s+/g, " ")
      .replace(/(^| )#.*/, "")
      .trim(),
  );
  const pins = new Map<string, Pin>();
  for (const line of lines) {
    const [, written, version] = PIN.exec(line) ?? [];
    const name = written?.toLowerCase().replace(/[-_.]+/g, "-");
    if (name && version && !pins.has(name) && !FOR_SOME_PLATFORMS.test(line)) pins.set(name, { name, version });
  }
  const indexOptions = lines.filter((line) => INDEX_OPTION.test(line)).flatMap((line) => line.split(" "));
  return { pins: [...pins.values()], indexOptions };
}

/** Null if `printed` is not pip's answer. */
export function pipFindings({ name, version }: Pin, printed: string): Finding[] | null {
  const newestFirst = /^Available versions: (.+)/m.exec(printed)?.[1]?.split(", ");
  return newestFirst ? updatesOf("pip", name, version, newestFirst) : null;
}
