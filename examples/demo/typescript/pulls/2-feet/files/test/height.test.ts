import { expect, it } from "vitest";

import { height } from "../src/height.js";

it("rounds to one place", () => {
  expect(height(2.46)).toBe("2.5 m");
});

it("converts to feet", () => {
  expect(height(3.5, { inFeet: true })).toBe("11.5 ft");
  expect(height(6.1, { inFeet: true })).toBe("20.0 ft");
  expect(height(4.2, { inFeet: true })).toBe("13.8 ft");
});
