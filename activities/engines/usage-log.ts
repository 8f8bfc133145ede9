import { setTimeout as sleep } from "node:timers/promises";
import { fieldsOf, parseJson } from "../../domain/json.ts";
import type { Box } from "../devbox/box.ts";
import type { UsageLog, UsageRecord } from "./engine.ts";
import { LineBuffer } from "./lines.ts";

const POLL_MS = 250;
const MAX_RECORD_CHARS = 12 * 1024 * 1024;
const MAX_LISTING_CHARS = 256 * 1024;
/** The agent can write to these files, and could make reading them hang. */
const READ_TIMEOUT_MS = 60_000;

/** Follows the JSONL files in which a CLI notes what each of its model calls used. */
export class UsageLogReader {
  readonly #box: Box;
  readonly #log: UsageLog;
  readonly #files = new Map<string, { offset: number; lines: LineBuffer }>();
  readonly #seen = new Set<string>();

  constructor(box: Box, log: UsageLog) {
    this.#box = box;
    this.#log = log;
  }

  /** Passes on each new record until `ended` settles, and then the last ones. */
  async follow(ended: Promise<unknown>, take: (record: UsageRecord) => Promise<void>): Promise<void> {
    const over = new AbortController();
    void ended.catch(() => {}).then(() => over.abort());
    for (let last = false; !last;) {
      await sleep(POLL_MS, null, { signal: over.signal }).catch(() => {});
      last = over.signal.aborted;
      for (const record of await this.readNew()) await take(record);
    }
  }

  /** The records that no earlier call returned. */
  async readNew(): Promise<UsageRecord[]> {
    let listing = "";
    const list = ["find", this.#log.folder, "-type", "f", "-name", "*.jsonl", "-exec", "wc", "-c", "{}", "+"];
    await this.#run(list, (chunk) => {
      if (listing.length < MAX_LISTING_CHARS) listing += chunk;
    });
    const records: UsageRecord[] = [];
    for (const [, size, path = ""] of listing.matchAll(/^ *(\d+) (\/.*)$/gm)) {
      const known = this.#files.get(path);
      // A file that has shrunk was written afresh.
      const file =
        known && known.offset <= Number(size) ? known : { offset: 0, lines: new LineBuffer(MAX_RECORD_CHARS) };
      this.#files.set(path, file);
      if (file.offset === Number(size)) continue;
      await this.#run(["tail", "-c", `+${file.offset + 1}`, path], (chunk) => {
        file.offset += chunk.length;
        for (const line of file.lines.push(chunk).split("\n")) {
          const record = line && this.#log.read(fieldsOf(parseJson(line)));
          if (!record || this.#seen.has(record.id)) continue;
          this.#seen.add(record.id);
          records.push(record);
        }
      });
    }
    return records;
  }

  #run(argv: string[], onStdout: (chunk: Buffer) => void): Promise<unknown> {
    return this.#box.run({ argv, onStdout, signal: AbortSignal.timeout(READ_TIMEOUT_MS) });
  }
}
