import * as fc from "fast-check";
import { describe, expect, it } from "vitest";
import { isListed, isPublicAddress } from "../../activities/devbox/addresses.ts";
import { containerRoute, networkRoute } from "../../activities/devbox/docker/containment.ts";
import { readFacts } from "../../activities/devbox/docker/probe.ts";
import { frameReader } from "../../activities/devbox/frames.ts";
import { parsePs } from "../../infra/helper/processes.ts";
import { FRAME, frame } from "../../infra/helper/protocol.ts";

const seeded = { seed: 7, numRuns: 300 };

describe("addresses", () => {
  it.each(
    `0.0.0.0 0.1.2.3 127.0.0.1 127.255.0.9 10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 169.254.169.254 100.64.0.1
     100.127.255.255 192.0.0.192 198.18.0.1 203.0.113.1 224.0.0.1 240.0.0.1 255.255.255.255 168.63.129.16
     :: ::1 fe80::1 fe80::1%eth0 fc00::1 fd00:ec2::254 fec0::1 ff02::1 2001:db8::1 2001::1 ::7f00:1 ::ffff:0:7f00:1
     ::ffff:127.0.0.1 64:ff9b::a9fe:a9fe 64:ff9b:1::1 2002:c0a8:101::1 not-an-address`.split(/\s+/),
  )("refuses %s", (address) => expect(isPublicAddress(address, [])).toBe(false));

  it.each(["8.8.8.8", "172.32.0.1", "100.128.0.1", "2606:4700::1111", "64:ff9b::808:808"])("allows %s", (address) =>
    expect(isPublicAddress(address, ["127.0.0.1", "fe80::1"])).toBe(true),
  );

  it("refuses the host's own public addresses, however they are written", () => {
    const own = ["8.8.8.8", "2606:4700::1111"];
    for (const address of ["8.8.8.8", "::ffff:808:808", "2606:4700:0:0:0:0:0:1111"]) {
      expect(isPublicAddress(address, own)).toBe(false);
    }
  });

  it("judges an IPv4 address inside an IPv6 one as itself", async () => {
    const sameVerdict = fc.property(fc.ipV4(), (v4) => {
      const hex = Buffer.from(v4.split(".").map(Number)).toString("hex").replace(/..../, "$&:");
      for (const v6 of [`::ffff:${hex}`, `64:ff9b::${hex}`, `2002:${hex}::1`]) {
        expect(isPublicAddress(v6, [])).toBe(isPublicAddress(v4, []));
      }
    });
    await fc.assert(sameVerdict, seeded);
  });

  it.each([
    ["npm.corp", 443, "npm.corp", true],
    ["NPM.corp.", 443, "npm.CORP:443", true],
    ["npm.corp", 80, "npm.corp:443", false],
    ["evil.npm.corp", 443, "npm.corp", false],
    ["npm.corp.evil", 443, "npm.corp", false],
    ["[fd00::1]", 80, "fd00:0::1", true],
    ["[fd00::1]", 80, "[fd00::1]:80", true],
    ["[fd00::1]", 81, "[fd00::1]:80", false],
  ])("matches %s port %i against the entry %s: %s", (host, port, entry, listed) =>
    expect(isListed(host, port, [entry])).toBe(listed),
  );
});

describe("routes to the host", () => {
  const bridge = (options, more = {}) => ({
    Driver: "bridge",
    Internal: true,
    EnableIPv6: false,
    Options: Object.fromEntries(
      Object.entries(options).map(([name, value]) => [`com.docker.network.bridge.${name}`, value]),
    ),
    ...more,
  });

  it.each([
    [bridge({}), "28.0.0", true],
    [bridge({ inhibit_ipv4: "true" }), "20.10.24", false],
    [bridge({ inhibit_ipv4: "true" }, { Internal: false }), "28.0.0", true],
    [bridge({ inhibit_ipv4: "true" }, { EnableIPv6: true }), "28.0.0", true],
    [bridge({ gateway_mode_ipv4: "isolated" }), "28.0.0", false],
    [bridge({ gateway_mode_ipv4: "isolated" }), "26.1.0", true],
    [bridge({ gateway_mode_ipv4: "isolated", gateway_mode_ipv6: "isolated" }, { EnableIPv6: true }), "29.1.0", false],
    [bridge({}, { Driver: "macvlan" }), "28.0.0", true],
    [bridge({}, { Driver: "null", Internal: false }), "28.0.0", false],
  ])("judges network %#", (network, version, routed) => expect(Boolean(networkRoute(network, version))).toBe(routed));

  it.each([
    [{ NetworkMode: "none" }, "/srv/project", false],
    [{ NetworkMode: "none" }, "", false],
    [{ NetworkMode: "host" }, "", true],
    [{ NetworkMode: "container:abc" }, "", true],
    [{ Privileged: true }, "", true],
    [{ PidMode: "host" }, "", true],
    [{}, "/var/run/docker.sock", true],
    [{}, "/run", true],
    [{}, "/", true],
  ])("judges a container with %j that mounts '%s'", (HostConfig, Source, routed) =>
    expect(Boolean(containerRoute({ HostConfig, Mounts: [{ Source }] }))).toBe(routed),
  );
});

describe("what an image has", () => {
  const facts = (lines: string) =>
    readFacts({ stdout: `machine=aarch64\n${lines}\ndone=yes`, stderr: "" }, "The image");

  it("counts a Node only from 18 on", () => {
    expect(facts("git=2\nnode=18.0.0 /my tools/node")).toMatchObject({ arch: "arm64", node: "/my tools/node" });
    expect(facts("git=2\nnode=16.20.2 /usr/bin/node").node).toBeUndefined();
  });

  it("refuses musl", () => expect(() => facts("git=2\nmusl=yes")).toThrow(/musl.*glibc/));
});

describe("frames", () => {
  it("come out the same wherever the chunks are cut", async () => {
    const output = fc.tuple(fc.constantFrom(FRAME.stdout, FRAME.stderr), fc.uint8Array({ minLength: 1 }));
    const roundTrip = fc.property(fc.array(output), fc.integer({ min: 1, max: 40 }), (frames, size) => {
      const wire = Buffer.concat([
        ...frames.map(([type, bytes]) => frame(type, Buffer.from(bytes))),
        frame(FRAME.exit, Buffer.from("the end")),
      ]);
      const read = frameReader();
      const pieces = [];
      for (let at = 0; at < wire.length; at += size) pieces.push(...read(wire.subarray(at, at + size)));
      expect(pieces.pop()).toEqual({ type: FRAME.exit, bytes: Buffer.from("the end") });
      expect(pieces.flatMap(({ type, bytes }) => [...bytes].map((byte) => [type, byte]))).toEqual(
        frames.flatMap(([type, bytes]) => [...bytes].map((byte) => [type, byte])),
      );
    });
    await fc.assert(roundTrip, seeded);
  });
});

it("reads the process table from ps, without zombies", () => {
  const table = parsePs("  10     1    10 Ss   sleep 5 PAWL_PROCESS=a.\n  11    10    10 Z    (sh)\n");
  expect(table).toMatchObject([{ pid: 10, parent: 1, session: 10 }]);
  expect(table[0].environment()).toContain("PAWL_PROCESS=a.");
});
