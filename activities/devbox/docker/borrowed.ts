// Boxes that are folders in the owner's own container, which Pawl never stops or removes.
import { randomBytes } from "node:crypto";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import type { Readable } from "node:stream";
import type Docker from "dockerode";
import { InputError } from "../../../domain/errors.ts";
import type { DevBoxSpec } from "../../../domain/spec.ts";
import { oneLine } from "../../../domain/text.ts";
import type { Env } from "../../../infra/paths.ts";
import { BoxDiedError } from "../box.ts";
import { namesIn, readJson, writeJson } from "../host-files.ts";
import { foldersUnder } from "../open-box.ts";
import { checkContainer } from "./containment.ts";
import { checkedName, ifStatus } from "./engine.ts";
import { execOutput } from "./exec.ts";
import { startHelper } from "./helper.ts";
import { completePrograms, type Programs } from "./outfit.ts";
import type { Place, Places } from "./place.ts";
import { PROBE_ARGV, readFacts } from "./probe.ts";

/** A running container takes no new labels, so a file in the home stands in for them. */
interface Loan {
  container: string;
  loopId: string;
  /** Absent until they are all in place. */
  programs?: Programs;
}

export function isBorrowed(id: string): boolean {
  return /^pawl-[0-9a-f]{16}$/.test(id);
}

/** Not /tmp, which is often small, and often forbids programs. */
const rootOf = (id: string) => `/var/tmp/${id}`;
const configOf = (id: string) => ({ ...foldersUnder(rootOf(id)), tag: id, ownsContainer: false });

/** Throws InputError unless `spec.container` can hold a maker. */
export async function examineContainer(docker: Docker, spec: DevBoxSpec) {
  const subject = `The container ${spec.container}`;
  const info = await docker
    .getContainer(checkedName("container", spec.container ?? ""))
    .inspect()
    .catch(ifStatus(404));
  if (!info) throw new InputError(`${subject} does not exist. Start it, or remove devbox.container.`);
  if (info.State.Status !== "running") {
    throw new InputError(`${subject} is ${info.State.Status}. Start it, or remove devbox.container.`);
  }
  const neighbours = await checkContainer(docker, info, spec);
  const container = docker.getContainer(info.Id);
  return { subject, container, neighbours, facts: readFacts(await execOutput(container, PROBE_ARGV), subject) };
}

export function borrowedPlaces({ docker, home, env }: { docker: Docker; home: string; env: Env }): Places {
  const loans = join(home, "borrowed");

  async function shell(container: Docker.Container, script: string, folder: string, input?: Readable) {
    const { stdout, stderr } = await execOutput(container, ["sh", "-c", `${script} && echo ok`, folder], input);
    return stdout.trim() === "ok" ? undefined : oneLine(stderr || stdout, 300) || "no cause given";
  }

  async function find(id: string) {
    const loan = await readJson<Loan>(join(loans, id));
    const info = loan && (await docker.getContainer(loan.container).inspect().catch(ifStatus(404)));
    if (!loan || !info) return undefined;
    return { ...loan, info, container: docker.getContainer(info.Id), running: info.State.Status === "running" };
  }

  /** A helper begins by killing whatever its box had running. */
  async function halt(id: string): Promise<void> {
    const found = await find(id);
    if (!found?.running || !found.programs) return;
    try {
      (await startHelper({ ...found, programs: found.programs, config: configOf(id) })).close();
    } catch (error) {
      if (!(error instanceof BoxDiedError)) throw error;
    }
  }

  async function remove(id: string): Promise<void> {
    await halt(id);
    const found = await find(id);
    // The files in a stopped container are out of reach. The loan stays, for a later `destroyAll`.
    if (found && !found.running) return;
    if (found) await shell(found.container, 'chmod -R u+rwX "$0"; rm -rf "$0"', rootOf(id));
    await rm(join(loans, id), { force: true });
  }

  return {
    async create({ spec, loopId, engines }): Promise<Place> {
      const { subject, container, neighbours, facts } = await examineContainer(docker, spec);
      const id = `pawl-${randomBytes(8).toString("hex")}`;
      const write = async (script: string, folder: string, input?: Readable) => {
        const failure = await shell(container, `umask 077 && mkdir -p "$0" && ${script}`, folder, input);
        if (failure) throw new InputError(`${subject} needs tar and a writable /var/tmp (${failure}).`);
      };
      await writeJson(join(loans, id), { container: container.id, loopId } satisfies Loan);
      try {
        await write("true", rootOf(id));
        const programs = await completePrograms(
          { docker, env, engines },
          {
            subject,
            facts,
            async install(tool) {
              const folder = `${rootOf(id)}/tools/${tool.key}`;
              return `${folder}/${await tool.deliver((archive) => write('tar -xof - -C "$0"', folder, archive))}`;
            },
            runs: async (node) => (await execOutput(container, [node, "--version"])).stdout.startsWith("v"),
          },
        );
        await writeJson(join(loans, id), { container: container.id, loopId, programs } satisfies Loan);
        return { id, container, config: configOf(id), programs, neighbours };
      } catch (error) {
        await remove(id);
        throw error;
      }
    },

    async wake(id, { spec }) {
      const found = await find(id);
      if (!found?.running || !found.programs) return null;
      const { container, programs, info } = found;
      if (await shell(container, '[ -d "$0" ]', rootOf(id))) return null;
      return { id, container, config: configOf(id), programs, neighbours: await checkContainer(docker, info, spec) };
    },

    halt,
    remove,

    async list() {
      const ids = (await namesIn(loans)).filter(isBorrowed);
      const found = await Promise.all(ids.map(async (id) => ({ id, loan: await readJson<Loan>(join(loans, id)) })));
      return found.flatMap(({ id, loan }) => (loan ? [{ id, loopId: loan.loopId }] : []));
    },
  };
}
