// Courier's extension for Pi. `courier install` writes this file, and replaces any edit.
//
// It reports the session's events to `courier hook`, and takes the worker's wakes on a private
// socket. It fails open.

import { kindOfFailure, listen, refusalIn, report, wordsIn } from "./link.js";

/**
 * @typedef {object} Context
 * @property {string} cwd
 * @property {{getSessionId(): string, getSessionName(): string | undefined}} sessionManager
 * @property {() => boolean} isIdle
 *
 * @typedef {object} Pi
 * @property {(event: string, handler: (event: any, context: Context) => unknown) => void} on
 * @property {(text: string, options: object) => void} sendUserMessage
 *
 * @typedef {object} Answer A message of the model's.
 * @property {{type: string, text?: string}[]} content
 * @property {string} model
 * @property {number} timestamp
 * @property {string} stopReason
 * @property {string} [errorMessage]
 * @property {{input: number, output: number, cacheRead: number, cacheWrite: number, cost?: {total: number}}} usage
 */

const EDIT_TOOLS = ["write", "edit"];
const OUR_TOOL = /^mcp__.+__((?:courier|bridge)_\w+)$/;

/** One open session. Pi makes the extension anew for each. */
class Bridge {
  #pi;
  #context;
  #id;
  /** @type {ReturnType<typeof listen> | undefined} */
  #socket;
  /** @type {object[]} What each request has used since the last hook. */
  #requests = [];
  /** @type {Answer | undefined} */
  #answer;
  #dialogs = 0;
  #aborted = false;

  /**
   * @param {Pi} pi
   * @param {Context} context
   */
  constructor(pi, context) {
    this.#pi = pi;
    this.#context = context;
    this.#id = context.sessionManager.getSessionId();
    try {
      this.#socket = listen(async (request) => this.#reply(request));
    } catch {
      // Mail then comes with the next prompt.
    }
  }

  /**
   * @param {string} event
   * @param {object} [details]
   */
  report(event, details) {
    return report({
      hook_event_name: event,
      session_id: this.#id,
      session_title: this.#context.sessionManager.getSessionName(),
      cwd: this.#context.cwd,
      socket: this.#socket?.path,
      requests: this.#requests.splice(0),
      ...details,
    });
  }

  /** @param {{reason: string}} event */
  async onShutdown({ reason }) {
    // After a reload, the same session opens again at once.
    if (reason !== "reload") await this.report("session.closed");
    this.#socket?.close();
  }

  /** @param {{prompt?: string}} event */
  async onTurn({ prompt }) {
    this.#aborted = false;
    this.#answer = undefined;
    const content = wordsIn(await this.report("chat.message", { prompt }));
    return content ? { message: { customType: "courier", content, display: false } } : undefined;
  }

  /** @param {{text: string, streamingBehavior?: string}} event */
  async onInput({ text, streamingBehavior }) {
    if (streamingBehavior) await this.report("chat.message", { prompt: text, is_queued: true });
  }

  /** @param {{toolName: string, toolCallId: string, input: object}} event */
  async onToolCall({ toolName, toolCallId, input }) {
    const name = OUR_TOOL.exec(toolName)?.[1];
    if (!name) return undefined;
    const call = { tool_name: name, tool_call_id: toolCallId, tool_input: input };
    const reason = refusalIn(await this.report("tool.execute.before", call));
    return reason ? { block: true, reason } : undefined;
  }

  /** @param {{toolName: string, input: {path?: string}, content: object[], isError: boolean}} event */
  async onToolResult({ toolName, input, content, isError }) {
    const isEdit = EDIT_TOOLS.includes(toolName) && !isError;
    const edit = isEdit ? { tool_name: toolName, tool_input: { path: input.path } } : {};
    const text = wordsIn(await this.report("tool.execute.after", edit));
    return text ? { content: [...content, { type: "text", text }] } : undefined;
  }

  /** @param {{message: Answer & {role: string}}} event */
  onMessage({ message }) {
    if (message.role !== "assistant") return;
    this.#answer = message;
    const { input, output, cacheRead, cacheWrite, cost } = message.usage;
    const usage = {
      input_tokens: input + cacheRead + cacheWrite,
      cached_tokens: cacheRead,
      output_tokens: output,
      // A model with no configured price costs 0.
      cost_usd: cost?.total || null,
    };
    this.#requests.push({ at: message.timestamp / 1000, model: message.model, usage });
  }

  /** @param {{aborted: boolean}} event */
  async onSettled({ aborted }) {
    this.#aborted = aborted;
    const { content = [], stopReason, errorMessage = "" } = this.#answer ?? {};
    const texts = content.filter(({ type }) => type === "text").map(({ text }) => text);
    const failure = stopReason === "error" ? kindOfFailure(errorMessage) : undefined;
    if (aborted) await this.report("session.aborted");
    else await this.report("session.idle", { failure, last_assistant_message: texts.join("\n") });
  }

  /**
   * Pi has no dialogs of its own in a turn, but its extensions have.
   * @param {1 | -1} change
   */
  async onDialog(change) {
    this.#dialogs += change;
    if (this.#context.isIdle()) return;
    await this.report(this.#dialogs > 0 ? "question.asked" : "question.replied");
  }

  /** A wake never waits in Pi's queue, from where Esc would move it into the user's editor. */
  #state() {
    if (this.#dialogs > 0) return "waiting_for_input";
    if (!this.#context.isIdle()) return "occupied";
    return this.#aborted ? "interrupted" : "idle";
  }

  /** @param {import("./link.js").WorkerRequest} request */
  #reply({ op, session, text }) {
    const isOpen = session === this.#id;
    if (op === "state") return { state: isOpen ? this.#state() : "missing" };
    if (op !== "wake" || !isOpen || !text) return { accepted: false };
    this.#pi.sendUserMessage(text, { deliverAs: "followUp" });
    return { accepted: true };
  }
}

/** @param {Pi} pi */
export default function (pi) {
  /** @type {Bridge | undefined} */
  let bridge;
  pi.on("session_start", async (_, context) => {
    bridge = new Bridge(pi, context);
    await bridge.report("session.opened");
  });
  pi.on("session_shutdown", (event) => bridge?.onShutdown(event));
  pi.on("before_agent_start", (event) => bridge?.onTurn(event));
  pi.on("input", (event) => bridge?.onInput(event));
  pi.on("tool_call", (event) => bridge?.onToolCall(event));
  pi.on("tool_result", (event) => bridge?.onToolResult(event));
  pi.on("message_end", (event) => bridge?.onMessage(event));
  pi.on("agent_settled", (event) => bridge?.onSettled(event));
  pi.on("session_compact", async () => void (await bridge?.report("session.compacted")));
  pi.on("ui_prompt_start", () => bridge?.onDialog(1));
  pi.on("ui_prompt_end", () => bridge?.onDialog(-1));
}
