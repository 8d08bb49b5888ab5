// Test files take turns in one worker, so none may leave a program running for the next.
import { afterAll } from "vitest";
import { killLeftovers } from "./processes.ts";

afterAll(killLeftovers);
