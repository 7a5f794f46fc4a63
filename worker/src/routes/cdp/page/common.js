// What every page script needs, and the entry point. The worker evaluates this file, composer.js
// and one app's script together, inside a function, so the page's globals gain only `memory`.

/* exported serve, visible, isEnabled, sole, usableEditor, hasModal, submitted, uncertain, unverified, within */

/** A probe must answer within the worker's 3 s. A wake can wait longer. */
const QUERY_MS = { observe: 2000, prepare: 6000, wake: 6000 };
const CLIENT_MS = 20000;
const REMEMBER_MS = 10 * 60 * 1000;

/** @type {any} */
const globals = globalThis;
/** @type {Memory} */
const memory = (globals[Symbol.for("courier.memory.1")] ??= {
  isWaking: false,
  hidden: new Map(),
  refused: new Set(),
});

/** @param {App} app @param {Order} order */
async function serve(app, order) {
  if (order.action === "observe") return observe(app, order);
  const answer = order.action === "wake" ? await wake(app, order) : await prepare(app, order);
  return { ...answer, onScreen: panesOf(app, order.sessionId).length > 0 };
}

/** Changes nothing. @param {App} app @param {Order} order @returns {Promise<Answer>} */
async function prepare(app, order) {
  const survey = await app.survey(order);
  const gone = whyGone(survey.activity);
  if (gone) return gone;
  const wasRefused = order.wakeBy === "auto" && memory.refused.has(order.sessionId);
  if (survey.client && order.wakeBy !== "composer" && !wasRefused) {
    return survey.client.obstacle ?? { outcome: "ready", way: "client" };
  }
  if (order.wakeBy === "client") {
    return held("unknown_page", "the app's own client is not there, or does not know the session");
  }
  return composerObstacle(app, order, survey) ?? { outcome: "ready", way: "composer" };
}

/**
 * The whole wake is this one evaluation, so the page finishes it even if the worker dies.
 * @param {App} app @param {Order} order @returns {Promise<Answer>}
 */
async function wake(app, order) {
  if (memory.isWaking) return failed("the page is still busy with an earlier wake");
  memory.isWaking = true;
  try {
    const survey = await app.survey(order);
    const gone = whyGone(survey.activity);
    if (gone) return gone;
    if (order.way === "composer") return await wakeByComposer(app, order, survey);
    if (!survey.client) return failed("the app's own client stopped answering");
    return survey.client.obstacle ?? (await wakeByClient(survey.client, order));
  } finally {
    memory.isWaking = false;
  }
}

/** @param {Client} client @param {Order} order @returns {Promise<Answer>} */
async function wakeByClient(client, order) {
  const silence = pause(CLIENT_MS).then(() => uncertain("the app's own client did not answer"));
  const answer = await Promise.race([client.send(), silence]);
  if (answer.outcome !== "refused") return answer;
  if (order.wakeBy === "client") return held("host_refused", answer.detail);
  memory.refused.add(order.sessionId);
  setTimeout(() => memory.refused.delete(order.sessionId), REMEMBER_MS);
  return failed(`${answer.detail}; the composer is tried next`);
}

/** @param {App} app @param {Order} order */
async function observe(app, order) {
  const { activity } = await app.survey(order);
  const panes = panesOf(app, order.sessionId);
  const pane = sole(panes);
  const verified = pane?.editor && (pane.isBusy || pane.send) ? pane : null;
  const sidebar = app.sidebarState(order.sessionId);
  return {
    target_selected: panes.length > 0,
    composer_verified: verified !== null,
    generating: verified?.isBusy ?? null,
    draft_present: verified && hasDraft(verified),
    native_queue_count: verified?.queued ?? null,
    sidebar: { verified: sidebar !== "unknown", turn_state: sidebar },
    session_activity: activity,
  };
}

/** @param {SessionActivity} activity */
function whyGone(activity) {
  if (activity.reason === "target_not_found_in_kimi") {
    return held("session_missing", "the app says that the session does not exist");
  }
  return activity.archived ? held("session_archived", "the session is archived") : null;
}

/** @param {App} app @param {string} sessionId */
function panesOf(app, sessionId) {
  return app.panes().filter((pane) => pane.sessionId === sessionId);
}

/** @param {HoldReason} reason @param {string} detail @returns {Held} */
function held(reason, detail) {
  return { outcome: "held", reason, detail };
}

/** @param {string} detail @returns {Answer} */
function failed(detail) {
  return { outcome: "failed", detail };
}

/** @param {string} detail @returns {Answer} */
function uncertain(detail) {
  return { outcome: "uncertain", detail };
}

/** @param {string | null} priorityAction @returns {Answer} */
function submitted(priorityAction) {
  return { outcome: "submitted", priorityAction };
}

/** @param {string} reason @returns {SessionActivity} */
function unverified(reason) {
  return { verified: false, turn_state: "unknown", reason };
}

/** @param {ParentNode} scope @param {string} selector */
function visible(scope, selector) {
  const found = /** @type {NodeListOf<HTMLElement>} */ (scope.querySelectorAll(selector));
  return [...found].filter((element) => element.getClientRects().length > 0);
}

/** @template T @param {T[]} items */
function sole(items) {
  return items.length === 1 ? items[0] : null;
}

/** @param {Element} element */
function isEnabled(element) {
  return !element.matches(':disabled, [aria-disabled="true"]');
}

/** @param {HTMLElement[]} editors */
function usableEditor(editors) {
  return sole(editors.filter((editor) => !editor.closest("[inert]")));
}

function hasModal() {
  return visible(document, 'dialog:modal, [aria-modal="true"], [role="alertdialog"]').length > 0;
}

/**
 * Rejects with a `TimeoutError` once the order's time for a query is over.
 * @template T @param {Order} order @param {(signal: AbortSignal) => Promise<T>} query
 * @returns {Promise<T>}
 */
function within(order, query) {
  const signal = AbortSignal.timeout(QUERY_MS[order.action]);
  return new Promise((resolve, reject) => {
    signal.addEventListener("abort", () => reject(signal.reason));
    query(signal).then(resolve, reject);
  });
}

/** @param {number} milliseconds */
function pause(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}
