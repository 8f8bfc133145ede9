import { eventually } from "../support/patience.ts";
import { agent } from "../support/pawl.ts";

/** A shell `case` over the task's id, with `otherwise` for the rest. */
export const byTask = (scripts, otherwise) =>
  `case $PAWL_TASK in\n${Object.entries(scripts)
    .map(([id, script]) => `${id}) ${script}\n;;`)
    .join("\n")}\n*) ${otherwise}\n;;\nesac`;

/** It may run twice, after a worker was lost. */
export const OWN_FILE = `echo "$PAWL_TASK" > "$PAWL_TASK.txt" && git add -A && git commit -qm work --allow-empty`;

/** Rules on whichever gates the prompt asks about, and passes them all unless `$PASS` is false. */
const APPROVES = `printf '\`\`\`report_verdict\\n{"per_gate":[%s],"overall":"%s"}\\n\`\`\`\\n' "$(
  printf '%s\\n' "$PROMPT" | sed -n 's/^ *{ \\("kind": .*\\), "passed": <.*/{\\1,"passed":'"\${PASS:-true}"',"evidence":"Read it.","failing_reason":"Not so.","file_line":"README.md:1"}/p' | paste -sd,
)" "$(if \${PASS:-true}; then echo pass; else echo fail; fi)"`;

/** The verifier's engine, which is the planner's too. */
export const judge = ({ planner = "exit 1", before = ":" } = {}) =>
  agent(`if [ "$PAWL_ROLE" = planner ]; then\n${planner}\nelse\n${before}\n${APPROVES}\nfi`);

export const tasksNamed = (...ids) => ids.map((id) => ({ id, title: `Do ${id}` }));

/** A plan whose tasks each commit a file of their own. */
export const planSpec = (site, spec = {}) =>
  site.spec({ goal: "Build it all.", gates: [], maker: agent(OWN_FILE), verifier: judge(), ...spec });

export const statuses = ({ tasks }) => Object.fromEntries(tasks.map(({ id, status }) => [id, status]));

export const taskOf = ({ tasks }, id) => tasks.find((task) => task.id === id);

/** The task's loop, once it has one. */
export function loopOf(site, plan, id) {
  return eventually(async () => {
    const loop = site.pawl.loop(taskOf(await plan.record(), id).loopId ?? "none");
    await loop.summary();
    return loop;
  });
}
