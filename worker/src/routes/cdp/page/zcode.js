// ZCode's page. Its services are reached through the React tree that holds them.

/* exported app */

const EDITOR =
  '[data-lexical-editor="true"], [data-testid="chat-input"], [data-testid="v4-composer-input"]';
const EDITABLE = `:is(${EDITOR})[contenteditable="true"]`;
const STOP = 'button:is([data-testid="v4-stop"], [data-testid="chat-stop-button"])';
const SEND = 'button:is([data-testid="v4-composer-send"], [data-testid$="-send-button"])';
const ATTACHMENT = `[data-composer-attachment-remove], [data-composer-attachment-kind],
  [data-composer-file-attachments-row] > *, [data-composer-context-attachments-row] > *,
  [data-composer-element-screenshots] > *, [data-media-att-id], [data-attachment-id]`;
const PAUSED = `[data-testid="v4-queue"][data-queue-auto-drain="false"] li[data-queue-item-id],
  [data-testid="v4-queue-paused-banner"], [data-testid="v4-composer"][data-input-routing="choice"]`;
const TASK_ROW = "li[data-task-item-key]";
const RUNTIME_DOWN = "ZCode Agent runtime is not running.";
const WRONG_CLIENT = "fault.command.clientMismatch";

/** For each phase, its turn state and the `liveStatus` values that agree with it. */
const PHASES = new Map([
  ["draft", { state: "idle", live: ["idle"] }],
  ["prewarming", { state: "running", live: ["running", "waiting"] }],
  ["running", { state: "running", live: ["running", "waiting"] }],
  ["completedSuccess", { state: "idle", live: ["completed"] }],
  ["completedInterrupted", { state: "idle", live: ["completed"] }],
  ["error", { state: "idle", live: ["error"] }],
]);

/** Stops a survey, with the reason that the Agent record gives. */
class Unverified extends Error {}

/** @type {App} */
const app = { panes, survey, sidebarState: () => "unknown", hasOpened, wayBack, presses, hurry };

/** An approval hides the editor and leaves it in its pane, so hidden editors count here. */
function paneElements() {
  const owners = [...document.querySelectorAll(EDITOR)].map((editor) =>
    editor.closest("[data-session-id]"),
  );
  return visible(document, "[data-session-id]").filter((element) => owners.includes(element));
}

/** A side chat can lie inside another chat's pane. @param {Element} pane @param {string} selector */
function own(pane, selector) {
  const others = paneElements().filter((other) => other !== pane && pane.contains(other));
  const found = /** @type {HTMLElement[]} */ ([...pane.querySelectorAll(selector)]);
  return found.filter((element) => !others.some((other) => other.contains(element)));
}

/** @returns {Pane[]} */
function panes() {
  return paneElements().map((pane) => {
    const shown = (/** @type {string} */ selector) =>
      own(pane, selector).filter((each) => each.getClientRects().length > 0);
    const editor = usableEditor(shown(EDITABLE));
    const composer = '[data-testid="v4-composer"]';
    return {
      sessionId: pane.dataset.sessionId === "draft" ? null : (pane.dataset.sessionId ?? null),
      editor,
      send: sole(shown(SEND)),
      hasDialog: hasModal() || shown(composer).length < own(pane, composer).length,
      hasAttachments: own(pane, ATTACHMENT).length > 0,
      // Stop and send share one slot, and a draft takes it for send.
      isBusy: shown(STOP).some(isEnabled) || (editor?.textContent ? null : false),
      isQueuePaused: own(pane, PAUSED).length > 0,
      queued: own(pane, "li[data-queue-item-id]").length,
    };
  });
}

/** @param {string} sessionId */
function hasOpened(sessionId) {
  return panesOf(app, sessionId).some((pane) => pane.editor || pane.hasDialog);
}

/** A key is `<workspace>:<session>`, and Windows paths break selectors. @param {string} sessionId */
function rowsOf(sessionId) {
  const rows = /** @type {HTMLElement[]} */ ([...document.querySelectorAll(TASK_ROW)]);
  return rows.filter((row) => row.dataset.taskItemKey?.endsWith(`:${sessionId}`));
}

/** @param {string} sessionId @param {string | undefined} workspace Known to hold the session. */
function switcherTo(sessionId, workspace) {
  const row = sole(rowsOf(sessionId).filter((each) => each.getClientRects().length > 0));
  if (row) return () => row.click();
  if (!workspace || !sidebarProps()) return null;
  return () => sidebarProps()?.onSelectTask(workspace, sessionId);
}

