// What `npm outdated --json` and `npm audit --json` print, as items.
import * as z from "zod";
import type { Finding } from "./record.ts";
import { ALONE, updatesOf } from "./updates.ts";

const outdatedPackage = z.object({ current: z.string().optional(), wanted: z.string(), latest: z.string() });
/** A package that several workspaces use has a list. */
const outdatedSchema = z.record(z.string(), z.union([outdatedPackage, z.array(outdatedPackage)]));

const fix = z.object({ name: z.string(), version: z.string(), isSemVerMajor: z.boolean() });
const advisory = z.object({ source: z.number(), title: z.string(), url: z.string().nullish(), range: z.string() });
const auditSchema = z.object({
  vulnerabilities: z.record(
    z.string(),
    z.object({ via: z.array(z.union([z.string(), advisory])), fixAvailable: z.union([z.boolean(), fix]) }),
  ),
});

/** Null if `printed` is not npm's answer. */
export function outdatedFindings(printed: unknown): Finding[] | null {
  const packages = outdatedSchema.safeParse(printed).data;
  const findings = Object.entries(packages ?? {}).flatMap(([name, uses]) =>
    [uses].flat().flatMap(({ wanted, latest, current = wanted }) => updatesOf("npm", name, current, [latest, wanted])),
  );
  return packages ? findings : null;
}

/** Null if `printed` is not npm's answer. A package that is listed only for what it depends on is no item. */
export function auditFindings(printed: unknown): Finding[] | null {
  const packages = auditSchema.safeParse(printed).data?.vulnerabilities;
  const findings = Object.entries(packages ?? {}).flatMap(([name, { via, fixAvailable }]) => {
    const advisories = via.filter((each) => typeof each !== "string");
    if (advisories.length === 0) return [];
    const major = typeof fixAvailable === "object" && fixAvailable.isSemVerMajor;
    const obstacle = major ? `The fix is a major update of ${fixAvailable.name}.` : "There is no fix yet.";
    const listed = advisories.map(({ title, range, url }) => `- ${title} (${range}) ${url ?? ""}`);
    return {
      key: `npm/${name}`,
      version: `${advisories.map(({ source }) => source).sort()} ${major ? "major" : Boolean(fixAvailable)}`,
      goal: [`Update ${name} to the nearest version without these flaws. ${ALONE}`, ...listed].join("\n"),
      ...((major || !fixAvailable) && { escalate: obstacle }),
    };
  });
  return packages ? findings : null;
}
