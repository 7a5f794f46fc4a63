// Kimi Code's page: the desktop app's, and the same web UI in a browser.

/* exported app */

const EDITOR = '.composer .ProseMirror[contenteditable="true"]';
const NO_SUCH_SESSION = 40401;

/** @type {App} */
const app = { panes, survey, sidebarState, hasOpened, wayBack, presses };

/** @returns {Pane[]} */
function panes() {
  const sessionId = sessionInAddress();
  // The address changes first when the user goes back or forward.
  if (selectedRows().some((row) => row.dataset.sessionId !== sessionId)) return [];
  const editor = usableEditor(visible(document, EDITOR));
  const composer = editor?.closest(".composer") ?? document.createElement("div");
  return [
    {
      sessionId,
      editor,
      send: sole(visible(composer, "button.send")),
      hasDialog:
        hasModal() || visible(document, ".dock-approval, .dock-question, .wizard").length > 0,
      hasAttachments: composer.querySelector("[data-media-att-id], [data-attachment-id]") !== null,
      isBusy: visible(composer, "button.stop").some(isEnabled),
      isQueuePaused: false,
      queued: null,
    },
  ];
}

function sessionInAddress() {
  return /^\/sessions\/([\w.:-]+)$/.exec(location.pathname)?.[1] ?? null;
}

function selectedRows() {
  return /** @type {HTMLElement[]} */ ([...document.querySelectorAll(".se.on[data-session-id]")]);
}

/** @param {string | null} sessionId */
function rowOf(sessionId) {
  return visible(document, ".se[data-session-id]").find(
    (row) => row.dataset.sessionId === sessionId,
  );
}

/** The address alone proves nothing here, since Courier may have set it. @param {string} sessionId */
function hasOpened(sessionId) {
  const [pane] = panesOf(app, sessionId);
  return selectedRows().length > 0 && Boolean(pane?.editor || pane?.hasDialog);
}

/** The sidebar renders only some rows; the page follows its address to any session. */
function goTo(/** @type {string | null} */ sessionId, /** @type {string} */ path) {
  const row = rowOf(sessionId);
  if (row && !row.matches(".on")) return row.click();
  history.pushState(null, "", path + location.search);
  dispatchEvent(new PopStateEvent("popstate"));
}

function wayBack() {
  const [sessionId, path] = [sessionInAddress(), location.pathname];
  return () => goTo(sessionId, path);
}

/** @param {Order} order @param {Pane} pane @returns {Press[]} */
function presses(order, pane) {
  const priorityAction = order.priority ? "kimi_normal_send_after_priority_shortcut_noop" : null;
  /** @type {Press[]} */
  const plain = [
    { press: (_, send) => send.click(), priorityAction },
    // In an expanded composer, Enter would add a line.
    {
      press: (editor, send) => (editor.closest(".expanded") ? send.click() : pressEnter(editor)),
      priorityAction,
    },
  ];
  /** @type {Press} */
  const steer = {
    press: (editor) => pressEnter(editor, { ctrlKey: true }),
    priorityAction: pane.isBusy ? "kimi_steer_current_draft" : "kimi_priority_shortcut",
  };
  return order.priority ? [steer, ...plain] : plain;
}

/** @param {string} sessionId */
function sidebarState(sessionId) {
  const row = rowOf(sessionId);
  const count = (/** @type {string} */ selector) => row?.querySelectorAll(selector).length;
  const isKnownRow =
    count(".row .left > .t") === 1 &&
    count(".act .ha button.pin-btn") === 1 &&
    count("button.reopen-btn, button.restore-btn") === 0;
  const isRunning = count(".act .st .ui-spinner") === 1;
  const isIdle = count(".act > .ts") === 1 || count(".act .st .unread-dot") === 1;
  if (!isKnownRow || isRunning === isIdle) return "unknown";
  return isRunning ? "running" : "idle";
}

/** @param {Order} order @returns {Promise<Survey>} */
async function survey(order) {
  const { sessionId } = order;
  const api = clientApi();
  const activity = await readSession(api, order);
  const canSubmit = activity.session_id === sessionId && typeof api.submitPrompt === "function";
  return {
    activity,
    client: canSubmit ? { obstacle: null, send: () => submitPrompt(api, order) } : null,
    obstacle: hiddenObstacle(sessionId, activity),
    // With no sidebar, nothing could confirm the switch.
    open: document.querySelector(".se") && (() => goTo(sessionId, `/sessions/${sessionId}`)),
  };
}

