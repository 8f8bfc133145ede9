import * as z from "zod";
import { parseOrThrow } from "../../domain/loop-file/problems.ts";

/** One thing that the page can ask. The page's calls are typed from these. */
export function procedure<Shape extends z.ZodRawShape, Result>(
  shape: Shape,
  run: (input: z.output<z.ZodObject<Shape>>) => Promise<Result>,
): (input: z.input<z.ZodObject<Shape>>) => Promise<Result> {
  const schema = z.strictObject(shape);
  return (input) => run(parseOrThrow(schema, input));
}

export const id = z
  .string()
  .max(200)
  .regex(/^[\w.-]+$/, "is not an id");
export const whole = z.number().int().nonnegative();

/** A value that the SDK checks itself, with the same messages as the CLI gives. */
export const forSdk = <Value>() => z.custom<Value>();
