// Boxes as folders on the worker's own machine, with no isolation.
import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, realpath, rm } from "node:fs/promises";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import { InputError } from "../../domain/errors.ts";
import type { EngineName } from "../../domain/spec.ts";
import { killFamily, MARKER } from "../../infra/helper/processes.ts";
import type { HelperConfig } from "../../infra/helper/protocol.ts";
import { builtFile, type Env } from "../../infra/paths.ts";
import { onPath } from "../../infra/programs.ts";
import type { Box, BoxRequest, DevBoxKind } from "./box.ts";
import { Channel } from "./channel.ts";
import { namesIn, readJson, removeDrafts, removeTree, writeJson } from "./host-files.ts";
import { localSnapshots } from "./local-snapshots.ts";
import {
  type AgentPaths,
  agentClis,
  boxEnvironment,
  foldersUnder,
  OpenBox,
  type Opened,
  openedOf,
  pick,
} from "./open-box.ts";

const BOX_ID = /^[0-9a-f]{16}$/;

const PASSED_ON = [
  "PATH LANG LANGUAGE LC_ALL LC_COLLATE LC_CTYPE LC_MESSAGES LC_MONETARY LC_NUMERIC LC_TIME TZ",
  "HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy",
  "SSL_CERT_FILE SSL_CERT_DIR NIX_SSL_CERT_FILE NODE_EXTRA_CA_CERTS CURL_CA_BUNDLE REQUESTS_CA_BUNDLE PIP_CERT",
  "GIT_SSL_CAINFO CARGO_HTTP_CAINFO JAVA_HOME GOROOT DOTNET_ROOT ANDROID_HOME DEVELOPER_DIR SDKROOT ASDF_DIR",
].flatMap((names) => names.split(" "));

/** Version managers look under HOME for their toolchains unless told, and a box has a HOME of its own. */
const TOOLCHAIN_FOLDERS = {
  RUSTUP_HOME: ".rustup",
  PYENV_ROOT: ".pyenv",
  RBENV_ROOT: ".rbenv",
  NODENV_ROOT: ".nodenv",
  NVM_DIR: ".nvm",
  VOLTA_HOME: ".volta",
  SDKMAN_DIR: ".sdkman",
  ASDF_DATA_DIR: ".asdf",
  MISE_DATA_DIR: ".local/share/mise",
  MISE_CONFIG_DIR: ".config/mise",
};

function machineEnvironment(env: Env): Record<string, string> {
  const found = Object.entries(TOOLCHAIN_FOLDERS)
    .map(([name, folder]) => [name, join(env.HOME ?? "", folder)] as const)
    .filter(([, path]) => isAbsolute(path) && existsSync(path));
  return { ...Object.fromEntries(found), ...pick(env, [...PASSED_ON, ...Object.keys(TOOLCHAIN_FOLDERS)]) };
}

function findAgents(engines: EngineName[], env: Env): AgentPaths {
  return Object.fromEntries(agentClis(engines).map((cli) => [cli, onPath(cli, env)]));
}

export function createLocalKind({ home, env }: { home: string; env: Env }): DevBoxKind {
  const boxes = resolve(home, "boxes");
  const snapshots = localSnapshots(resolve(home, "snapshots"));
  const opened = new Map<string, Opened>();

  const labelOf = (id: string) => join(boxes, `${id}.json`);

  async function open(id: string, request: BoxRequest): Promise<Box> {
    const root = await realpath(join(boxes, id));
    const folders = foldersUnder(root);
    const config: HelperConfig = { ...folders, tag: id, ownsContainer: false };
    // In a session of its own, so that it outlives a signal to the worker's group and can tidy up.
    const helper = spawn(process.execPath, [builtFile("helper.cjs"), JSON.stringify(config)], {
      cwd: "/",
      env: { [MARKER]: `${id}.helper.` },
      detached: true,
    });
    helper.on("error", (error) => helper.stdout.destroy(error));
    // A helper that is killed outright leaves its commands running. Its pid tells them from a later helper's.
    helper.on("exit", (_code, signal) => signal && void killFamily({ marker: `${id}.${helper.pid}.`, leaders: [] }));
    const channel = await Channel.open(helper);
    opened.set(id, { channel, request });
    return new OpenBox({
      id,
      purpose: request.purpose,
      folders,
      channel,
      agents: findAgents(request.engines, env),
      env: {
        ...machineEnvironment(env),
        ...boxEnvironment(folders, request.spec, env),
        GIT_CEILING_DIRECTORIES: dirname(root),
      },
    });
  }

  async function halt(id: string): Promise<void> {
    // The helper is among them. Until it is gone, its commands can be found as its descendants.
    const killed = killFamily({ marker: `${id}.`, leaders: [] });
    opened.get(id)?.channel.close();
    opened.delete(id);
    await killed;
  }

  async function remove(id: string): Promise<void> {
    await halt(id);
    await removeTree(join(boxes, id));
    await rm(labelOf(id), { force: true });
  }

  return {
    async prepare(_spec, engines) {
      for (const [cli, path] of Object.entries(findAgents(engines, env))) {
        if (path) continue;
        throw new InputError(
          `\`${cli}\` is not on the worker's PATH, where \`devbox.kind: local\` looks for it. ` +
            "Install it and restart the worker, or use `devbox.kind: docker`, which brings its own.",
        );
      }
      // Native modules in a snapshot are built for one Node ABI.
      return `local-${process.platform}-${process.arch}-${process.versions.modules}`;
    },

    async create(request) {
      const id = randomBytes(8).toString("hex");
      await writeJson(labelOf(id), { loopId: request.loopId });
      try {
        if (request.snapshot) await snapshots.restore(request.snapshot, join(boxes, id));
        else await mkdir(join(boxes, id), { mode: 0o700 });
        return await open(id, request);
      } catch (error) {
        await remove(id);
        throw error;
      }
    },

    async attach(id, request) {
      if (!BOX_ID.test(id) || !existsSync(join(boxes, id))) return null;
      await halt(id);
      return open(id, request);
    },

    suspend: (box) => halt(box.id),

    async rest({ id }) {
      const { request } = openedOf(opened, id);
      await halt(id);
      return () => open(id, request);
    },

    hasSnapshot: snapshots.has,

    async snapshot(box, key, secrets) {
      try {
        await halt(box.id);
        await snapshots.save(join(boxes, box.id), key, secrets);
      } finally {
        await remove(box.id);
      }
    },

    destroy: (box) => remove(box.id),

    async destroyAll(select) {
      for (const name of await namesIn(boxes)) {
        const id = basename(name, ".json");
        const label = id !== name && BOX_ID.test(id) && (await readJson<{ loopId: string }>(labelOf(id)));
        if (label && (await select(label.loopId, id))) await remove(id);
      }
    },

    async pruneSnapshots(unusedForMs) {
      await removeDrafts(boxes);
      await snapshots.prune(unusedForMs);
    },
  };
}
