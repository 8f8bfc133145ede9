import { parseRepoUrl } from "../../../../domain/repo-url.ts";
import { plainText } from "../../../../domain/text.ts";
import type { Children } from "./frames.tsx";

/** `owner/name`, or a local repository's folder. */
export function repoName(repo: string): string {
  return parseRepoUrl(repo)?.path.join("/") ?? repo.split("/").findLast(Boolean) ?? repo;
}

/** An address from the record is a link only if it leads to a web page. */
export function Outside({ url, children }: Children & { url: string | null | undefined }) {
  if (!url || !/^https?:\/\//i.test(url)) return null;
  return (
    <a class="outside" href={url} target="_blank" rel="noopener noreferrer">
      {children}
    </a>
  );
}

/** Text from an agent, a gate or a person, with its line breaks. */
export function Prose({ text, class: look = "" }: { text: string; class?: string }) {
  return <p class={`prose ${look}`}>{plainText(text).trim()}</p>;
}

export function Output({ text }: { text: string }) {
  return <pre class="output">{plainText(text).trimEnd()}</pre>;
}

/** Pawl's own messages, which put commands between backticks. */
export function Message({ text }: { text: string }) {
  return (
    <>
      {plainText(text)
        .split("`")
        .map((part, at) => (at % 2 ? <code key={at}>{part}</code> : part))}
    </>
  );
}
