// The types that the page scripts share. Only the type checker reads this file.

/**
 * What the worker asks of a page.
 * @typedef {object} Order
 * @property {"prepare" | "wake" | "observe"} action
 * @property {string} sessionId
 * @property {string} cwd The folder that the session registered with.
 * @property {"auto" | "client" | "composer"} wakeBy
 * @property {boolean} priority
 * @property {boolean} allowBusyNavigation
 * @property {boolean} allowInterrupt
 * @property {boolean} insisted Whether the operator asked for this attempt.
 * @property {Way | null} way The way in that `prepare` chose.
 * @property {string} text
 */

/** @typedef {"client" | "composer"} Way */

/**
 * `held` and `failed` promise that nothing was sent. A detail is always a fixed sentence, never
 * text from the page or from an exception, either of which could hold a draft.
 * @typedef {{outcome: "held", reason: HoldReason, detail: string}} Held
 * @typedef {Held
 *   | {outcome: "ready", way: Way}
 *   | {outcome: "submitted", priorityAction: string | null}
 *   | {outcome: "failed" | "uncertain", detail: string}} Answer
 * @typedef {"draft" | "dialog" | "busy" | "queue_paused" | "unknown_page" | "session_missing"
 *   | "session_archived" | "host_refused"} HoldReason
 */

/**
 * A chat on screen, as it is at one instant. Read it again after every `await`.
 * @typedef {object} Pane
 * @property {string | null} sessionId Null for a new chat.
 * @property {HTMLElement | null} editor Null unless exactly one can be typed in.
 * @property {HTMLElement | null} send Null unless there is exactly one, enabled or not.
 * @property {boolean} hasDialog
 * @property {boolean} hasAttachments
 * @property {boolean | null} isBusy Null where the page does not tell.
 * @property {boolean} isQueuePaused
 * @property {number | null} queued
 */

/**
 * What the app's own records say of a session, in the words of the Agent record.
 * @typedef {object} SessionActivity
 * @property {boolean} verified
 * @property {string} turn_state
 * @property {string} [reason]
 * @property {string} [session_id]
 * @property {string} [workspace_path]
 * @property {string} [workspace_route]
 * @property {string} [registered_workspace_path]
 * @property {string} [source_availability]
 * @property {string} [observation_source]
 * @property {boolean} [has_background_work]
 * @property {boolean} [archived]
 * @property {string} [phase]
 * @property {number} [last_activity_at]
 * @property {number} [permission_count]
 * @property {number} [user_input_count]
 */

/**
 * One way to send the composer's text.
 * @typedef {object} Press
 * @property {(editor: HTMLElement, send: HTMLElement) => void} press
 * @property {string | null} priorityAction
 */

/**
 * The app's own client.
 * @typedef {object} Client
 * @property {Held | null} obstacle
 * @property {() => Promise<Answer | {outcome: "refused", detail: string}>} send
 */

/**
 * What an app's script finds out about one session. Finding it out changes nothing.
 * @typedef {object} Survey
 * @property {SessionActivity} activity
 * @property {Client | null} client Null unless it has the expected shape.
 * @property {Held | null} obstacle What the app's records show to be in the composer's way.
 * @property {(() => void) | null} open Brings the session on screen.
 */

/**
 * @typedef {object} App
 * @property {() => Pane[]} panes
 * @property {(order: Order) => Promise<Survey>} survey
 * @property {(sessionId: string) => string} sidebarState
 * @property {(sessionId: string) => boolean} hasOpened Whether a switch to the session is complete.
 * @property {() => () => void} wayBack Returns what would bring the present chat back on screen.
 * @property {(order: Order, pane: Pane) => Press[]} presses In the order in which to try them.
 * @property {(order: Order, text: string) => Promise<string | null>} [hurry] Acts on a queued wake.
 */

/**
 * What one evaluation leaves for the next. It lasts until the page is loaded again.
 * @typedef {object} Memory
 * @property {boolean} isWaking
 * @property {Map<string, Held>} hidden What stopped a wake in a chat that is off screen again.
 * @property {Set<string>} refused The sessions for which the app's client has refused a wake.
 */
