import type { Api } from "../../api.ts";
import { storedToken } from "./route.ts";

export type Name = keyof Api;
export type Input<N extends Name> = Parameters<Api[N]>[0];
export type Output<N extends Name> = Awaited<ReturnType<Api[N]>>;

export class CallError extends Error {
  /** `status` is 0 when no answer came. */
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

const UNREACHED = "`pawl ui` did not answer. Is it still running?";
const TOO_SLOW = "The record took too long to read. Its database may be out of reach.";

export async function call<N extends Name>(name: N, input: Input<N>, signal?: AbortSignal): Promise<Output<N>> {
  const unanswered = () => Promise.reject(new CallError(0, signal?.aborted ? TOO_SLOW : UNREACHED));
  const response = await fetch(`/api/${name}`, {
    method: "POST",
    headers: { authorization: `Bearer ${storedToken()}`, "content-type": "application/json" },
    body: JSON.stringify(input),
    signal,
  }).catch(unanswered);
  const answer = await response.json().catch(unanswered);
  if (!response.ok) throw new CallError(response.status, answer.message);
  return answer;
}
