// Courier's plugin for OpenCode. `courier install` writes this file, and replaces any edit.
//
// It reports each session's events to `courier hook`, and takes the worker's wakes on a private
// socket, because OpenCode in a terminal opens no port. It fails open.

import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";
import { kindOfFailure, listen, refusalIn, report, wordsIn } from "./link.js";

/**
 * @typedef {{id: string, parentID?: string, title?: string, time?: {archived?: number}}} Info
 * @typedef {{agent?: string, model?: {variant?: string}, variant?: string}} Choices
 * @typedef {{id: string, type: string, text?: string, synthetic?: boolean}} Part
 * @typedef {{type: string, properties: Record<string, any>}} BusEvent
 * @typedef {{state: "approval_requested" | "waiting_for_input", request: Record<string, any>}} Dialog
 * @typedef {{session: {
 *   get(call: {path: {id: string}}): Promise<{data?: Info}>,
 *   messages(call: {path: {id: string}}): Promise<{data?: {info: Choices & {role: string}}[]}>,
 *   promptAsync(call: {path: {id: string}, body: object}): Promise<{error?: unknown}>,
 * },
 *   tui: {showToast(call: {body: object}): Promise<unknown>},
 *   postSessionIdPermissionsPermissionId(call: {path: object, body: object}): Promise<{error?: unknown}>,
 * }} Client
 *
 * @typedef {object} Session
 * @property {Info} info
 * @property {"idle" | "running" | "ending"} turn
 * @property {boolean} aborted Whether the user stopped the latest turn.
 * @property {Map<string, Dialog>} dialogs By request id.
 * @property {number} [retryAt] When OpenCode will ask the model again, if it is waiting to.
 * @property {boolean} [retryWasReported]
 * @property {string} [failure] What the model's service failed the latest turn with.
 * @property {Map<string, object>} requests What each request has used since the last hook, by message id.
 * @property {string} [lastCounted] The id of the latest message among those.
 * @property {Choices} [choices] What the latest prompt ran with.
 * @property {{id: string, texts: Map<string, string>}} [answer] The model's latest message, by part id.
 */

/**
 * Settings to add to the host's own. OpenCode has them in its file. Kilo, which runs this plugin too,
 * would take such a file for a former user's, and allow every shell command.
 * @type {Record<string, object>}
 */
const SETTINGS = {};
// OpenCode may say that a session is idle just before it says that the user stopped it.
const ABORT_MILLISECONDS = 300;
// A shorter wait for the next try is a part of the turn, and no failure.
const LONG_RETRY_MILLISECONDS = 10000;
const EDIT_TOOLS = ["write", "edit", "apply_patch"];
const OUR_TOOL = /^.+?_((?:courier|bridge)_\w+)$/;

class Bridge {
  /** @type {Map<string, Session>} */
  #sessions = new Map();
  #client;
  #directory;
  #socket;

  /**
   * @param {Client} client
   * @param {string} directory
   */
  constructor(client, directory) {
    this.#client = client;
    this.#directory = directory;
    try {
      this.#socket = listen((request) => this.#answer(request));
    } catch {
      // Mail then comes with the next prompt.
    }
  }

  close() {
    this.#socket?.close();
  }

