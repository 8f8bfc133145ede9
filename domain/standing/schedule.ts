import { Cron } from "croner";
import * as z from "zod";
import { duration, line, quoted } from "../loop-file/values.ts";
import { formatDuration } from "../text.ts";
import { DAY_MS, HOUR_MS } from "../time.ts";
import type { Schedule } from "./record.ts";

const WEEK_MS = 7 * DAY_MS;
const DAYS = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];
/** More than a week of hours, each of which may be outside the working hours. */
const MAX_SKIPS = 400;

/** What Temporal and croner both read, and read alike. */
const CRON_PART = /^(?:\*|\d+|[a-z]{3})(?:-(?:\d+|[a-z]{3}))?(?:\/\d+)?$/i;
const CRON_WORD = /^@(?:hourly|daily|weekly|monthly|yearly)$/;

// Temporal wants both the day of the month and the day of the week to match.
const cronOf = (cron: string, timezone: string) => new Cron(cron, { timezone, domAndDow: true });

function isCron(text: string): boolean {
  const fields = text.split(" ");
  const parts = fields.flatMap((field) => field.split(","));
  if (!CRON_WORD.test(text) && !(fields.length === 5 && parts.every((part) => CRON_PART.test(part)))) return false;
  try {
    return cronOf(text, "UTC").nextRun() !== null;
  } catch {
    return false;
  }
}

export const cadenceSchema = z
  .union([z.number(), z.string().max(200)], { error: 'must be a duration such as 15m, or cron such as "0 9 * * 1-5"' })
  .transform((given, context): Pick<Schedule, "cron" | "everyMs"> => {
    const text = String(given).trim().replace(/\s+/g, " ");
    if (isCron(text)) return { cron: text };
    const everyMs = duration({ maxDays: 366 }).safeParse(text).data;
    if (everyMs && everyMs % 1000 === 0) return { everyMs };
    context.addIssue(
      `${quoted(text)} is neither a duration in whole seconds, such as 15m, nor five cron fields, such as "0 9 * * 1-5"`,
    );
    return z.NEVER;
  });

export const timeZoneSchema = line(100).transform((timeZone, context) => {
  try {
    const known = new Intl.DateTimeFormat("en-US", { timeZone }).resolvedOptions().timeZone;
    if (!/^[+-]/.test(known)) return known;
  } catch {}
  context.addIssue(`${quoted(timeZone)} is no time zone. Give a name such as Europe/Berlin`);
  return z.NEVER;
});

export const workingHoursSchema = line(200).transform((text, context) => {
  const [, names = "", ...hours] = /^(\D*)(\d\d?)(?::00)? ?[-–] ?(\d\d?)(?::00)?$/.exec(text) ?? [];
  const [from = 0, to = 0] = hours.map(Number);
  const days = names.trim() ? names.split(",").flatMap(daysIn) : [...DAYS.keys()];
  // `9-5` is far likelier a working day than a night of twenty hours.
  if (from < 24 && to <= 24 && (from < to || from > Math.max(12, to)) && !days.includes(-1)) {
    return { days: [...new Set(days)], from, to };
  }
  context.addIssue(`${quoted(text)} is not days and whole hours on the 24-hour clock, such as Mon-Fri 09:00-17:00`);
  return z.NEVER;
});

/** The days of `Mon` or `Mon-Fri`, or -1. */
function daysIn(range: string): number[] {
  const ends = range.split(/[-–]/).map((name) => name.trim().toLowerCase());
  const [first = -1, last = first] = ends.map((name) =>
    DAYS.findIndex((day) => name.length >= 3 && day.toLowerCase().startsWith(name)),
  );
  if (first < 0 || last < 0 || ends.length > 2) return [-1];
  return Array.from({ length: ((last - first + 7) % 7) + 1 }, (_, step) => (first + step) % 7);
}

function works({ workingHours }: Schedule, day: number, hour: number): boolean {
  if (!workingHours) return true;
  const { days, from, to } = workingHours;
  if (from < to) return days.includes(day) && hour >= from && hour < to;
  return (days.includes(day) && hour >= from) || (days.includes((day + 6) % 7) && hour < to);
}

/** For each day of the week from Sunday, the hours in which no tick starts. */
export function hoursOff(schedule: Schedule): number[][] {
  const hours = Array.from({ length: 24 }, (_, hour) => hour);
  return DAYS.map((_, day) => hours.filter((hour) => !works(schedule, day, hour)));
}

/** The first tick after `after`; null if there is none. Temporal counts intervals from 1970. */
export function nextTick(schedule: Schedule, after: number): number | null {
  const { cron, everyMs = 1, timeZone } = schedule;
  const calendar = cron && cronOf(cron, timeZone);
  const shown = { weekday: "long", hour: "numeric", minute: "numeric", hourCycle: "h23" } as const;
  const clock = new Intl.DateTimeFormat("en-US", { timeZone, ...shown });
  for (let from = after, skips = 0; skips < MAX_SKIPS; skips++) {
    const at = calendar ? calendar.nextRun(new Date(from))?.getTime() : (Math.floor(from / everyMs) + 1) * everyMs;
    if (at === undefined) return null;
    const local = Object.fromEntries(clock.formatToParts(at).map(({ type, value }) => [type, value]));
    if (works(schedule, DAYS.indexOf(local.weekday ?? ""), Number(local.hour))) return at;
    from = at - (at % 60_000) + (60 - Number(local.minute)) * 60_000 - 1;
  }
  return null;
}

/** Averaged over a week, or over the gap between ticks if that is longer. */
export function ticksPerDay(schedule: Schedule, now: number): number {
  const { cron, everyMs } = schedule;
  if (everyMs) return (DAY_MS / everyMs) * (1 - hoursOff(schedule).flat().length / (7 * 24));
  // An hour that has a tick has all its minutes' ticks, so one of each hour is enough to count.
  const [minutes = "", ...rest] = `${cron}`.split(" ");
  const [hourly, perHour] = rest.length === 0 ? [minutes, 1] : [["0", ...rest].join(" "), minutesIn(minutes)];
  const inUtc = { ...schedule, cron: hourly, timeZone: "UTC" };
  const first = nextTick(inUtc, now) ?? now;
  let count = 0;
  let at: number | null = first;
  for (; at !== null && at < first + WEEK_MS; at = nextTick(inUtc, at)) count++;
  return at === null ? 0 : (count * perHour * DAY_MS) / (at - first);
}

function minutesIn(field: string): number {
  const runs = new Cron(`${field} * * * *`, { utcOffset: 0 }).nextRuns(60, new Date(HOUR_MS - 1));
  return runs.filter((run) => run.getTime() < 2 * HOUR_MS).length;
}

export function scheduleText({ cron, everyMs = 0, timeZone, workingHours: hours }: Schedule): string {
  const within = hours ? `, ${hours.days.map((day) => DAYS[day]?.slice(0, 3))} ${hours.from}:00-${hours.to}:00` : "";
  return `${cron ?? `every ${formatDuration(everyMs)}`}${within}${cron || hours ? ` (${timeZone})` : ""}`;
}
