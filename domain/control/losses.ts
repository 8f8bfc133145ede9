/** A loss this long after the last is more likely a laptop's sleep or an outage than the step's doing. */
const LONG_AFTER_MS = 5 * 60_000;
const LONG_AFTER_WEIGHT = 1 / 16;

/** How many losses of its worker are held against a step, given the time of each. */
export function weighLosses(times: number[]): number {
  return times.reduce(
    (sum, time, at) => sum + (time - (times[at - 1] ?? time) > LONG_AFTER_MS ? LONG_AFTER_WEIGHT : 1),
    0,
  );
}
