import { statSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { withoutEmptyKeys } from "../domain/loop-file/values.ts";
import { type Settings, settingsSchema } from "../domain/settings.ts";
import { readYamlFile } from "./yaml-file.ts";

const fileSchema = z.preprocess((value) => withoutEmptyKeys(value, Object.keys(settingsSchema.shape)), settingsSchema);

const cache = new Map<string, { version: string | undefined; settings: Settings }>();

/** A home's `settings.yaml`, or the defaults when it has none. Costs one `stat` while the file is unchanged. */
export function readSettings(home: string): Settings {
  const file = join(home, "settings.yaml");
  const stats = statSync(file, { bigint: true, throwIfNoEntry: false });
  const version = stats && `${stats.ino} ${stats.size} ${stats.ctimeNs}`;
  const cached = cache.get(file);
  if (cached && cached.version === version) return cached.settings;
  const settings = stats ? readYamlFile(file, fileSchema) : settingsSchema.parse({});
  cache.set(file, { version, settings });
  return settings;
}