function wayBack() {
  const [sessionId, workspace] = [panes()[0]?.sessionId, sidebarProps()?.workspacePath];
  return () => sessionId && switcherTo(sessionId, workspace)?.();
}

/** @returns {Press[]} */
function presses() {
  /** @type {Press} */
  const click = { press: (_, send) => send.click(), priorityAction: null };
  return [click, click];
}

/** Send-now cancels the running turn. @param {Order} order @param {string} text */
async function hurry(order, text) {
  if (!order.priority) return null;
  if (!order.allowInterrupt) return "zcode_queued";
  await until(REACT_MS, () => sendNowButton(order.sessionId, text) !== null);
  const button = sendNowButton(order.sessionId, text);
  button?.click();
  return button ? "zcode_send_queued_now" : "zcode_no_matching_queue_observed";
}

/** @param {string} sessionId @param {string} text */
function sendNowButton(sessionId, text) {
  const pane = sole(paneElements().filter((each) => each.dataset.sessionId === sessionId));
  if (!pane || panesOf(app, sessionId)[0].hasDialog) return null;
  const queued = own(pane, 'li[data-queue-item-id][data-dispatch-state="queued"]');
  const row = sole(
    queued.filter((each) => each.querySelector("span[title]")?.getAttribute("title") === text),
  );
  const button = row && sole(visible(row, 'button[data-testid^="v4-queue-item-send-now"]'));
  return button?.dataset.queueItemId === row?.dataset.queueItemId && button && isEnabled(button)
    ? button
    : null;
}

/** React keeps two trees, and a node may point into the one that is not on screen. @returns {any} */
function reactRoot() {
  for (const node of document.querySelectorAll(`${EDITOR}, ${TASK_ROW}, #root > *`)) {
    let fiber = Object.entries(node).find(([key]) => key.startsWith("__reactFiber$"))?.[1];
    while (fiber?.return) fiber = fiber.return;
    if (fiber?.tag === 3 && fiber.stateNode?.current) return fiber.stateNode.current;
  }
  return null;
}

/** @param {number[]} tags @returns {any[]} */
function propsOfFibers(tags) {
  const MOST_FIBERS = 40000;
  const [found, unseen] = [/** @type {any[]} */ ([]), [reactRoot()].filter(Boolean)];
  for (let seen = 0; unseen.length > 0 && seen < MOST_FIBERS; seen++) {
    const fiber = unseen.pop();
    if (tags.includes(fiber.tag) && fiber.memoizedProps) found.push(fiber.memoizedProps);
    unseen.push(...[fiber.child, fiber.sibling].filter(Boolean));
  }
  return found;
}

/** The outermost provider's: an inner one may belong to a remote workspace. @returns {any} */
function services() {
  const CONTEXT_PROVIDER = 10;
  return propsOfFibers([CONTEXT_PROVIDER]).find((props) => props.value?.windowControllerService)
    ?.value;
}

/** @returns {any} */
function sidebarProps() {
  const COMPONENTS = [0, 14, 15];
  const callbacks = [
    "onSelectTask",
    "onStartDraftInWorkspace",
    "onCreateConversationTask",
    "onOpenFolderFromWorkspaceMenu",
  ];
  const matching = propsOfFibers(COMPONENTS).filter(
    (props) =>
      typeof props.workspacePath === "string" &&
      callbacks.every((name) => typeof props[name] === "function"),
  );
  // A memoised component appears twice, with one callback.
  const isUnique = new Set(matching.map((props) => props.onSelectTask)).size === 1;
  return isUnique && !matching[0].workspaceRemoteSessionId ? matching[0] : null;
}

/** @param {Order} order @returns {Promise<Survey>} */
async function survey(order) {
  /** @type {string | undefined} */
  let workspace;
  const read = async (/** @type {AbortSignal} */ signal) => {
    const route = workspaceRoute(order);
    const task = await findTask(order.sessionId, route.workspace_path);
    workspace = route.workspace_path;
    const activity = task.activity
      ? activityOf(task.activity, task.liveStatus)
      : await readIndex(order, workspace, signal);
    if (workspaceRoute(order).workspace_path !== workspace)
      throw new Unverified("workspace_route_changed");
    return { ...activity, ...route, session_id: order.sessionId, source_availability: "online" };
  };
  const activity = await within(order, read).catch((error) => unverified(reasonFor(error)));
  const isAsking = ["approval_requested", "waiting_for_input"].includes(activity.turn_state);
  const obstacle = isAsking
    ? held("dialog", "the session waits for an approval or an answer")
    : null;
  return {
    activity,
    obstacle,
    client: client(order, workspace, obstacle),
    open: switcherTo(order.sessionId, workspace),
  };
}

