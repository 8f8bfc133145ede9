import * as z from "zod";
import { REST_AFTER_MS } from "./control/state.ts";
import { dollars, duration } from "./loop-file/values.ts";
import { DAY_MS } from "./time.ts";

const usdPerMillionTokens = z.number().nonnegative();

const priceSchema = z.strictObject({
  input: usdPerMillionTokens,
  output: usdPerMillionTokens,
  cacheRead: usdPerMillionTokens.optional(),
  cacheWrite: usdPerMillionTokens.optional(),
});

const variableName = z.string().regex(/^[A-Za-z_]\w*$/, "Give the name of an environment variable, not its value");

const httpUrl = z.url({ protocol: /^https?$/, error: "Give an http or https URL" });

const channelSchema = z.discriminatedUnion("kind", [
  z.strictObject({ kind: z.literal("webhook"), url: httpUrl, secretEnv: variableName }),
  z
    .strictObject({ kind: z.literal("slack"), url: httpUrl.optional(), urlEnv: variableName.optional() })
    .refine(({ url, urlEnv }) => (url === undefined) !== (urlEnv === undefined), "Give either url or urlEnv"),
]);

/** `settings.yaml` in `PAWL_HOME`: what holds for every loop of an installation. */
export const settingsSchema = z.strictObject({
  maxConcurrentRuns: z.int().positive().default(64),
  maxCostUsdDaily: dollars.optional(),
  computeUsdPerHour: dollars.optional(),
  prices: z.record(z.string(), priceSchema).default({}),
  notify: z.array(channelSchema).default([]),
  listen: z
    .strictObject({
      port: z.int().min(1).max(65_535),
      host: z.string().min(1).default("127.0.0.1"),
      secretEnv: variableName,
      maxRequestsPerMinute: z.int().positive().default(60),
    })
    .optional(),
  restAfterMs: duration({ maxDays: 365 }).default(REST_AFTER_MS),
  remindAfterMs: duration({ maxDays: 365 }).default(DAY_MS),
});

export type Settings = z.output<typeof settingsSchema>;
export type Price = z.output<typeof priceSchema>;
