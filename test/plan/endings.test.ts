import { expect, test } from "vitest";
import { isRefusal, reminderFor } from "../../domain/answers/unfinished.ts";

test.each([
  ["Shall I use Redis or memory?", "question"],
  ["The build is running in the background. I'll check back when it finishes.", "background"],
  ["Why did it fail? The cache was stale.\nFixed and committed.", null],
  ["Jobs now run in the background, and retry when the worker finishes.", null],
])("the ending %j is handed back for: %s", (answer, word) => {
  expect(reminderFor(answer, false)).toEqual(word && expect.stringContaining(word));
});

test("a refusal is told from an answer that mentions one", () => {
  expect(["I can't help with that.", "Done. The API now says: I can't help with that."].map(isRefusal)).toEqual([
    true,
    false,
  ]);
});
