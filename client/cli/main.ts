#!/usr/bin/env node
import { enableCompileCache } from "node:module";
import { join } from "node:path";
import { Argument, Command, CommanderError, InvalidArgumentError, Option } from "commander";
import { InputError, UnavailableError } from "../../domain/errors.ts";
import { PATTERN_NAMES } from "../../domain/standing/pattern-names.ts";
import { cacheDir } from "../../infra/paths.ts";
import packageJson from "../../package.json" with { type: "json" };
import { EXIT, EXIT_OF_STOP } from "./exit-codes.ts";
import { definePlanCommands } from "./plan-usage.ts";
import { say, showLive, styled, toJson } from "./terminal.ts";

enableCompileCache(join(cacheDir(process.env), "compiled"));

// Each group is loaded when one of its commands runs, so that no command pays for another's libraries.
const loops = () => import("./loop-commands.ts");
const loopOrPlan = () => import("./loop-or-plan.ts");
const stack = () => import("./stack-commands.ts");
const demo = () => import("./demo.ts");

const program = new Command("pawl")
  .description("Iterates a coding agent until gates and an independent verifier pass, then opens a pull request.")
  .version(packageJson.version)
  .option("--json", "print one JSON value on stdout, and everything else on stderr")
  .configureHelp({ showGlobalOptions: true })
  .exitOverride();

/** Defines a command. Its function gets the arguments, then the options, and may return the exit code. */
function command<Name extends string>(
  usage: string,
  description: string,
  load: () => Promise<Record<Name, (...args: never[]) => Promise<unknown>>>,
  name: Name,
  parent = program,
): Command {
  return parent
    .command(usage)
    .description(description)
    .action(async function (this: Command) {
      const code = await (await load())[name](...([...this.processedArgs, this.optsWithGlobals()] as never[]));
      if (typeof code === "number") process.exitCode = code;
    });
}

function positive(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError("Give a whole number above 0.");
  return Number(text);
}

program.commandsGroup("Loops:");
for (const [name, description] of [
  ["run", "start a loop and follow it to its end; Ctrl-C pauses it"],
  ["start", "start a loop and print its id"],
] as const) {
  command(name, description, () => import("./run.ts"), name)
    .argument("[file]", "the loop file (default: pawl.yaml, or else what init would write)")
    .option("--goal <text>", "what to achieve; overrides the file's")
    .option("--issue <url>", "take the goal from this issue, and close it with the pull request")
    .option("--branch <name>", "work on this branch, and its pull request if it has one")
    .option("--dry-run", "print the first brief and run the gates on the base; needs no key")
    .option("--id <id>", "the loop's id; the same id again is the same loop");
}
command("wait <id>", "follow a loop as run does", loopOrPlan, "wait");
command("show <id>", "print a loop's record", loopOrPlan, "show")
  .option("-i, --iteration <n>", "detail this iteration, not the last", positive)
  .option("--diff", "print the whole change, or with --iteration what that one changed");
command("list", "list loops, newest first", loops, "list")
  .addOption(
    new Option("--status <status...>", "only these").choices(["running", "parked", "paused", "waiting", "stopped"]),
  )
  .addOption(new Option("--stop-reason <reason>", "only those that stopped so").choices(Object.keys(EXIT_OF_STOP)))
  .option("--repo <repo>", "only this repository's: a URL, or a checkout such as .")
  .option("--limit <n>", "at most this many", positive)
  .option("--after <id>", "the page after this loop");
command("ui", "serve the dashboard on this machine, and print its link", () => import("./ui.ts"), "ui").option(
  "--port <port>",
  "the port to serve on (default: any free one)",
  positive,
);
command("logs <id>", "print the agents' transcript", () => import("./logs.ts"), "logs")
  .option("-f, --follow", "keep printing until the loop stops")
  .option("-i, --iteration <n>", "only this iteration's", positive)
  .option("--full", "with the prompts, and all of each tool's output");

program.commandsGroup("Plans:");
const plan = program
  .command("plan")
  .description("run a large goal as a graph of verified loops, into one pull request");
definePlanCommands(
  plan,
  (usage, text, name) => command(usage, text, () => import("./plan-commands.ts"), name, plan),
  positive,
);