  /**
   * Opens the session that Courier has resumed, which may get mail before any prompt.
   * @param {string} id
   */
  async resume(id) {
    const messages = (await this.#client.session.messages({ path: { id } })).data ?? [];
    const last = messages.filter(({ info }) => info.role === "user").at(-1);
    if (last) await this.#open(id, choicesOf(last.info));
  }

  /**
   * @param {string} id
   * @param {{message: Choices, parts: Part[]}} prompt
   */
  async onPrompt(id, { message, parts }) {
    const session = await this.#open(id);
    const first = parts.find((part) => part.type === "text");
    if (!session) return;
    session.choices = choicesOf(message);
    session.aborted = false;
    session.failure = undefined;
    session.answer = undefined;
    if (!first) return;
    const details = { prompt: first.text, is_queued: session.turn === "running" };
    const text = wordsIn(await this.#report(session, "chat.message", details));
    if (text) parts.push({ ...first, id: `${parts.at(-1)?.id}0`, text, synthetic: true });
  }

  /**
   * @param {{tool: string, sessionID: string, callID: string}} call
   * @param {object} args
   */
  async onToolCall({ tool, sessionID, callID }, args) {
    const name = OUR_TOOL.exec(tool)?.[1];
    const session = name && (await this.#open(sessionID));
    if (!session) return;
    const call = { tool_name: name, tool_call_id: callID, tool_input: args };
    const refusal = refusalIn(await this.#report(session, "tool.execute.before", call));
    if (refusal) throw new Error(refusal);
  }

  /**
   * Reports an edit, and adds any word of a clash to the tool's result.
   * @param {{tool: string, sessionID: string, args?: {filePath?: string, patchText?: string}}} call
   * @param {{output: string}} result
   */
  async onToolResult({ tool, sessionID, args }, result) {
    const session = EDIT_TOOLS.includes(tool) && (await this.#open(sessionID));
    if (!session) return;
    const edit = {
      tool_name: tool,
      tool_input: { filePath: args?.filePath, patchText: args?.patchText },
    };
    const words = wordsIn(await this.#report(session, "tool.execute.after", edit));
    if (words) result.output += `\n\n${words}`;
  }

  /** @param {BusEvent} event */
  async onEvent({ type, properties }) {
    if (type === "server.instance.disposed") return this.close();
    const { sessionID, info, part } = properties;
    const session = this.#sessions.get(sessionID ?? (info ?? part)?.sessionID ?? info?.id);
    if (!session) return;
    switch (type) {
      case "session.updated":
        session.info = properties.info;
        return;
      case "message.updated":
        if (info.role === "assistant" && info.id > (session.answer?.id ?? "")) {
          session.answer = { id: info.id, texts: new Map() };
        }
        return count(session, info);
      case "message.part.updated":
        if (part.type === "text" && part.messageID === session.answer?.id) {
          session.answer?.texts.set(part.id, part.text);
        }
        return;
      case "session.status":
        return this.#followStatus(session, properties.status);
      case "session.error":
        session.retryAt = undefined;
        if (properties.error?.name !== "MessageAbortedError") {
          session.failure = nameOf(properties.error);
          return;
        }
        session.aborted = true;
        return this.#report(session, "session.aborted");
      case "question.asked":
        session.dialogs.set(properties.id, { state: "waiting_for_input", request: properties });
        return this.#report(session, type);
      case "question.replied":
      case "question.rejected":
        session.dialogs.delete(properties.requestID);
        return this.#report(session, "question.replied");
      case "permission.asked":
        session.dialogs.set(properties.id, { state: "approval_requested", request: properties });
        return this.#report(session, type);
      case "permission.replied":
        session.dialogs.delete(properties.requestID);
        return this.#report(session, type);
      case "session.deleted":
        this.#sessions.delete(session.info.id);
        return this.#report(session, type);
      case "session.compacted":
        return this.#report(session, type);
    }
  }

  /**
   * @param {Session} session
   * @param {{type: string, message?: string, next?: number}} status
   */
  async #followStatus(session, { type, message = "", next = 0 }) {
    if (type === "idle") return this.#endTurn(session);
    const wasReported = session.retryWasReported;
    session.turn = "running";
    session.retryAt = type === "retry" ? next : undefined;
    session.retryWasReported = type === "retry" && next - Date.now() >= LONG_RETRY_MILLISECONDS;
    if (session.retryWasReported) {
      const failure = kindOfFailure(message);
      await this.#report(session, "session.retry", { failure, retry_at: next / 1000 });
    } else if (wasReported) {
      await this.#report(session, "session.busy");
    }
  }

  /** @param {Session} session */
  async #endTurn(session) {
    if (session.turn !== "running") return;
    // Only Esc ends a turn while it waits to try again, and OpenCode does not say so.
    if (session.retryAt) session.aborted = true;
    session.retryAt = undefined;
    session.retryWasReported = false;
    session.turn = "ending";
    session.dialogs.clear();
    await sleep(ABORT_MILLISECONDS);
    if (/** @type {Session["turn"]} */ (session.turn) !== "ending") return;
    session.turn = "idle";
    const last_assistant_message = [...(session.answer?.texts.values() ?? [])].join("\n");
    const details = { failure: session.failure, last_assistant_message };
    if (session.aborted) await this.#report(session, "session.aborted");
    else await this.#report(session, "session.idle", details);
  }

  /**
   * OpenCode has no event for a resumed session, so one starts when it is first used here.
   * @param {string} id
   * @param {Choices} [choices]
   * @returns {Promise<Session | undefined>}
   */
  async #open(id, choices) {
    if (this.#sessions.has(id)) return this.#sessions.get(id);
    const info = (await this.#client.session.get({ path: { id } }).catch(() => undefined))?.data;
    if (!info) return undefined;
    /** @type {Session} */
    const session = {
      info,
      turn: "idle",
      aborted: false,
      dialogs: new Map(),
      requests: new Map(),
      choices,
    };
    this.#sessions.set(id, session);
    await this.#report(session, "session.opened");
    return session;
  }

  /**
   * @param {Session} session
   * @param {string} event
   * @param {object} [details]
   */
  #report({ info, requests }, event, details) {
    let root = info;
    while (root.parentID) {
      root = this.#sessions.get(root.parentID)?.info ?? { id: root.parentID };
    }
    const payload = {
      hook_event_name: event,
      session_id: root.id,
      session_title: root.title,
      agent_id: root === info ? undefined : info.id,
      cwd: this.#directory,
      socket: this.#socket?.path,
      requests: [...requests.values()],
      ...details,
    };
    requests.clear();
    return report(payload);
  }

  /**
   * The dialog on the session's screen. A subagent's is shown in its parent's chat.
   * @param {string} id
   * @returns {Dialog | undefined}
   */
  #dialogOf(id) {
    const [own] = this.#sessions.get(id)?.dialogs.values() ?? [];
    const children = [...this.#sessions.values()].filter(({ info }) => info.parentID === id);
    return own ?? children.map(({ info }) => this.#dialogOf(info.id)).find(Boolean);
  }

  /** @param {import("./link.js").WorkerRequest} request */
  async #answer({ op, session: id, text, id: permissionID, response }) {
    const session = this.#sessions.get(id);
    const dialog = this.#dialogOf(id);
    const permission = dialog?.state === "approval_requested" ? dialog.request : null;
    if (op === "state") return { state: stateOf(session, dialog) };
    if (op === "permission") return { permission };
    if (op === "decide" && permission && permission.id === permissionID) {
      const call = { path: { id: permission.sessionID, permissionID }, body: { response } };
      return { accepted: !(await this.#client.postSessionIdPermissionsPermissionId(call)).error };
    }
    if (op !== "wake" || !session) return { accepted: false };
    // Without the user's choices, a session that only plans would be woken as one that edits.
    const body = { ...session.choices, parts: [{ type: "text", text }] };
    const { error } = await this.#client.session.promptAsync({ path: { id }, body });
    // Nothing tells a plugin which session is on screen, so the user is told of each wake.
    const message = `Courier has woken "${session.info.title}" with mail from another agent.`;
    if (!error) this.#client.tui.showToast({ body: { message, variant: "info" } }).catch(() => {});
    return { accepted: !error };
  }
}

/** @param {Choices} prompt */
function choicesOf({ agent, model, variant }) {
  return { agent, model, variant: variant ?? model?.variant };
}

/**
 * @param {Session | undefined} session
 * @param {Dialog | undefined} dialog
 */
function stateOf(session, dialog) {
  if (!session) return "missing";
  if (session.info.time?.archived) return "archived";
  if (session.aborted) return "interrupted";
  return dialog?.state ?? session.turn;
}

/** @param {{name?: string, data?: {statusCode?: number}}} [error] */
function nameOf(error) {
  return [error?.name ?? "unknown", error?.data?.statusCode].filter(Boolean).join(" ");
}

/**
 * Keeps the numbers of a finished request for the next hook. OpenCode tells of one more than once,
 * and its ids rise.
 * @param {Session} session
 * @param {Record<string, any>} message
 */
function count(session, { id, time, tokens, cost, modelID }) {
  if (!time?.completed || !tokens || id <= (session.lastCounted ?? "")) return;
  const { read = 0, write = 0 } = tokens.cache ?? {};
  const usage = {
    input_tokens: tokens.input + read + write,
    cached_tokens: read,
    output_tokens: tokens.output + (tokens.reasoning ?? 0),
    // A model with no configured price costs 0.
    cost_usd: cost || null,
  };
  session.lastCounted = id;
  session.requests.set(id, { at: time.created / 1000, model: modelID, usage });
}

/** @param {{client: Client, directory: string}} host */
export const Courier = async ({ client, directory }) => {
  const bridge = new Bridge(client, directory);
  const resumed = process.env.COURIER_RESUMED;
  // An OpenCode that this one runs as a tool must not claim the session too.
  delete process.env.COURIER_RESUMED;
  // Not awaited: OpenCode answers only once its plugins have loaded.
  if (resumed) bridge.resume(resumed).catch(() => {});
  return {
    /** @type {(config: Record<string, any>) => Promise<void>} */
    config: async (config) => {
      for (const [name, ours] of Object.entries(SETTINGS)) {
        // The user's own entries win, and one word in the place of a table is theirs too.
        if (typeof config[name] !== "string") config[name] = { ...ours, ...config[name] };
      }
    },
    /** @type {(input: {event: BusEvent}) => Promise<void>} */
    event: async ({ event }) => void bridge.onEvent(event).catch(() => {}),
    /** @type {(input: {sessionID: string}, output: {message: Choices, parts: Part[]}) => Promise<void>} */
    "chat.message": (input, output) => bridge.onPrompt(input.sessionID, output).catch(() => {}),
    /** @type {(input: {tool: string, sessionID: string, callID: string}, output: {args: object}) => Promise<void>} */
    "tool.execute.before": (input, output) => bridge.onToolCall(input, output.args),
    /** @type {(input: {tool: string, sessionID: string}, output: {output: string}) => Promise<void>} */
    "tool.execute.after": (input, output) => bridge.onToolResult(input, output).catch(() => {}),
    dispose: async () => bridge.close(),
  };
};
