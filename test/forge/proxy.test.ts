import { once } from "node:events";
import { createServer, request } from "node:http";
import { connect } from "node:net";
import { pipeline } from "node:stream";
import { afterAll, expect, test } from "vitest";
import { eventually } from "../support/pawl.ts";
import { installationWithGitHub } from "../support/with-github.ts";

async function serve(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  afterAll(() => void server.close().closeAllConnections());
  return `127.0.0.1:${server.address().port}`;
}

/** All that the worker sent through the proxy's tunnels. Git's plain requests are passed on too. */
let tunnelled = "";
const proxy = await serve(
  createServer((incoming, response) => {
    const { url, method, headers } = incoming;
    const onward = request(url, { method, headers }, (reply) =>
      reply.pipe(response.writeHead(reply.statusCode, reply.headers)),
    );
    pipeline(incoming, onward, () => {});
  }).on("connect", ({ url }, socket) => {
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    socket.on("data", (chunk) => {
      tunnelled += chunk;
    });
    pipeline(socket, connect(Number(url.split(":")[1]), "127.0.0.1"), socket, () => {});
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
  expect(tunnelled).toContain("POST /api/v3/repos/acme/shop/pulls ");
  await eventually(() => expect(tunnelled).toContain("POST /notice "));
});
