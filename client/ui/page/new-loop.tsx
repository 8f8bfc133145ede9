import { useState } from "preact/hooks";
import { type DevBoxSpec, ENGINE_NAMES, type EngineName } from "../../../domain/spec.ts";
import { call } from "./core/call.ts";
import { useLive } from "./core/live.ts";
import { href, pageOf } from "./core/route.ts";
import { BudgetFields, budgetOf } from "./parts/budget-fields.tsx";
import { Field, Fields, Form, type Typed } from "./parts/form.tsx";
import { Heading, Loaded } from "./parts/frames.tsx";
import { BLANK_GATE, GateEditor, gatesOf } from "./parts/gate-editor.tsx";

const open = (id: string) => location.assign(pageOf({ kind: "loop", id }));

export function NewLoopPage() {
  const [gates, setGates] = useState([BLANK_GATE]);

  async function create(typed: Typed) {
    const { name, goal, repo, base, image, install } = typed;
    const devbox = { kind: typed.kind as DevBoxSpec["kind"], image, install };
    const agents = { maker: agentOf(typed, "maker"), verifier: agentOf(typed, "verifier") };
    const loop = { name, goal, repo, base, devbox, ...agents, gates: gatesOf(gates), budget: budgetOf(typed) };
    open(await call("create", { loop }));
  }

  return (
    <div class="narrow stack">
      <Heading title="New loop" above={<a href={href(["loops"])}>Loops</a>} />
      <section class="card">
        <Form submit="Start the loop" send={create}>
          <Fields>
            <Field name="goal" label="Goal" rows={4} required placeholder="What should be true when it is done?" />
            <Field name="repo" label="Repository" required placeholder="A git URL or a path" />
            <Field name="base" label="Base branch" placeholder="The default branch" />
            <Field name="name" label="Name" placeholder="From the goal" />
          </Fields>
          <GateEditor rows={gates} onChange={setGates} />
          <Loaded from={useLive("defaultBudget", {})}>{(budget) => <BudgetFields budget={budget} />}</Loaded>
          <Fields legend="Agents">
            {["Maker", "Verifier"].map((role) => (
              <AgentFields key={role} role={role} />
            ))}
          </Fields>
          <Fields legend="Box">
            <Field name="kind" label="Kind" options={["docker", "local"]} hint="A local box has no isolation." />
            <Field name="image" label="Image" placeholder="node:22" />
            <Field name="install" label="Install command" placeholder="Such as npm ci" />
          </Fields>
        </Form>
      </section>
      <section class="card">
        <Form submit="Start from the file" send={async ({ path = "" }) => open(await call("createFromFile", { path }))}>
          <Field
            name="path"
            label="Or a loop file"
            required
            placeholder="pawl.yaml"
            hint="For policy, held-out gates and every other key. Relative paths start where the dashboard was started."
          />
        </Form>
      </section>
    </div>
  );
}

function AgentFields({ role }: { role: string }) {
  const name = role.toLowerCase();
  return (
    <>
      <Field name={name} label={role} options={["", ...ENGINE_NAMES]} placeholder="Automatic" />
      <Field name={`${name}With`} label={`${role}'s model or command`} placeholder="The engine's default" />
    </>
  );
}

function agentOf(typed: Typed, role: string) {
  const [engine, detail] = [typed[role] as EngineName, typed[`${role}With`]];
  return engine || detail ? { engine, [engine === "command" ? "command" : "model"]: detail } : undefined;
}
