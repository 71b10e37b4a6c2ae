import { expect, it } from "vitest";

import { clock } from "../src/clock.js";

it("writes hours and minutes", () => {
  expect(clock(0)).toBe("00:00");
  expect(clock(615)).toBe("10:15");
});

it.each([
  [1510, "01:10"],
  [1635, "03:15"],
  [2725, "21:25"],
  [2185, "12:25"],
])("wraps %i minutes", (minutes, expected) => {
  expect(clock(minutes)).toBe(expected);
});
