import { useEffect, useState } from "preact/hooks";
import { formatDuration } from "../../../../domain/text.ts";
import { DAY_MS, HOUR_MS } from "../../../../domain/time.ts";

function useNow(everyMs: number): number {
  const [, setTick] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => setTick(Date.now()), everyMs);
    return () => clearInterval(timer);
  }, [everyMs]);
  return Date.now();
}

const RELATIVE = new Intl.RelativeTimeFormat("en", { style: "narrow" });
const UNITS = [
  ["day", DAY_MS],
  ["hour", HOUR_MS],
  ["minute", 60_000],
] as const;

export function When({ at }: { at: string }) {
  const ms = Date.parse(at) - useNow(10_000);
  const unit = UNITS.find(([, size]) => Math.abs(ms) >= size);
  return (
    <time dateTime={at} title={new Date(at).toLocaleString()}>
      {unit ? RELATIVE.format(Math.trunc(ms / unit[1]), unit[0]) : ms > 1000 ? "within a minute" : "just now"}
    </time>
  );
}

export function Since({ at }: { at: string }) {
  const seconds = Math.floor((useNow(1000) - Date.parse(at)) / 1000);
  return <>{formatDuration(Math.max(1, seconds) * 1000)}</>;
}
