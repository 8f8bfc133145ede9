import { XMLParser, XMLValidator } from "fast-xml-parser";
import { oneLine } from "../text.ts";
import { baseName, isProgram } from "./language.ts";

export interface TestCase {
  /** Its suites, class and own name, joined by ` > `. Not unique. */
  name: string;
  status: "passed" | "failed" | "skipped";
  /** No test, but the runner's entry for a file that did not load or a hook that threw. It goes away once mended. */
  standIn?: true;
}

export type JunitReport = { ok: true; tests: TestCase[] } | { ok: false; reason: string };

const MAX_REPORT_CHARS = 32 * 1024 * 1024;
const MAX_DEPTH = 100;
const MAX_NAME_CHARS = 1000;

interface Element {
  tag: string;
  attributes: Record<string, string | undefined>;
  children: Element[];
}

/** With `preserveOrder`, a node is its tag mapped to its children, beside its attributes under `:@`. */
type ParsedNode = Record<string, unknown>;

// Entities are left as they are, so none can expand. `decode` reads the predefined ones in names.
const parser = new XMLParser({
  preserveOrder: true,
  ignoreAttributes: false,
  ignoreDeclaration: true,
  ignorePiTags: true,
  parseTagValue: false,
  processEntities: false,
  maxNestedTags: MAX_DEPTH,
});

/** Reads a JUnit XML report, or refuses one that is not complete and well-formed. */
export function parseJunit(xml: string): JunitReport {
  if (xml.length > MAX_REPORT_CHARS) return refuse(`is larger than ${MAX_REPORT_CHARS / 1024 / 1024} MB`);
  if (!xml.trim()) return refuse("is empty");
  const prolog = xml.slice(0, Math.max(0, xml.search(/<testsuite/)));
  if (prolog.includes("<!ENTITY")) return refuse("defines XML entities, which a JUnit report never needs");
  const validity = XMLValidator.validate(xml);
  if (validity !== true)
    return refuse(`is cut off or not well-formed XML (line ${validity.err.line}: ${validity.err.msg})`);

  let roots: Element[];
  try {
    roots = toElements(parser.parse(xml));
  } catch (error) {
    return refuse(`cannot be read as XML nested at most ${MAX_DEPTH} deep (${String(error)})`);
  }
  const [root] = roots;
  if (!root || roots.length > 1 || !isSuite(root)) {
    return refuse("is not JUnit XML: it needs one <testsuites> or <testsuite> at its root");
  }
  const reading: Reading = { tests: [], failureMarks: 0, shortfall: null };
  readSuite(root, [], reading);
  const { tests, shortfall } = reading;
  // pytest counts subtests but does not list them.
  if (shortfall && !(nameIn(root, "name") === "pytest tests" && tests.length > 0)) return refuse(shortfall);
  // When a test fails after its subtests passed, Node's runner says so only in its closing comments.
  const failedUnlisted = /<!-- (?:fail|cancelled) [1-9]/.test(xml.slice(-300));
  if (failedUnlisted && !tests.some(({ status }) => status === "failed")) tests.push(errorOutsideTests([]));
  return { ok: true, tests };
}

/** Of the tests that ran on the base, those that no longer do. A name appears once for each lost run. */
export function compareReports(base: TestCase[], head: TestCase[]): { missing: string[]; newlySkipped: string[] } {
  const running = new Map<string, number>();
  const extraSkips = new Map<string, number>();
  const count = (counts: Map<string, number>, name: string, step: number) => {
    const total = (counts.get(name) ?? 0) + step;
    counts.set(name, total);
    return total;
  };
  for (const { name, status } of head) count(status === "skipped" ? extraSkips : running, name, 1);
  for (const { name, status } of base) if (status === "skipped") count(extraSkips, name, -1);

  const missing: string[] = [];
  const newlySkipped: string[] = [];
  for (const { name, status, standIn } of base) {
    if (status === "skipped" || standIn || count(running, name, -1) >= 0) continue;
    (count(extraSkips, name, -1) >= 0 ? newlySkipped : missing).push(name);
  }
  return { missing, newlySkipped };
}

interface Reading {
  tests: TestCase[];
  /** Failures that some case accounts for, counting the expected ones of `todo` tests. */
  failureMarks: number;
  shortfall: string | null;
}

