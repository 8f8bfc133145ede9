import { allPages, Refusal, restClient } from "./http.ts";
import { withRetries } from "./retry.ts";
import type { Site } from "./sites.ts";

interface OpenPull {
  number: number;
  title: string;
  url: string;
  branch: string;
  base: string;
  /** The commit at its head. */
  sha: string;
  /** In milliseconds, as all times here. */
  updatedAt: number;
}

export interface Check {
  name: string;
  detail: string;
  /** One that was `cancelled` has ended, and says nothing of the commit. */
  state: "red" | "pending" | "cancelled" | "fine";
}

export interface ReviewComment {
  author: string;
  /** As the forge's API names the author. */
  authorId: string;
  at: number;
  path?: string;
  body: string;
}

/** What a standing loop reads of one repository on a forge. Each method throws a sentence for the owner. */
export interface Watch {
  /** Never a fork's. */
  openPulls(): Promise<OpenPull[]>;
  openIssues(): Promise<{ number: number; title: string; body: string; url: string }[]>;
  checks(sha: string): Promise<Check[]>;
  /** Those that still ask for something, in any order. */
  reviewComments(number: number): Promise<ReviewComment[]>;
  mayWrite(authorId: string): Promise<boolean>;
  /** Null unless it was merged. */
  mergedAt(number: number): Promise<string | null>;
}

/** Reads the routes under `root`, trying again where that can help. `pageSize` is the query that asks for long pages. */
export function readerOf(site: Site, root: string, pageSize: string, signal: AbortSignal | undefined) {
  const call = restClient(site, signal);

  /** `denied` answers a status that is an answer too. */
  async function get<T>(route: string, denied: Partial<Record<number, () => T>> = {}): Promise<T> {
    const attempt = () =>
      call<T>("GET", root + route).catch((error) => denied[error.response?.status]?.() ?? Promise.reject(error));
    const tried = await withRetries(site, attempt, signal);
    if (!tried.ok) throw new Refusal(tried.problem);
    return tried.value;
  }

  /** `field` holds the list, where the answer is not the list itself. */
  const pages = <Item>(route: string, query = "", field?: string) =>
    allPages(async (page) => {
      const answer = await get<Record<string, Item[] | null>>(`${route}?${query}${pageSize}&page=${page}`);
      return ((field ? answer[field] : answer) ?? []) as Item[];
    });

  return { get, pages };
}
