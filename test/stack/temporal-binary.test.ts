import { once } from "node:events";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { dirname, join, relative } from "node:path";
import { buffer } from "node:stream/consumers";
import { create } from "tar";
import { expect, onTestFinished, test } from "vitest";
import { UnavailableError } from "../../domain/errors.ts";
import { findTemporal } from "../../infra/stack/temporal-binary.ts";
import { scratch } from "./support.ts";

function script(path, body) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, `#!/bin/sh\n${body}\n`, { mode: 0o755 });
  return path;
}

/** A machine with no Temporal, and a stand-in for the download site, which redirects to a gzipped tar. */
async function machine(damage = (archive) => archive) {
  const dir = scratch();
  script(join(dir, "release", "temporal"), "echo downloaded");
  writeFileSync(join(dir, "release", "LICENSE"), "");
  const archive = await buffer(create({ gzip: true, cwd: join(dir, "release") }, ["LICENSE", "temporal"]));
  const asked = [];
  const site = createServer(({ url }, response) => {
    if (url !== "/archive.tar.gz") {
      asked.push(url);
      return response.writeHead(302, { location: "/archive.tar.gz" }).end();
    }
    const body = damage(archive);
    response.writeHead(body ? 200 : 404).end(body);
  });
  await once(site.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void site.close());
  const env = {
    PATH: join(dir, "bin"),
    PAWL_CACHE_DIR: join(dir, "cache"),
    PAWL_TEMPORAL_MIRROR: `http://127.0.0.1:${site.address().port}`,
  };
  return { dir, env, asked };
}

test("takes the setting before PATH, and never falls back from a wrong setting", async () => {
  const { dir, env } = await machine();
  const [chosen, onPath] = [script(join(dir, "mine"), ""), script(join(env.PATH, "temporal"), "")];
  expect(await findTemporal({ ...env, PAWL_TEMPORAL_BIN: chosen })).toBe(chosen);
  expect(await findTemporal(env)).toBe(onPath);
  expect(await findTemporal({ ...env, PATH: relative(".", env.PATH) })).toContain(env.PAWL_CACHE_DIR);
  await expect(findTemporal({ ...env, PAWL_TEMPORAL_BIN: dir })).rejects.toThrow(
    /PAWL_TEMPORAL_BIN .* not an executable/,
  );
});

test("downloads one whole copy however many ask at once, and then uses the cache", async () => {
  const { env, asked } = await machine();
  const found = await Promise.all([1, 2, 3].map(() => findTemporal(env)));
  expect(asked[0]).toMatch(/^\/cli\/archive\/v\d+\.\d+\.\d+\?platform=(linux|darwin)&arch=(amd64|arm64)$/);
  expect(readFileSync(found[0], "utf8")).toContain("downloaded");
  expect(readdirSync(env.PAWL_CACHE_DIR)).toHaveLength(1);
  asked.length = 0;
  expect(found).toEqual(Array(3).fill(await findTemporal(env)));
  expect(asked).toEqual([]);
});

test("prefers conda-forge to the download, and downloads when that fails", async () => {
  const [working, failing] = [await machine(), await machine()];
  const install =
    '/bin/mkdir -p "$5/bin"; printf "#!/bin/sh\\n# $*" > "$5/bin/temporal"; /bin/chmod +x "$5/bin/temporal"';
  script(join(working.env.PATH, "mamba"), install);
  script(join(failing.env.PATH, "conda"), "exit 1");
  expect(readFileSync(await findTemporal(working.env), "utf8")).toContain("--override-channels --channel conda-forge");
  expect(working.asked).toEqual([]);
  expect(readFileSync(await findTemporal(failing.env), "utf8")).toContain("downloaded");
});

test.each([
  ["missing", () => undefined],
  ["cut short", (archive) => archive.subarray(0, archive.length - 30)],
  ["a login page", () => "<html>Sign in</html>"],
])("names each way that it tried, and caches nothing, when the archive is %s", async (_, damage) => {
  const { env } = await machine(damage);
  const error = await findTemporal(env).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(UnavailableError);
  expect(error.message).toMatch(/PAWL_TEMPORAL_BIN.*PATH.*cache.*conda-forge.*127\.0\.0\.1:\d+: .*Install it/s);
  expect(readdirSync(env.PAWL_CACHE_DIR)).toEqual([]);
});