function readSuite(suite: Element, parents: string[], reading: Reading): void {
  const { tests } = reading;
  const names = suite.tag === "testsuite" ? [...parents, nameIn(suite, "name")] : parents;
  const testsBefore = tests.length;
  const marksBefore = reading.failureMarks;
  for (const child of suite.children) {
    if (isSuite(child)) readSuite(child, names, reading);
    if (child.tag !== "testcase") continue;
    // Node's runner gives every case the class `test`.
    const className = nameIn(child, "classname");
    const group = className === "test" || names.includes(className) ? "" : className;
    const test: TestCase = { name: fullName([...names, group, nameIn(child, "name")]), status: statusOf(child) };
    tests.push(
      test.status === "failed" && isStandIn(child, test.name, tests.at(-1)) ? { ...test, standIn: true } : test,
    );
    if (child.children.some(isFailure)) reading.failureMarks++;
  }

  const declared = (attribute: string) => Number(suite.attributes[`@_${attribute}`]) || 0;
  const present = tests.length - testsBefore;
  if (declared("tests") > present) {
    reading.shortfall ??= `is incomplete: it declares ${declared("tests")} tests where it lists ${present}`;
  }
  const unexplained = declared("failures") + declared("errors") > 0 && reading.failureMarks === marksBefore;
  if (unexplained || suite.children.some(isFailure)) {
    tests.push(errorOutsideTests(names));
    reading.failureMarks++;
  }
}

function errorOutsideTests(suites: string[]): TestCase {
  return { name: fullName([...suites, "(error outside any test)"]), status: "failed", standIn: true };
}

function isStandIn(failed: Element, name: string, previous: TestCase | undefined): boolean {
  const own = nameIn(failed, "name");
  const message = failed.children.find(isFailure)?.attributes["@_message"] ?? "";
  // Node names the entry by its file's path: an absolute one in version 20, and a relative one beside `file` in 26.
  const isOwnPath =
    /^\//.test(failed.attributes["@_name"] ?? "") || decode(failed.attributes["@_file"] ?? "").endsWith(`/${own}`);
  const namedAfterFile = isProgram(own) && (own === nameIn(failed, "classname") || isOwnPath);
  // vitest lists a group's failed hook after the group's tests, and pytest a failed test again if its teardown fails.
  const failedHook =
    previous?.name.startsWith(`${name} > `) || (previous?.name === name && message.startsWith("failed on teardown"));
  return namedAfterFile || failedHook || message === "collection failure" || own === "TestMain";
}

function statusOf({ children, attributes }: Element): TestCase["status"] {
  const skip = children.find((child) => child.tag === "skipped");
  // Node's runner runs `todo` tests, and reports their failures without failing the run.
  if (skip?.attributes["@_type"] === "todo") return "skipped";
  const status = attributes["@_status"] ?? "";
  if (children.some(isFailure) || /^(?:fail|error)/i.test(status)) return "failed";
  return skip || /^(?:notrun|skipped|disabled)$/i.test(status) ? "skipped" : "passed";
}

/** Some runners name a suite or a case after its file's absolute path, which differs between checkouts. */
function nameIn(element: Element, attribute: string): string {
  const name = decode(element.attributes[`@_${attribute}`] ?? "");
  return oneLine(/^(?:file:\/\/)?\//.test(name) && isProgram(name) ? baseName(name) : name, MAX_NAME_CHARS);
}

function fullName(parts: string[]): string {
  return parts.filter(Boolean).join(" > ");
}

const PREDEFINED: Record<string, string> = { lt: "<", gt: ">", amp: "&", quot: '"', apos: "'" };

function decode(text: string): string {
  return text.replace(/&(?:(lt|gt|amp|quot|apos)|#(\d{1,6}|x[0-9a-fA-F]{1,5}));/g, (_, name, code) =>
    name ? (PREDEFINED[name] ?? "") : String.fromCodePoint(Number(`0${code}`)),
  );
}

function toElements(nodes: ParsedNode[]): Element[] {
  return nodes.flatMap((node) => {
    const tag = Object.keys(node).find((key) => key !== ":@") ?? "";
    const children = node[tag];
    if (!Array.isArray(children)) return [];
    return { tag, attributes: (node[":@"] ?? {}) as Element["attributes"], children: toElements(children) };
  });
}

function isSuite({ tag }: Element): boolean {
  return tag === "testsuite" || tag === "testsuites";
}

function isFailure({ tag }: Element): boolean {
  return tag === "failure" || tag === "error";
}

function refuse(problem: string): JunitReport {
  return { ok: false, reason: oneLine(`The report ${problem}.`, 300) };
}
