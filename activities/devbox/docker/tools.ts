// The programs that Pawl brings to a container, and where each comes from.
import { realpathSync, statSync } from "node:fs";
import { basename, dirname } from "node:path";
import { Readable } from "node:stream";
import type Docker from "dockerode";
import { AGENT_CLI_VERSIONS, installAgentCli } from "../../../infra/agent-clis.ts";
import type { Env } from "../../../infra/paths.ts";
import type { AgentCli } from "../open-box.ts";
import { removeContainer } from "./engine.ts";
import { confined, imageId, type Progress } from "./image.ts";

/** The oldest Debian with an official image, so that its Node asks least of glibc. */
const NODE_IMAGE = "node:22-bullseye-slim";

export interface Tool {
  name: "node" | AgentCli;
  /** Names the content: the tool, its version and its architecture. */
  key: string;
  /** Hands `unpack` a tar archive of the tool, and returns the path of the program in it. */
  deliver(unpack: (archive: Readable) => Promise<unknown>): Promise<string>;
}

async function archiveOf(folder: string, entry: string): Promise<Readable> {
  const { create } = await import("tar");
  const pack = create(
    {
      cwd: folder,
      portable: true,
      // Whatever the worker's umask was, the box's user must be able to read and run these.
      onWriteEntry(entry) {
        const { mode = 0 } = entry;
        entry.mode = mode | (mode & 0o100 ? 0o555 : 0o444);
      },
    },
    [entry],
  );
  return Readable.from(pack, { objectMode: false });
}

export function agentTool(name: AgentCli, arch: string, env: Env, onProgress?: Progress): Tool {
  return {
    name,
    key: `${name}-${AGENT_CLI_VERSIONS[name]}-${arch}`,
    async deliver(unpack) {
      const { dir, bin } = await installAgentCli(name, { env, platform: { os: "linux", arch }, onProgress });
      await unpack(await archiveOf(dir, "."));
      return bin;
    },
  };
}

function workersNode(): Tool {
  const path = realpathSync(process.execPath);
  return {
    name: "node",
    // The size tells apart builds of one version, some of which need libraries that an image lacks.
    key: `node-${process.versions.node}-${statSync(path).size}-${process.arch}`,
    async deliver(unpack) {
      await unpack(await archiveOf(dirname(path), basename(path)));
      return basename(path);
    },
  };
}

function officialNode(docker: Docker, arch: string, onProgress?: Progress): Tool {
  return {
    name: "node",
    key: `${NODE_IMAGE.replace(":", "-")}-${arch}`,
    async deliver(unpack) {
      const image = await imageId(docker, NODE_IMAGE, onProgress, arch === "x64" ? "amd64" : arch);
      const source = await docker.createContainer(confined(image, ["node"]));
      try {
        await unpack((await source.getArchive({ path: "/usr/local/bin/node" })) as Readable);
        return "node";
      } finally {
        await removeContainer(source);
      }
    },
  };
}

/** In the order to try them. */
export function nodeTools(docker: Docker, arch: string, onProgress?: Progress): Tool[] {
  const own = process.platform === "linux" && process.arch === arch ? [workersNode()] : [];
  return [...own, officialNode(docker, arch, onProgress)];
}
