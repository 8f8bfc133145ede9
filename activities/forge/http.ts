import type { Site } from "./sites.ts";

/** GitHub gives up on a request after 10 seconds. A small server of one's own may need longer. */
const REQUEST_TIMEOUT_MS = 30_000;
const MAX_REDIRECTS = 5;
const MAX_PAGES = 200;

/** A forge's answer, in the form that Octokit's errors have too. */
export interface Answer {
  status: number;
  headers: Record<string, string | undefined>;
  data?: unknown;
}

/** Trying again cannot help. The message is a sentence for the owner. */
export class Refusal extends Error {}

/** Follows redirects within the origin, keeping the method and the body. One that leaves it is returned as it is. */
export async function fetchWithinOrigin(url: string, init: RequestInit): Promise<Response> {
  const signal = AbortSignal.any([AbortSignal.timeout(REQUEST_TIMEOUT_MS), ...(init.signal ? [init.signal] : [])]);
  for (let at = new URL(url), redirects = 0; ; redirects++) {
    const response = await fetch(at, { ...init, signal, redirect: "manual" });
    const location = response.status >= 300 && response.status < 400 && response.headers.get("location");
    const next = location ? new URL(location, at) : null;
    if (next?.origin !== at.origin || redirects === MAX_REDIRECTS) return response;
    await response.body?.cancel();
    at = next;
  }
}

/** The JSON API of one site. */
export function restClient({ api, token }: Site, signal: AbortSignal | undefined) {
  return async <T>(method: string, path: string, body?: object): Promise<T> => {
    const response = await fetchWithinOrigin(api + path, {
      method,
      signal,
      body: JSON.stringify(body),
      headers: {
        "user-agent": "pawl",
        "content-type": "application/json",
        ...(token && { authorization: `Bearer ${token}` }),
      },
    });
    if (response.ok) return (await response.json()) as T;
    const data = await response.json().catch(() => undefined);
    const answer: Answer = { status: response.status, headers: Object.fromEntries(response.headers), data };
    throw Object.assign(new Error(`HTTP ${response.status}`), { response: answer });
  };
}

/** Every item of a list. A server may give shorter pages than it is asked for, so only an empty one ends it. */
export async function allPages<T>(page: (number: number) => Promise<T[]>): Promise<T[]> {
  const items: T[] = [];
  for (let number = 1; number <= MAX_PAGES; number++) {
    const more = await page(number);
    if (more.length === 0) return items;
    items.push(...more);
  }
  throw new Refusal(`The list is longer than the limit of ${MAX_PAGES} pages.`);
}
