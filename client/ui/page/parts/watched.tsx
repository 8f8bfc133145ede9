import type { ComponentChildren } from "preact";
import { useLive } from "../core/live.ts";
import { Heading, Loaded, Problem } from "./frames.tsx";

/** Gives the page of a loop or a plan a text that changes whenever its record does. */
export function Watched({ id, children }: { id: string; children(revision: string): ComponentChildren }) {
  const revision = useLive("revision", { id }, { everyMs: 700 });
  if (revision.error?.status !== 404) return <Loaded from={revision}>{children}</Loaded>;
  return (
    <>
      <Heading title="Not found" above={<a href="#/">Loops</a>} />
      <Problem text={revision.error.message} />
    </>
  );
}
