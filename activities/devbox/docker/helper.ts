// Starts the helper in a container.
import { readFile } from "node:fs/promises";
import { MARKER } from "../../../infra/helper/processes.ts";
import { builtFile } from "../../../infra/paths.ts";
import type { BoxRequest } from "../box.ts";
import { Channel, type HelperStdio } from "../channel.ts";
import { exec } from "./exec.ts";
import type { Place } from "./place.ts";

/**
 * With a heap limit under 2 GiB, an image's Node 20 makes no private copy of V8's built-in code. That saves most of a
 * MiB, and adds some 15 ms to the start, so it is worth it only for the helper that runs all the time.
 */
const LEAN = ["--max-old-space-size=1024"];

/** Waits for a line, then becomes its arguments. A shell's own PWD would be wrong for the helper's commands. */
const ON_CUE = ["sh", "-c", 'read -r _ && unset PWD OLDPWD SHLVL && exec "$@"', "sh"];

type Site = Pick<Place, "container" | "programs" | "config">;

/** The helper is passed as an argument, so no file in the box can stand in for it. */
async function launch({ container, programs, config }: Site, before: string[], flags: string[]): Promise<HelperStdio> {
  const source = await readFile(builtFile("helper.cjs"), "utf8");
  const argv = [...before, programs.node, ...flags, "-e", source, JSON.stringify(config)];
  return exec(container, argv, [`${MARKER}=${config.tag}.helper.`]);
}

export async function startHelper(place: Site, purpose?: BoxRequest["purpose"]): Promise<Channel> {
  return Channel.open(await launch(place, [], purpose === "maker" ? LEAN : []));
}

/** Does Docker's half of starting a helper now, at the cost of one waiting shell. Returns what does the rest. */
export async function cueHelper(place: Site): Promise<() => Promise<Channel>> {
  const stdio = await launch(place, ON_CUE, []);
  return () => {
    stdio.stdin.write("\n");
    return Channel.open(stdio);
  };
}
