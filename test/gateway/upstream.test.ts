import { once } from "node:events";
import { createServer } from "node:http";
import { connect } from "node:net";
import { pipeline } from "node:stream";
import { createServer as createTlsServer } from "node:tls";
import { expect, onTestFinished, test } from "vitest";
import { createPost } from "../../activities/gateway/upstream.ts";

async function serve(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return server.address().port;
}

test.each(["directly", "through a proxy"])("a provider reached %s is offered HTTP/1.1 alone", async (route) => {
  const offered = [];
  const provider = await serve(createTlsServer({ ALPNCallback: ({ protocols }) => void offered.push(...protocols) }));
  let tunnels = 0;
  const proxy = await serve(
    createServer().on("connect", (_request, socket) => {
      tunnels++;
      socket.write("HTTP/1.1 200 OK\r\n\r\n");
      pipeline(socket, connect(provider, "127.0.0.1"), socket, () => {});
    }),
  );
  const post = createPost(route === "directly" ? {} : { HTTPS_PROXY: `http://127.0.0.1:${proxy}` });
  const request = { headers: {}, body: "{}", signal: AbortSignal.timeout(30_000) };
  await expect(post(`https://localhost:${provider}/`, request)).rejects.toThrow();
  expect([offered, tunnels]).toEqual([["http/1.1"], route === "directly" ? 0 : 1]);
});
