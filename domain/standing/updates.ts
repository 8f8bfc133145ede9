import type { Finding } from "./record.ts";

export const ALONE = "Update the manifest and the lockfile together, and no other package unless this one needs it.";

/** One package is one item, and so one pull request. A patch is work, a major goes to a person, and a minor is left. */
export function updatesOf(manager: "npm" | "pip", name: string, current: string, newestFirst: string[]): Finding[] {
  const newest = (step: Step) => newestFirst.filter((to) => stepBetween(current, to) === step).slice(0, 1);
  const update = (key: string, to: string) => ({
    key,
    version: to,
    goal: `Update ${name} from ${current} to ${to}. ${ALONE}`,
  });
  return [
    ...newest("patch").map((to) => update(`${manager}/${name}`, to)),
    ...newest("major").map((to) => ({
      ...update(`${manager}-major/${name}`, to),
      escalate: `${name} ${to} is a major update.`,
    })),
  ];
}

type Step = "major" | "minor" | "patch";

/** As npm's `^` sees it: the first number that is not 0 is the major. Null for no step up, and for prereleases. */
function stepBetween(from: string, to: string): Step | null {
  const [old, next] = [from, to].map((version) => /^[\d.]+$/.test(version) && version.split(".").map(Number));
  if (!old || !next) return null;
  const at = next.findIndex((part, index) => part !== (old[index] ?? 0));
  if (at === -1 || Number(next[at]) < (old[at] ?? 0)) return null;
  return old.slice(0, at).every((part) => part === 0) ? "major" : at === 1 ? "minor" : "patch";
}
