// What each of Courier's plugins needs to reach Courier. The installer puts this text in the place of
// the line that imports it, so that a plugin is one file.

import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

/**
 * @typedef {{code: number | null, stdout: string, stderr: string}} HookOutput
 * @typedef {{op: string, session: string, text?: string, id?: string, response?: string}} WorkerRequest
 */

const { process: host } = globalThis;
const COMMAND = ["courier", "hook"];
const HOOK_MILLISECONDS = 5000;
const BLOCKED = 2;

/** @type {Promise<unknown>} */
let lastHook = Promise.resolve();

/**
 * Hooks run one at a time, so that the worker hears of events in their order.
 * @param {object} payload
 * @returns {Promise<HookOutput>}
 */
export function report(payload) {
  const failed = () => ({ code: null, stdout: "", stderr: "" });
  const output = lastHook.then(() => runHook(payload)).catch(failed);
  lastHook = output;
  return output;
}

/**
 * Why Courier has refused a call of one of its tools, if it has.
 * @param {HookOutput} output
 */
export function refusalIn({ code, stderr }) {
  return code === BLOCKED && stderr.startsWith("SESSION_MISMATCH") ? stderr.trim() : undefined;
}

/**
 * What Courier has to tell the model, which is mostly nothing.
 * @param {HookOutput} output
 */
export function wordsIn({ code, stdout }) {
  return code === 0 ? stdout.trim() : "";
}

/**
 * The service's own message may quote a prompt, so only its kind is reported.
 * @param {string} message
 */
export function kindOfFailure(message) {
  const isLimit = /rate.?limit|usage.?limit|quota|too many requests|429/i.test(message);
  return isLimit ? "rate_limit" : "APIError";
}

/**
 * @param {object} payload
 * @returns {Promise<HookOutput>}
 */
function runHook(payload) {
  return new Promise((resolve) => {
    const options = { timeout: HOOK_MILLISECONDS, windowsHide: true };
    const child = spawn(COMMAND[0], COMMAND.slice(1), options);
    const output = { stdout: "", stderr: "" };
    child.stdout.setEncoding("utf8").on("data", (text) => (output.stdout += text));
    child.stderr.setEncoding("utf8").on("data", (text) => (output.stderr += text));
    child.on("error", () => resolve({ code: null, ...output }));
    child.on("close", (code) => resolve({ code, ...output }));
    child.stdin.on("error", () => {}).end(JSON.stringify(payload));
  });
}

/**
 * Answers one line of JSON with another. The socket lies in a folder that only this user can enter.
 * On Windows it is a pipe, to which only its owner and the administrators can write.
 * @param {(request: WorkerRequest) => Promise<object>} answer
 */
export function listen(answer) {
  const folder = host.platform === "win32" ? undefined : mkdtempSync(join(tmpdir(), "courier-"));
  const path = folder ? join(folder, "plugin.sock") : `\\\\.\\pipe\\courier-${randomUUID()}`;
  const server = createServer((connection) => {
    const drop = () => connection.destroy();
    /** @param {string} line */
    const reply = async (line) =>
      connection.write(`${JSON.stringify(await answer(JSON.parse(line)))}\n`);
    connection.on("error", drop);
    const lines = createInterface({ input: connection });
    lines.on("error", drop).on("line", (line) => reply(line).catch(drop));
  });
  const close = () => {
    host.off("exit", close);
    server.close();
    if (folder) rmSync(folder, { recursive: true, force: true });
  };
  server.on("error", close).listen(path).unref();
  host.on("exit", close);
  return { path, close };
}
