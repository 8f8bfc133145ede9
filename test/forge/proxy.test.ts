import { once } from "node:events";
import { createServer, request } from "node:http";
import { pipeline } from "node:stream";
import { afterAll, expect, test } from "vitest";
import { eventually } from "../support/patience.ts";
import { installationWithGitHub } from "../support/with-github.ts";

async function serve(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  afterAll(() => void server.close().closeAllConnections());
  return `127.0.0.1:${server.address().port}`;
}

const proxied = [];
const proxy = await serve(
  createServer((incoming, response) => {
    const { url, method, headers } = incoming;
    proxied.push(`${method} ${new URL(url).pathname}`);
    const onward = request(url, { method, headers }, (reply) =>
      reply.pipe(response.writeHead(reply.statusCode, reply.headers)),
    );
    pipeline(incoming, onward, () => {});
  }),
);
const channel = await serve(createServer((_request, response) => response.end("ok")));

const { site, github } = await installationWithGitHub({
  env: { http_proxy: `http://${proxy}` },
  settings: { notify: [{ kind: "slack", url: `http://${channel}/notice` }] },
});

test("behind a proxy, the pull request and the notice go through it", async () => {
  const { cloneUrl } = await github.createRepo("acme", "shop", site.repo());
  const { pullRequestUrl, reason } = await site.run({ repo: cloneUrl });
  expect(pullRequestUrl, reason).toBe(github.pulls[0].url);
  expect(proxied).toContain("POST /api/v3/repos/acme/shop/pulls");
  await eventually(() => expect(proxied).toContain("POST /notice"));
});
