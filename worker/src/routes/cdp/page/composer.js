// Waking through the composer. Each check and the act that it permits run with no `await` between
// them, so neither the user nor the app can change the page in between. Nothing goes through the
// browser's input queue, where a key lands on whatever has the focus by then.

/* exported composerObstacle, wakeByComposer, pressEnter */

const OPEN_MS = 6000;
/** An app may fill in a chat's saved draft a moment after it shows the chat. */
const SETTLE_MS = 300;
const REACT_MS = 2000;
const TAKE_MS = 5000;

/** @param {App} app @param {Order} order @param {Survey} survey @returns {Held | null} */
function composerObstacle(app, order, survey) {
  if (panesOf(app, order.sessionId).length > 0) return obstacleOnScreen(app, order.sessionId);
  const remembered = order.insisted ? null : memory.hidden.get(order.sessionId);
  return survey.obstacle ?? remembered ?? obstacleToLeaving(app, order, survey);
}

/** @param {App} app @param {string} sessionId */
function obstacleOnScreen(app, sessionId) {
  const pane = sole(panesOf(app, sessionId));
  if (!pane) return held("unknown_page", "the session is not on screen in exactly one pane");
  if (pane.hasDialog)
    return held("dialog", "the session shows an approval, a question or a dialog");
  if (!pane.editor || !(pane.send || pane.isBusy)) return unknownComposer();
  if (hasDraft(pane)) return held("draft", "the session's composer holds a draft or an attachment");
  if (pane.isQueuePaused) return held("queue_paused", "the session's queue is paused");
  return isTypingOutside(pane.editor) ? typingElsewhere() : null;
}

/** @param {App} app @param {Order} order @param {Survey} survey */
function obstacleToLeaving(app, order, survey) {
  const panes = app.panes();
  if (panes.length > 1) {
    return held("unknown_page", "the window is split, and none of its panes shows the session");
  }
  const [pane] = panes;
  if (pane?.hasDialog) return held("dialog", "the chat on screen shows a dialog");
  if (!pane?.editor) return unknownComposer();
  if (hasDraft(pane)) return held("draft", "the chat on screen holds a draft or an attachment");
  if (isTypingOutside(pane.editor)) return typingElsewhere();
  if (pane.isBusy && !order.allowBusyNavigation) {
    return held("busy", "the chat on screen is running, and allow_busy_navigation is off");
  }
  return survey.open ? null : held("unknown_page", "the app does not list the session");
}

function unknownComposer() {
  return held("unknown_page", "the page shows no composer that Courier recognises");
}

function typingElsewhere() {
  return held("draft", "the user is typing in another field of the window");
}

/** White space and blank lines count. @param {Pane} pane */
function hasDraft({ editor, hasAttachments }) {
  if (hasAttachments || !editor) return hasAttachments;
  return editor.textContent !== "" || editor.querySelectorAll("br, img").length > 1;
}

/** Moving the focus would end an input method's composition there. @param {HTMLElement} editor */
function isTypingOutside(editor) {
  const field = document.activeElement;
  if (field === editor || !document.hasFocus()) return false;
  if (field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement) {
    return field.selectionStart !== null && field.value !== "";
  }
  return field instanceof HTMLElement && field.isContentEditable && field.textContent !== "";
}

/** @param {App} app @param {Order} order @param {Survey} survey @returns {Promise<Answer>} */
async function wakeByComposer(app, order, survey) {
  const obstacle = composerObstacle(app, order, survey);
  if (obstacle) return obstacle;
  if (panesOf(app, order.sessionId).length > 0) return typeAndSend(app, order);
  const answer = await visit(app, order, survey);
  if (answer.outcome === "held") rememberHidden(app, order.sessionId, answer);
  return answer;
}

/**
 * Opens the session, wakes it, and puts the user back unless they have gone elsewhere themselves.
 * @param {App} app @param {Order} order @param {Survey} survey @returns {Promise<Answer>}
 */
async function visit(app, order, survey) {
  const { sessionId } = order;
  const [home, goBack] = [app.panes()[0].sessionId, app.wayBack()];
  let hasOpened = false;
  try {
    survey.open?.();
    hasOpened = await until(OPEN_MS, () => app.hasOpened(sessionId));
    if (!hasOpened) return held("unknown_page", "the app did not open the session");
    await pause(SETTLE_MS);
    if (!app.hasOpened(sessionId)) return failed("the user switched chats");
    return await typeAndSend(app, order);
  } finally {
    if (!hasOpened || panesOf(app, sessionId).length > 0) {
      goBack();
      if (home) await until(REACT_MS, () => app.hasOpened(home));
    }
  }
}

/**
 * Looking again would switch the user's chat again, so the hold stands until the user has been there.
 * @param {App} app @param {string} sessionId @param {Held} hold
 */
function rememberHidden(app, sessionId, hold) {
  memory.hidden.set(sessionId, hold);
  void until(REMEMBER_MS, () => app.hasOpened(sessionId)).then(() =>
    memory.hidden.delete(sessionId),
  );
}

/** @param {App} app @param {Order} order @returns {Promise<Answer>} */
async function typeAndSend(app, order) {
  const obstacle = obstacleOnScreen(app, order.sessionId);
  const [before] = panesOf(app, order.sessionId);
  if (obstacle || !before.editor) return obstacle ?? unknownComposer();
  const draft = new OwnDraft(app, order);
  const restoreFocus = focusKeeper();
  try {
    if (!replaceText(before.editor, draft.text)) return failed("the composer took no text");
    if (!(await until(REACT_MS, () => draft.sendable() !== null))) return await draft.abandon();
    return await pressUntilTaken(app, order, draft, before);
  } finally {
    restoreFocus();
  }
}

