import * as fc from "fast-check";
import { expect, test } from "vitest";
import { createRedactor } from "../../domain/redact.ts";

const SECRET = 'p@ss "wörd"/+?&\\1';
const redactor = createRedactor([SECRET]);

test.each([
  ["as it is", SECRET],
  ["URL-encoded", encodeURIComponent(SECRET)],
  ["form-encoded", new URLSearchParams({ k: SECRET }).toString().slice(2)],
  ["JSON-escaped", JSON.stringify(SECRET).slice(1, -1)],
])("a secret is found %s", (_name, form) => {
  expect(redactor.text(`a ${form} b ${form}`)).toBe("a [redacted] b [redacted]");
  expect(redactor.finds(Buffer.concat([Buffer.of(0xff), Buffer.from(form)]))).toBe(true);
  expect(redactor.longest).toBeGreaterThanOrEqual(Buffer.byteLength(form));
});

test("a secret is found in base64 wherever it starts", async () => {
  const secrets = fc.string({ minLength: 8, unit: "grapheme" });
  const encodings = fc.constantFrom("base64", "base64url");
  const property = fc.property(secrets, fc.string(), fc.string(), encodings, (secret, before, after, encoding) => {
    const encoded = Buffer.from(before + secret + after).toString(encoding);
    expect(createRedactor([secret]).text(encoded)).toContain("[redacted]");
  });
  await fc.assert(property, { seed: 1 });
});

test("a long key is found when base64 wraps it", () => {
  const key = "0123456789".repeat(9);
  const wrapped = Buffer.from(key).toString("base64").replace(/.{76}/g, "$&\n");
  expect(createRedactor([key]).text(wrapped)).toBe("[redacted]");
});

test("a secret that colour codes split is found, and other colours are kept", () => {
  const { text } = createRedactor(["ghp_12345678"]);
  expect(text("TOKEN=\x1b[31mghp\x1b[m_12345678")).toBe("TOKEN=[redacted]");
  expect(text("\x1b[31mred")).toBe("\x1b[31mred");
});

test("secrets that overlap leave nothing of either", () => {
  expect(createRedactor(["aaaa1111bbbb", "bbbb2222cccc", "aaaa1111"]).text("<aaaa1111bbbb2222cccc>")).toBe(
    "<[redacted]>",
  );
});

test("short values are ignored", () => {
  const short = createRedactor(["", "1234567"]);
  expect([short.text("1234567"), short.finds("1234567"), short.longest]).toEqual(["1234567", false, 0]);
});

test("every string of a value is redacted, in a copy", () => {
  const value = { list: [SECRET, 1, null, { [SECRET]: true }] };
  expect(redactor.json(value)).toEqual({ list: ["[redacted]", 1, null, { "[redacted]": true }] });
  expect(value.list[0]).toBe(SECRET);
});

test("megabytes with many hits are got through", () => {
  expect(redactor.text(`${SECRET} `.repeat(200_000)) === "[redacted] ".repeat(200_000)).toBe(true);
});
