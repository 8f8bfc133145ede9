// Boxes as containers, with no network and nothing of the host's.
import { resolve } from "node:path";
import type { Env } from "../../infra/paths.ts";
import type { Box, BoxRequest, DevBoxKind } from "./box.ts";
import { borrowedPlaces, examineContainer, isBorrowed } from "./docker/borrowed.ts";
import { checkNetworks, checkRuntime } from "./docker/containment.ts";
import { connectEngine } from "./docker/engine.ts";
import { cueHelper, startHelper } from "./docker/helper.ts";
import { outfitFor } from "./docker/outfit.ts";
import { OWNED_FOLDERS, ownedPlaces } from "./docker/owned.ts";
import type { Place } from "./docker/place.ts";
import { dockerSnapshots } from "./docker/snapshots.ts";
import { boxEnvironment, OpenBox, type Opened, openedOf } from "./open-box.ts";

/** In a snapshot the checkout is the box user's, and git refuses root a repository that another user owns. */
const TRUST_CHECKOUT = { GIT_CONFIG_COUNT: "1", GIT_CONFIG_KEY_0: "safe.directory", GIT_CONFIG_VALUE_0: "*" };

async function connect(home: string, env: Env) {
  const docker = await connectEngine(env);
  const snapshots = dockerSnapshots(docker, home);
  const owned = ownedPlaces({ docker, home, env }, snapshots.use);
  const borrowed = borrowedPlaces({ docker, home, env });
  return { docker, snapshots, owned, borrowed };
}

/** For `catch`: by itself, a connection that fails names only a socket. */
function explainOutage(error: NodeJS.ErrnoException): never {
  throw error.syscall === "connect" ? new Error(`Docker does not answer (${error.message}). Start it again.`) : error;
}

export function createDockerKind({ home, env }: { home: string; env: Env }): DevBoxKind {
  const opened = new Map<string, Opened & { place: Place }>();
  let connection: ReturnType<typeof connect> | undefined;

  /** A failure is not remembered: the owner may start Docker and try again. */
  function engine(): ReturnType<typeof connect> {
    connection ??= connect(resolve(home), env).catch((error) => {
      connection = undefined;
      throw error;
    });
    return connection;
  }

  async function open(place: Place, request: BoxRequest, helper = startHelper(place, request.purpose)): Promise<Box> {
    const { id, config, programs, neighbours } = place;
    const [channel, { serveProxy }] = await Promise.all([helper, import("./proxy.ts")]);
    opened.set(id, { channel, request, place });
    const proxy = await serveProxy(channel, request.spec.allowHosts, neighbours, env);
    return new OpenBox({
      id,
      purpose: request.purpose,
      folders: config,
      channel,
      agents: programs.agents,
      env: {
        ...(programs.path && { PATH: programs.path }),
        ...(request.purpose === "install" && request.snapshot && TRUST_CHECKOUT),
        ...boxEnvironment(config, request.spec, env),
        ...proxy.env,
      },
      leaveInternet: proxy.leaveInternet,
    });
  }

  /** Closes the channel to a box, and returns the places that it is one of. */
  async function release(id: string) {
    opened.get(id)?.channel.close();
    opened.delete(id);
    const { owned, borrowed } = await engine();
    return isBorrowed(id) ? borrowed : owned;
  }

  const remove = async (id: string) => (await release(id)).remove(id);

  return {
    async prepare(spec, engines, onProgress) {
      // The engine may have stopped since it last answered.
      await (await engine()).docker.ping().catch(() => {
        connection = undefined;
      });
      const { docker } = await engine();
      if (spec.runtime) await checkRuntime(docker, spec.runtime);
      if (spec.network) await checkNetworks(docker, [spec.network], spec);
      if (spec.container) await examineContainer(docker, spec);
      return (await outfitFor(spec, { docker, env, engines, onProgress })).image;
    },

    async create(request) {
      const { owned, borrowed } = await engine();
      const place = await (request.purpose === "maker" && request.spec.container ? borrowed : owned)
        .create(request)
        .catch(explainOutage);
      return open(place, request).catch(async (error) => {
        await remove(place.id);
        throw error;
      });
    },

    async attach(id, request) {
      const place = await (await release(id)).wake(id, request).catch(explainOutage);
      return place && open(place, request);
    },

    suspend: async ({ id }) => (await release(id)).halt(id),

    async rest({ id }) {
      const { channel, request, place } = openedOf(opened, id);
      // A helper ends by killing all else in its container, and that would include the next.
      await channel.retire();
      const start = await cueHelper(place);
      return () => open(place, request, start());
    },

    hasSnapshot: async (key) => (await engine()).snapshots.has(key),

    async snapshot({ id }, key, secrets) {
      if (isBorrowed(id)) throw new Error("The owner's container is never snapshotted.");
      try {
        const { channel } = openedOf(opened, id);
        await (await engine()).snapshots.save({ id, channel, tmp: OWNED_FOLDERS.tmp }, key, secrets);
      } finally {
        await remove(id);
      }
    },

    destroy: ({ id }) => remove(id),

    async destroyAll(select) {
      const { owned, borrowed } = await engine();
      const boxes = [...(await owned.list()), ...(await borrowed.list())];
      await Promise.all(boxes.map(async ({ id, loopId }) => (await select(loopId, id)) && remove(id)));
    },

    pruneSnapshots: async (unusedForMs) => (await engine()).snapshots.prune(unusedForMs),
  };
}
