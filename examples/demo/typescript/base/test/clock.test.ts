import { expect, it } from "vitest";

import { clock } from "../src/clock.js";

it("writes hours and minutes", () => {
  expect(clock(0)).toBe("00:00");
  expect(clock(615)).toBe("10:15");
});
