import type { Duplex, Readable } from "node:stream";
import type { DevBoxSpec, EngineName } from "../../domain/spec.ts";

export interface RunOptions {
  argv: string[];
  /** Added to the box's own environment, for this command alone. Never stored in a container's config. */
  env?: Record<string, string>;
  stdin?: string | Uint8Array | Readable;
  /** A returned promise holds back further output until it settles. */
  onStdout?(chunk: Buffer): unknown;
  onStderr?(chunk: Buffer): unknown;
  /** Stops the command: `stopSignal`, then after `graceMs` a kill of it and all it started. */
  signal?: AbortSignal;
  /** Default SIGKILL. */
  stopSignal?: "SIGINT" | "SIGTERM" | "SIGKILL";
  /** Asked at the moment of the stop. Default 0. */
  graceMs?(): number;
  /** Kill whatever the command left running before resolving. For everything but Pawl's own plumbing. */
  sweep?: boolean;
}

/** A program that cannot be started exits 127 with the cause on stderr. */
export interface Exit {
  code: number | null;
  signal: string | null;
}

/** The channel dropped: the box, or its helper, is gone. */
export class BoxDiedError extends Error {
  override readonly name = "BoxDiedError";
}

/** A place to run untrusted code. Nothing that it reports is to be trusted by the host. */
export interface Box {
  /** Enough to `attach` to it from another worker process. */
  readonly id: string;
  /** Absolute paths inside the box. Commands run in `checkout`, with `home` as HOME. */
  readonly checkout: string;
  readonly home: string;
  /** False once the channel has dropped. */
  readonly alive: boolean;
  /** Resolves when the command has exited and its output is delivered. Rejects only with BoxDiedError. */
  run(options: RunOptions): Promise<Exit>;
  /** Opens a loopback port in the box whose connections arrive here, until `close`, which also drops them. */
  forward(onConnection: (socket: Duplex) => void): Promise<{ port: number; close(): void }>;
  /** From now on the box's proxy, if it has one, serves only `allowHosts`. */
  leaveInternet(): void;
  /** The argv prefix that starts an agent CLI in this box. */
  agentArgv(engine: Exclude<EngineName, "command">): string[];
}

export interface BoxRequest {
  spec: DevBoxSpec;
  loopId: string;
  /** `install` boxes run as root where the kind has users. Only a `maker` box may be `spec.container`. */
  purpose: "install" | "setup" | "maker" | "grader" | "verifier";
  /** A snapshot's key. Without one the box is the bare image, with an empty checkout. */
  snapshot?: string;
  /** The agent CLIs that must be runnable in it. */
  engines: EngineName[];
}

export interface DevBoxKind {
  /**
   * Makes sure that boxes can be made: engine, image, toolbox, agent CLIs. Quick when all is in place.
   * Throws InputError naming the cause and the mend. Returns what identifies the image's content.
   */
  prepare(spec: DevBoxSpec, engines: EngineName[], onProgress?: (message: string) => void): Promise<string>;
  create(request: BoxRequest): Promise<Box>;
  /** Opens a new channel to a box, waking it if suspended and killing what ran in it. Null if it is gone. */
  attach(id: string, request: BoxRequest): Promise<Box | null>;
  /** Frees a box's memory and processes and keeps its files, for a later `attach`. */
  suspend(box: Box): Promise<void>;
  /** Ends the helper of a box in which nothing runs. Returns what opens it again, far sooner than `attach` would. */
  rest(box: Box): Promise<() => Promise<Box>>;
  hasSnapshot(key: string): Promise<boolean>;
  /**
   * Saves the box's files under `key` (hex), then destroys the box. What root wrote is handed to the box
   * user, and every value in `secrets` is blanked out of the files that the box wrote.
   */
  snapshot(box: Box, key: string, secrets: string[]): Promise<void>;
  /** Safe to call twice. */
  destroy(box: Box): Promise<void>;
  /** Destroys this home's boxes that are selected, open or not. Finds them by label. */
  destroyAll(select: (loopId: string, boxId: string) => boolean | Promise<boolean>): Promise<void>;
  /** Removes this home's snapshots, whole or half made, that no box has been created from for so long. */
  pruneSnapshots(unusedForMs: number): Promise<void>;
}
