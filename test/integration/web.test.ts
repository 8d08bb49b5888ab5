/** `rollcall ui` in Chromium. One cluster goes from bare to a small fleet, so the parts run in this order. */
import { afterAll, afterEach, beforeAll, describe, expect } from "vitest";
import { lacks } from "../lab/support/requirements.ts";
import { actions } from "./web/actions.ts";
import { firstRun } from "./web/first-run.ts";
import { obstacles } from "./web/obstacles.ts";
import { screens } from "./web/screens.ts";
import { server } from "./web/server.ts";
import { site, startSite } from "./web/site.ts";

describe.skipIf(lacks("chromium"))("the web page", () => {
  beforeAll(startSite);
  afterAll(() => site.lab?.stop());
  afterEach(() => expect(site.tab.faults.splice(0)).toEqual([]));

  describe("at first", firstRun);
  describe("its screens", screens);
  describe("its actions", actions);
  describe("its server", server);
  describe("when something is in the way", obstacles);
});