/** @returns {any} */
function clientApi() {
  try {
    return globals.__kimiAppClientDeps.current.api();
  } catch {
    return null;
  }
}

/** @param {string} sessionId @param {SessionActivity} activity */
function hiddenObstacle(sessionId, activity) {
  if (["approval_requested", "waiting_for_input"].includes(activity.turn_state)) {
    return held("dialog", "the session waits for an approval or an answer");
  }
  const hasSavedDraft = localStorage.getItem(`kimi-web.draft.${sessionId}`);
  return hasSavedDraft ? held("draft", "the session's composer holds a draft") : null;
}

/** It does not load the session. @param {any} api @param {Order} order */
async function readSession(api, order) {
  if (!api) return unverified("kimi_api_unavailable");
  if (typeof api.getSession !== "function") return unverified("kimi_api_changed");
  try {
    const session = await within(order, (signal) =>
      api.getSession(order.sessionId, { signal, background: true }),
    );
    return session?.id === order.sessionId
      ? activityOf(session)
      : unverified("kimi_session_identity_unverified");
  } catch (/** @type {any} */ error) {
    if (apiCode(error) === NO_SUCH_SESSION) return unverified("target_not_found_in_kimi");
    return unverified(
      error?.name === "TimeoutError" ? "kimi_api_timeout" : "kimi_api_query_failed",
    );
  }
}

/** @param {any} session @returns {SessionActivity} */
function activityOf({ id, cwd, busy, mainTurnActive, archived, pendingInteraction }) {
  const known = { session_id: id, archived: archived === true };
  const isWellFormed =
    [busy, mainTurnActive, archived].every((flag) => typeof flag === "boolean") &&
    ["none", "approval", "question"].includes(pendingInteraction);
  if (!isWellFormed) return { ...known, ...unverified("kimi_session_activity_unverified") };
  const isActive = mainTurnActive || pendingInteraction !== "none";
  if ((isActive && !busy) || (archived && busy))
    return { ...known, ...unverified("native_activity_conflict") };
  const states = {
    session_closed_observed: archived,
    waiting_for_input: pendingInteraction === "question",
    approval_requested: pendingInteraction === "approval",
    running: mainTurnActive,
  };
  return {
    ...known,
    verified: true,
    turn_state: Object.entries(states).find(([, holds]) => holds)?.[0] ?? "idle",
    workspace_path: typeof cwd === "string" ? cwd : undefined,
    source_availability: "online",
    has_background_work: busy && !mainTurnActive,
    observation_source: "kimi_session_api",
  };
}

/** @param {any} api @param {Order} order @returns {ReturnType<Client["send"]>} */
async function submitPrompt(api, order) {
  let prompt;
  try {
    prompt = await api.submitPrompt(order.sessionId, {
      content: [{ type: "text", text: order.text }],
    });
  } catch (error) {
    const code = apiCode(error);
    if (code < 40000 || code >= 50000)
      return uncertain("Kimi's client failed while it sent the wake");
    return { outcome: "refused", detail: `Kimi refused the wake with code ${code}` };
  }
  if (prompt?.status === "blocked") {
    return held("host_refused", "a UserPromptSubmit hook in Kimi's config blocked the wake");
  }
  if (typeof prompt?.promptId !== "string") return uncertain("Kimi's client gave an unknown reply");
  return submitted(
    order.priority && prompt.status === "queued" ? await steer(api, order, prompt.promptId) : null,
  );
}

/**
 * If this fails, the wake is still in Kimi's queue, or has begun to run.
 * @param {any} api @param {Order} order @param {string} promptId
 */
function steer(api, order, promptId) {
  return within(order, async () => api.steerPrompts(order.sessionId, [promptId])).then(
    () => "kimi_steer",
    () => null,
  );
}

/** The code with which Kimi's server answered, or 0. @param {any} error @returns {number} */
function apiCode(error) {
  return error?.name === "DaemonApiError" && Number.isInteger(error.code) ? error.code : 0;
}
