import type { DevBoxSpec, EngineName } from "../../domain/spec.ts";
import type { HelperConfig } from "../../infra/helper/protocol.ts";
import type { Env } from "../../infra/paths.ts";
import { type Box, BoxDiedError, type BoxRequest, type RunOptions } from "./box.ts";
import type { Channel } from "./channel.ts";
import { runWitnessed } from "./witness.ts";

export type AgentCli = Exclude<EngineName, "command">;
export type Folders = Pick<HelperConfig, "checkout" | "home" | "tmp">;

/** The path in the box of each agent CLI, after that of its interpreter if it needs one. */
export type AgentPaths = Partial<Record<AgentCli, string | string[]>>;

export function agentClis(engines: EngineName[]): AgentCli[] {
  return [...new Set(engines)].filter((engine) => engine !== "command");
}

export function foldersUnder(root: string): Folders {
  return { checkout: `${root}/checkout`, home: `${root}/home`, tmp: `${root}/tmp` };
}

export function pick(env: Env, names: string[]): Record<string, string> {
  return Object.fromEntries(names.flatMap((name) => (typeof env[name] === "string" ? [[name, env[name]]] : [])));
}

/** What every kind of box has. The owner may replace the git identity, but not the box's folders. */
export function boxEnvironment(folders: Folders, spec: DevBoxSpec, workerEnv: Env): Record<string, string> {
  return {
    GIT_AUTHOR_NAME: "Pawl",
    GIT_AUTHOR_EMAIL: "pawl@localhost",
    GIT_COMMITTER_NAME: "Pawl",
    GIT_COMMITTER_EMAIL: "pawl@localhost",
    ...pick(workerEnv, spec.env),
    HOME: folders.home,
    TMPDIR: folders.tmp,
  };
}

/** Keys end up in paths and image tags. */
export function checkedKey(key: string): string {
  if (!/^[0-9a-f]{1,128}$/.test(key)) throw new Error(`A snapshot key is hex, not ${JSON.stringify(key)}.`);
  return key;
}

/** What a kind keeps of a box while its channel is open. */
export interface Opened {
  channel: Channel;
  request: BoxRequest;
}

export function openedOf<Kept extends Opened>(opened: Map<string, Kept>, id: string): Kept {
  const found = opened.get(id);
  if (!found) throw new BoxDiedError("The box is gone: it was closed");
  return found;
}

/** A box of any kind, with its channel open. */
export class OpenBox implements Box {
  readonly id: string;
  readonly checkout: string;
  readonly home: string;
  readonly leaveInternet: () => void;
  readonly #channel: Channel;
  readonly #env: Record<string, string>;
  readonly #agents: AgentPaths;
  readonly #grades: boolean;

  constructor(parts: {
    id: string;
    purpose: BoxRequest["purpose"];
    folders: Folders;
    channel: Channel;
    env: Record<string, string>;
    agents: AgentPaths;
    leaveInternet?: () => void;
  }) {
    this.id = parts.id;
    this.checkout = parts.folders.checkout;
    this.home = parts.folders.home;
    this.leaveInternet = parts.leaveInternet ?? (() => {});
    this.#channel = parts.channel;
    this.#env = parts.env;
    this.#agents = parts.agents;
    this.#grades = parts.purpose === "grader";
  }

  get alive(): boolean {
    return this.#channel.alive;
  }

  run(options: RunOptions) {
    const run = (given: RunOptions) => this.#channel.run({ ...given, env: { ...this.#env, ...given.env } });
    return this.#grades && options.sweep && options.argv.length > 0 ? runWitnessed(run, options) : run(options);
  }

  forward(onConnection: Parameters<Box["forward"]>[0]) {
    return this.#channel.forward(onConnection);
  }

  agentArgv(engine: AgentCli): string[] {
    const path = this.#agents[engine];
    if (!path) throw new Error(`This box was made without ${engine}.`);
    return [path].flat();
  }
}
