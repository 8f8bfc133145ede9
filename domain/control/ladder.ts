import { similarity } from "../change/similarity.ts";
import type { StuckTrigger } from "../spec.ts";
import type { Attempt } from "./steps.ts";

const STAGNATION_RUN = 3;
const FRUSTRATION_RUN = 3;
const FRUSTRATION_SIMILARITY = 0.85;
const RED_RUN = 5;

/** The history of red attempts, as far as stuck detection needs it. */
export interface Ladder {
  previous: Attempt | null;
  /** For each whole change and failing set seen, the failure counts that it gave. */
  seen: Record<string, number[]>;
  repeatsInARow: number;
  /** How many attempts running have shown each symptom. */
  runs: Record<StuckTrigger, number>;
}

interface Climb {
  ladder: Ladder;
  repeat: boolean;
  /** The most specific symptom that has just reached its limit. */
  trigger: StuckTrigger | null;
}

export const TRIGGER_TEXT: Record<StuckTrigger, string> = {
  stagnation: `the same failure came back ${STAGNATION_RUN} times running`,
  frustration: `${FRUSTRATION_RUN} attempts running made nearly the same change`,
  reds: `${RED_RUN} iterations running were red`,
};

const LIMITS: [StuckTrigger, number][] = [
  ["stagnation", STAGNATION_RUN],
  ["frustration", FRUSTRATION_RUN],
  ["reds", RED_RUN],
];

export function emptyLadder(): Ladder {
  return { previous: null, seen: {}, repeatsInARow: 0, runs: { stagnation: 0, frustration: 0, reds: 0 } };
}

/** Adds a red attempt. A trigger that `stops` the loop outranks one that only asks for a new approach. */
export function climb(ladder: Ladder, attempt: Attempt, stops: (trigger: StuckTrigger) => boolean): Climb {
  const { previous } = ladder;
  const { fingerprint, failures } = attempt;
  const key = `${fingerprint.diff}/${fingerprint.gates}`;
  const countsSeen = ladder.seen[key] ?? [];

  // Going back to an earlier change with its earlier failures is not progress, or A, B, A, B would never end.
  const revisited = countsSeen.includes(failures.count);
  const progress =
    previous?.failures.measure === failures.measure && failures.count < previous.failures.count && !revisited;
  const sameStep = previous?.fingerprint.gates === fingerprint.gates && previous.fingerprint.step === fingerprint.step;
  const repeat = !progress && (sameStep || countsSeen.length > 0);

  const carriedOn = previous !== null && !progress;
  const runs = {
    stagnation: attempt.signature === "" ? 0 : 1,
    frustration: 1,
    reds: progress ? 0 : ladder.runs.reds + 1,
  };
  if (carriedOn && attempt.signature !== "" && attempt.signature === previous.signature) {
    runs.stagnation = ladder.runs.stagnation + 1;
  }
  if (carriedOn && similarity(previous.sketch, attempt.sketch) >= FRUSTRATION_SIMILARITY) {
    runs.frustration = ladder.runs.frustration + 1;
  }

  const reached = LIMITS.filter(([name, limit]) => runs[name] >= limit).map(([name]) => name);
  // A symptom that has fired starts over, so that a new approach gets its tries before the next one is paid for.
  for (const name of reached) runs[name] = 0;

  return {
    repeat,
    trigger: reached.find(stops) ?? reached[0] ?? null,
    ladder: {
      previous: attempt,
      seen: revisited ? ladder.seen : { ...ladder.seen, [key]: [...countsSeen, failures.count] },
      repeatsInARow: repeat ? ladder.repeatsInARow + 1 : 0,
      runs,
    },
  };
}