/** @param {any} error */
function reasonFor(error) {
  if (error instanceof Unverified) return error.message;
  if (String(error?.message).endsWith(RUNTIME_DOWN)) return "runtime_not_running";
  return error?.name === "TimeoutError" ? "controller_timeout" : "controller_query_failed";
}

/** The registered folder can be a subfolder of the workspace, so a row's word is better. @param {Order} order */
function workspaceRoute({ sessionId, cwd }) {
  const listed = new Set(
    rowsOf(sessionId).map((row) => row.dataset.taskItemKey?.slice(0, -sessionId.length - 1)),
  );
  if (listed.size > 1) throw new Unverified("workspace_route_ambiguous");
  const path = [...listed][0] ?? cwd;
  if (!/^([a-z]:[\\/]|\/|\\\\)/i.test(path)) throw new Unverified("workspace_identity_unavailable");
  const route = listed.size === 1 ? "native_sidebar_exact_session" : "registered_cwd";
  return { workspace_path: path, workspace_route: route, registered_workspace_path: cwd };
}

/** @param {string} sessionId @param {string} workspacePath @returns {Promise<any>} */
async function findTask(sessionId, workspacePath) {
  const controller = services()?.windowControllerService;
  if (typeof controller?.listTaskList !== "function")
    throw new Unverified("controller_unavailable");
  const list = await controller.listTaskList({
    kind: "timeline",
    workspaceScopes: [{ workspacePath }],
    sortBy: "updated",
  });
  if (list?.hasMore !== false || !Array.isArray(list.items))
    throw new Unverified("controller_index_incomplete");
  const tasks = /** @type {any[]} */ (list.items).filter(
    (task) =>
      task.taskId === sessionId &&
      task.workspacePath === workspacePath &&
      !task.remoteSessionId &&
      !task.workspaceIdentity,
  );
  if (tasks.length === 0) throw new Unverified("target_not_found_in_controller");
  if (tasks.length > 1) throw new Unverified("target_not_unique_in_controller");
  if (tasks[0].sourceAvailability !== "online") throw new Unverified("target_source_offline");
  return tasks[0];
}

/** @param {any} activity @param {string} [liveStatus] @returns {SessionActivity} */
function activityOf({ phase, lastActivityAt, hasBackgroundWork, pendingInteractions }, liveStatus) {
  const CLOCK_SLACK_MS = 5000;
  const meaning = PHASES.get(phase);
  if (!meaning) throw new Unverified("session_phase_unsupported");
  if (!(lastActivityAt <= Date.now() + CLOCK_SLACK_MS))
    throw new Unverified("session_activity_schema_unverified");
  const { permissionCount = 0, userInputCount = 0 } = pendingInteractions ?? {};
  if (![permissionCount, userInputCount].every((count) => Number.isInteger(count) && count >= 0)) {
    throw new Unverified("pending_interaction_schema_unverified");
  }
  const asking =
    (userInputCount > 0 && "waiting_for_input") || (permissionCount > 0 && "approval_requested");
  const disagrees =
    liveStatus !== undefined &&
    (!meaning.live.includes(liveStatus) || (liveStatus === "waiting" && !asking));
  if (disagrees || (asking && meaning.state !== "running"))
    throw new Unverified("native_activity_conflict");
  return {
    verified: true,
    turn_state: asking || meaning.state,
    phase,
    last_activity_at: lastActivityAt,
    has_background_work: hasBackgroundWork === true,
    permission_count: permissionCount,
    user_input_count: userInputCount,
  };
}

/** @param {Order} order @param {string} workspacePath @param {AbortSignal} signal */
async function readIndex(order, workspacePath, signal) {
  const snapshot = await indexSnapshot(workspacePath, signal);
  if (snapshot?.protocolVersion !== 1 || !Array.isArray(snapshot.sessions)) {
    throw new Unverified("runtime_index_identity_unverified");
  }
  const session = sole(
    /** @type {any[]} */ (snapshot.sessions).filter((each) => each.sessionId === order.sessionId),
  );
  if (!session) throw new Unverified("runtime_index_target_not_unique");
  const kind = session.pendingInteraction?.kind;
  const pendingInteractions = session.pendingInteractionSummary ?? {
    permissionCount: Number(kind === "permission"),
    userInputCount: Number(kind === "userInput"),
  };
  return {
    ...activityOf({ ...session, pendingInteractions }),
    observation_source: "sessions_index",
  };
}