/**
 * @param {App} app @param {Order} order @param {OwnDraft} draft @param {Pane} before
 * @returns {Promise<Answer>}
 */
async function pressUntilTaken(app, order, draft, before) {
  let hasPressed = false;
  for (const { press, priorityAction } of app.presses(order, before)) {
    // An app that is still sending disables its button, so this repeats only a swallowed press.
    const controls = draft.sendable();
    if (!controls) break;
    press(controls.editor, controls.send);
    hasPressed = true;
    if (!(await until(REACT_MS, () => draft.isGone()))) continue;
    if (!(await draft.staysGone(before))) break;
    const hurried = before.isBusy ? await app.hurry?.(order, draft.text) : null;
    return submitted(hurried ?? priorityAction);
  }
  if (!hasPressed) return draft.abandon();
  if (!(draft.sendable() && (await draft.withdraw()))) draft.withdrawWhenSeen();
  return uncertain("the app did not show that it took the wake from its composer");
}

/** The wake, while it stands in a composer. */
class OwnDraft {
  /** @param {App} app @param {Order} order */
  constructor(app, order) {
    this.pane = () => sole(panesOf(app, order.sessionId));
    // Editors differ in what they make of a line break.
    this.text = order.text.replaceAll("\n", " ");
    this.marker = order.text.split("\n")[0];
  }

  /** The editor, if it holds the wake and nothing else, with nothing over it. */
  editor() {
    const pane = this.pane();
    if (!pane || pane.hasDialog || pane.hasAttachments) return null;
    return pane.editor?.textContent?.replaceAll("\u00a0", " ") === this.text ? pane.editor : null;
  }

  sendable() {
    const [pane, editor] = [this.pane(), this.editor()];
    if (!editor || !pane?.send || !isEnabled(pane.send) || pane.isQueuePaused) return null;
    return { editor, send: pane.send };
  }

  isGone() {
    return this.pane()?.editor?.textContent === "";
  }

  /**
   * Kimi empties its composer first and sends a moment later. If the chat is switched in between,
   * it sends nothing and gives the text back, so an empty composer is not yet the time to leave.
   * @param {Pane} before
   */
  async staysGone(before) {
    const isTaken = () =>
      this.isGone() &&
      ((this.pane()?.isBusy && !before.isBusy) || document.body.textContent.includes(this.marker));
    await until(TAKE_MS, () => isTaken() || !this.isGone());
    if (!isTaken() && this.isGone()) this.withdrawWhenSeen();
    return this.isGone();
  }

  withdrawWhenSeen() {
    void until(REMEMBER_MS, () => this.sendable() !== null).then(
      (isSeen) => isSeen && this.withdraw(),
    );
  }

  /** Takes the wake out again, and tells whether it is out. */
  async withdraw() {
    const editor = this.editor();
    if (!editor || isTypingOutside(editor)) return false;
    const restoreFocus = focusKeeper();
    replaceText(editor, "");
    restoreFocus();
    return until(REACT_MS, () => this.isGone());
  }

  /** Gives up before any press. @returns {Promise<Answer>} */
  async abandon() {
    if (await this.withdraw()) return failed("the composer would not send the wake");
    this.withdrawWhenSeen();
    return uncertain("the page changed after the wake was typed, and Courier did not send it");
  }
}

/**
 * Replaces the editor's whole content as the browser would: an editor that handles `beforeinput`
 * itself, as Lexical does, makes the change, and any other sees it made.
 * @param {HTMLElement} editor @param {string} text
 */
function replaceText(editor, text) {
  editor.focus({ preventScroll: true });
  if (document.activeElement !== editor) return false;
  getSelection()?.selectAllChildren(editor.firstElementChild ?? editor);
  const inputType = text ? "insertText" : "deleteContentBackward";
  const event = new InputEvent("beforeinput", {
    inputType,
    data: text || null,
    bubbles: true,
    cancelable: true,
  });
  if (!editor.dispatchEvent(event)) return true;
  // A listener may have moved the focus, and a command acts wherever that is.
  return (
    document.activeElement === editor &&
    document.execCommand(text ? "insertText" : "delete", false, text)
  );
}

/** Returns what gives the focus back, unless something else has taken it meanwhile. */
function focusKeeper() {
  const before = document.activeElement;
  return () => {
    const now = document.activeElement;
    if (now === before || !(now instanceof HTMLElement) || !now.isContentEditable) return;
    now.blur();
    if (before instanceof HTMLElement) before.focus({ preventScroll: true });
  };
}

/** The event does not bubble: approval cards listen on the document. */
function pressEnter(/** @type {HTMLElement} */ editor, { ctrlKey = false } = {}) {
  const key = { key: "Enter", code: "Enter", keyCode: 13, ctrlKey, cancelable: true };
  editor.dispatchEvent(new KeyboardEvent("keydown", key));
}

/**
 * Tells whether the condition came true in time. It watches the document, because a minimized
 * window may run a repeating timer only once a minute.
 * @param {number} milliseconds @param {() => boolean} condition @returns {Promise<boolean>}
 */
function until(milliseconds, condition) {
  if (condition()) return Promise.resolve(true);
  return new Promise((resolve) => {
    const finish = (/** @type {boolean} */ result) => {
      observer.disconnect();
      clearTimeout(deadline);
      resolve(result);
    };
    const observer = new MutationObserver(() => condition() && finish(true));
    const deadline = setTimeout(() => finish(condition()), milliseconds);
    observer.observe(document, {
      subtree: true,
      childList: true,
      attributes: true,
      characterData: true,
    });
  });
}
