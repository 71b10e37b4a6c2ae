import { expect, it } from "vitest";

import { height } from "../src/height.js";

it("rounds to one place", () => {
  expect(height(2.46)).toBe("2.5 m");
});