/** Starts no runtime. @param {string} workspacePath @param {AbortSignal} signal @returns {Promise<any>} */
async function indexSnapshot(workspacePath, signal) {
  const agent = services()?.zcodeAgentService;
  const needed = [
    "onDynamicSessionsIndexFrame",
    "subscribeSessionsIndexV4",
    "unsubscribeSessionsIndexV4",
  ];
  if (!needed.every((name) => typeof agent?.[name] === "function"))
    throw new Unverified("runtime_index_unavailable");
  const target = { workspacePath, runtimePolicy: "existing-only" };
  // The snapshot can come before the reply that names its subscription.
  const frames = /** @type {any[]} */ ([]);
  let wakeReader = () => {};
  const listener = agent.onDynamicSessionsIndexFrame({ workspacePath })((
    /** @type {any} */ frame,
  ) => {
    frames.push(frame);
    wakeReader();
  });
  signal.addEventListener("abort", () => wakeReader());
  let subscriptionId = "";
  try {
    // Without a scope of its own, this would replace the app's subscription.
    const reply = await agent.subscribeSessionsIndexV4({
      ...target,
      subscriberScope: `courier-${crypto.randomUUID()}`,
    });
    subscriptionId = (reply?.ack ?? reply)?.subscriptionId;
    if (!subscriptionId) throw new Unverified("runtime_index_ack_unverified");
    while (!signal.aborted) {
      const ours = frames.find(
        (each) => each?.kind === "complete" && each.subscriptionId === subscriptionId,
      );
      if (ours) return ours.frame?.payload?.snapshot;
      await new Promise((resolve) => (wakeReader = () => resolve(null)));
    }
    throw new Unverified("runtime_index_timeout");
  } finally {
    listener?.dispose?.();
    if (subscriptionId)
      Promise.resolve(agent.unsubscribeSessionsIndexV4({ ...target, subscriptionId })).catch(
        () => {},
      );
  }
}

/** @param {Order} order @param {string | undefined} workspacePath @param {Held | null} obstacle @returns {Client | null} */
function client(order, workspacePath, obstacle) {
  const agent = services()?.zcodeAgentService;
  const clientId = localStorage.getItem("zcode-v4-client-id:v1");
  if (!workspacePath || !clientId || typeof agent?.sendConversationCommandV4 !== "function")
    return null;
  const command = (/** @type {string} */ requestedDelivery) => {
    const envelope = {
      commandId: crypto.randomUUID(),
      clientId,
      sessionId: order.sessionId,
      issuedAt: Date.now(),
    };
    const payload = { text: order.text, requestedDelivery };
    return agent.sendConversationCommandV4({
      workspacePath,
      envelope: { ...envelope, type: "sendText", payload },
    });
  };
  const isPaused = panesOf(app, order.sessionId).some((pane) => pane.isQueuePaused);
  return {
    obstacle: obstacle ?? (isPaused ? held("queue_paused", "the session's queue is paused") : null),
    send: () => sendText(order, command),
  };
}

/** @param {Order} order @param {(delivery: string) => Promise<any>} command @returns {ReturnType<Client["send"]>} */
async function sendText(order, command) {
  /** @type {Record<string, string>} */
  const actions = { guide: "zcode_guide", queue: "zcode_queued", startNow: "zcode_start_now" };
  const deliveries = order.priority
    ? ["guide", order.allowInterrupt ? "startNow" : "queue"]
    : ["queue"];
  for (const delivery of deliveries) {
    const status = await statusOf(async () => command(delivery));
    if (["accepted", "duplicate"].includes(status))
      return submitted(order.priority ? actions[delivery] : null);
    if (!["rejected", "stale", "noop"].includes(status))
      return uncertain("ZCode did not confirm its command");
  }
  return { outcome: "refused", detail: "ZCode refused its own send command" };
}

/** @param {() => Promise<any>} command @returns {Promise<string>} */
function statusOf(command) {
  const wasTurnedAway = (/** @type {any} */ error) =>
    [RUNTIME_DOWN, WRONG_CLIENT].some((words) => String(error?.message).includes(words));
  return command().then(
    (reply) => (reply?.ack ?? reply)?.status,
    (error) => (wasTurnedAway(error) ? "rejected" : "failed"),
  );
}
