import { createWriteStream } from "node:fs";
import { rename } from "node:fs/promises";
import { join, resolve } from "node:path";
import { pipeline } from "node:stream/promises";
import { messageOf, UnavailableError } from "../../domain/errors.ts";
import { tail } from "../../domain/text.ts";
import { createOnce } from "../agent-clis.ts";
import { cacheDir, type Env } from "../paths.ts";
import { isProgram, onPath } from "../programs.ts";
import { dispatcherFor } from "../proxy.ts";

const VERSION = "1.7.0";
const CONDA_CLIENTS = ["micromamba", "mamba", "conda"];
const INSTALL_TIMEOUT_MS = 15 * 60_000;

/** The `temporal` program: from PAWL_TEMPORAL_BIN, PATH, the cache, conda-forge or Temporal's download, in that order. */
export async function findTemporal(env: Env, onProgress?: (message: string) => void): Promise<string> {
  const chosen = env.PAWL_TEMPORAL_BIN;
  if (chosen) {
    const program = isProgram(chosen) ? resolve(chosen) : onPath(chosen, env);
    if (program) return program;
    throw new UnavailableError(`PAWL_TEMPORAL_BIN is ${chosen}, which is not an executable file. Correct or unset it.`);
  }
  const dir = join(cacheDir(env), `temporal-${VERSION}-${process.platform}-${process.arch}`);
  const cached = join(dir, "temporal");
  const found = onPath("temporal", env) ?? (isProgram(cached) && cached);
  if (found) return found;

  const tried = ["PAWL_TEMPORAL_BIN: not set", "PATH: no temporal", `The cache: no ${cached}`];
  const install = async (source: string, fetchInto: (staging: string) => Promise<void>) => {
    onProgress?.(`Fetching Temporal ${VERSION} from ${source} (once)`);
    try {
      await createOnce(dir, async (staging) => {
        await fetchInto(staging);
        await run(join(staging, "temporal"), ["--version"], env);
      });
      if (!isProgram(cached)) throw new Error(`${dir} is damaged. Delete it`);
      return true;
    } catch (error) {
      tried.push(`${source}: ${tail(messageOf(error).trim(), 500)}`);
      return false;
    }
  };

  const conda = CONDA_CLIENTS.map((name) => onPath(name, env)).find(Boolean);
  if (!conda) tried.push(`conda-forge: none of ${CONDA_CLIENTS.join(", ")} is on PATH`);
  else if (await install("conda-forge", (staging) => fromConda(conda, staging, env))) return cached;
  const url = downloadUrl(env);
  if (await install(url.host, (staging) => download(url, staging, env))) return cached;

  throw new UnavailableError(
    [
      "Pawl needs the temporal program, and could not get it.",
      ...tried.map((attempt) => `- ${attempt}`),
      "Install it (https://docs.temporal.io/cli), then put it on PATH or set PAWL_TEMPORAL_BIN to it.",
    ].join("\n"),
  );
}

async function run(program: string, args: string[], env: Env): Promise<void> {
  const { execa } = await import("execa");
  await execa(program, args, { env, extendEnv: false, stdin: "ignore", timeout: INSTALL_TIMEOUT_MS });
}

/** The program needs nothing else of its environment, which is made beside `staging` and removed with it. */
async function fromConda(client: string, staging: string, env: Env): Promise<void> {
  const prefix = `${staging}-conda`;
  const channel = ["--override-channels", "--channel", "conda-forge"];
  await run(client, ["create", "--yes", "--quiet", "--prefix", prefix, ...channel, `temporalio-cli=${VERSION}`], env);
  await rename(join(prefix, "bin", "temporal"), join(staging, "temporal"));
}

function downloadUrl(env: Env): URL {
  const site = (env.PAWL_TEMPORAL_MIRROR || "https://temporal.download").replace(/\/$/, "");
  if (!URL.canParse(site)) throw new UnavailableError("PAWL_TEMPORAL_MIRROR is not a URL. Correct or unset it.");
  const arch = process.arch === "x64" ? "amd64" : process.arch;
  return new URL(`${site}/cli/archive/v${VERSION}?platform=${process.platform}&arch=${arch}`);
}

/** The archive is a gzipped tar with `temporal` at its top. */
async function download(url: URL, staging: string, env: Env): Promise<void> {
  const [{ fetch }, { extract }, dispatcher] = await Promise.all([import("undici"), import("tar"), dispatcherFor(env)]);
  try {
    const response = await fetch(url, { dispatcher, signal: AbortSignal.timeout(INSTALL_TIMEOUT_MS) });
    if (!response.ok || !response.body) throw new Error(`HTTP ${response.status}`);
    const archive = `${staging}.tar.gz`;
    await pipeline(response.body, createWriteStream(archive));
    await extract({ file: archive, cwd: staging, strict: true, preserveOwner: false }, ["temporal"]);
  } finally {
    await dispatcher.destroy();
  }
}