program.commandsGroup("Steering:");
command(
  "steer <id>",
  "edit a loop's goal, gates or budget, or continue one that stopped short",
  () => import("./steer.ts"),
  "steer",
)
  .option("--goal <text>", "the new goal")
  .option("--note <text>", "goes into the next brief")
  .option("--gates <json>", "the whole new list of gates")
  .option("--budget <key=value...>", "such as maxIterations=20 maxCostUsdTotal=150")
  .option("--edit <json>", "any of goal, gates, budget and note");
command("pause <id>", "start nothing new", loopOrPlan, "pause").option(
  "--now",
  "also stop the turn in flight, keeping its work",
);
command("resume <id>", "carry on after a pause", loopOrPlan, "resume");
command("cancel <id>", "stop a loop for good, keeping its branch", loopOrPlan, "cancel");
command("publish <id>", "try a verified loop's push and pull request again", loopOrPlan, "publish");
command("inbox [id]", "list what waits for a person: questions, and escalated items", loops, "inbox");
command("decide <id>", "answer something in the inbox", loopOrPlan, "decide")
  .addArgument(new Argument("<decision>").choices(["approve", "reject"]))
  .option("--note <text>", "goes into the next brief")
  .option("--request <id>", "answer only this question, or this item's key, as the inbox names it");

program.commandsGroup("Standing loops:");
const standing = () => import("./standing.ts");
const standingGroup = program.command("standing").description("watch a repository, and start loops for what needs one");
for (const [usage, description, name] of [
  ["add [file]", "add a standing loop, or replace its file (default: standing.yaml)", "add"],
  ["list", "list standing loops", "list"],
  ["show <name>", "print a standing loop and its items", "show"],
  ["tick <name>", "run one tick now, and wait for its triage", "tick"],
  ["bring <name> <item>", "bring an item: JSON with key, version and goal", "bring"],
  ["retry <name> <key>", "give an item that waits for a person back to the loop", "retry"],
  ["pause <name>", "stop ticking; loops that have started carry on", "pause"],
  ["resume <name>", "tick again", "resume"],
  ["remove <name>", "remove a standing loop, and cancel its loops", "remove"],
] as const) {
  command(usage, description, standing, name, standingGroup);
}
command("readiness [name-or-file]", "score a repository and its standing loop for autonomy", standing, "readiness");
command("estimate [name-or-file]", "estimate a standing loop's runs and dollars a day", standing, "estimate").option(
  "--schedule <schedule>",
  "at this cadence instead: cron, or a duration",
);
command("digest [name]", "what was verified, merged, stuck or waiting, and at what cost", standing, "digest").option(
  "--days <n>",
  "how far back (default: 7)",
  positive,
);

program.commandsGroup("Setting up:");
command("init", "write a pawl.yaml for this repository", () => import("./init.ts"), "init")
  .option("--goal <text>", "the goal to write in it")
  .addOption(new Option("--pattern <name>", "write a standing.yaml from this pattern instead").choices(PATTERN_NAMES));
command("doctor [file]", "check Temporal, Docker, keys and push rights", () => import("./doctor.ts"), "doctor");
command("demo", "run a loop on a sample project, with a scripted model: no key, no spend", demo, "demo").option(
  "--image <image>",
  "the Docker image to use if it is here (default: node:22)",
);
command("up", "start the embedded stack, or give its worker this shell's keys", stack, "up");
command("down", "stop the embedded stack; loops carry on at the next up", stack, "down");
command("status", "print where the embedded stack is", stack, "status");
command("worker", "run a worker for the cluster that TEMPORAL_ADDRESS names", stack, "worker");

function fail(error: Error): number {
  showLive("");
  if (error instanceof CommanderError && error.exitCode === 0) return 0;
  if (process.argv.includes("--json"))
    process.stdout.write(`${toJson({ error: { name: error.name, message: error.message } })}\n`);
  if (error instanceof CommanderError) return EXIT.badInput;
  if (error.name === "AbortError") return EXIT.interrupted;
  const expected = error instanceof InputError || error instanceof UnavailableError;
  say([styled("red", "error: "), expected ? error.message : (error.stack ?? String(error))]);
  return error instanceof InputError ? EXIT.badInput : EXIT.failed;
}

// Whoever read our output has gone, as `head` does.
process.stdout.on("error", () => process.exit());
await program.parseAsync().catch((error) => {
  process.exitCode = fail(error);
});
// Connections are left open, since closing them gains nothing. Output to a pipe must be out first.
process.stderr.write("", () => process.stdout.write("", () => process.exit()));
