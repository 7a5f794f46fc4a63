//! What a hook adds to its report for the memory outbox: nothing, unless the user has opted in.

use courier_core::Setup;
use courier_core::memory::TEXT_BYTES;
use courier_core::model::Signal;
use courier_core::protocol::HookMemory;

use crate::payload::Payload;

/// The hooks of tool calls never read the config. A broken one turns memory off, and nothing else.
pub fn of(setup: &Setup, signal: Signal, payload: &Payload) -> Option<HookMemory> {
    if !matches!(
        signal,
        Signal::Started | Signal::Prompted | Signal::Stopped | Signal::Interrupted | Signal::Ended
    ) {
        return None;
    }
    let config = setup.config().ok()?.memory;
    if !(config.capture_turns || config.recall) {
        return None;
    }
    let text = match signal {
        Signal::Prompted if config.capture_turns => payload.prompt(),
        // After a failure, that field holds the error.
        Signal::Stopped if payload.text("hook_event_name").as_deref() == Some("StopFailure") => {
            None
        }
        Signal::Stopped if config.capture_turns => {
            payload.text("last_assistant_message").or_else(|| payload.text("prompt_response"))
        }
        _ => None,
    };
    Some(HookMemory {
        seat: config.seat().ok()??,
        recall: config.recall,
        text: text.filter(|text| text.len() <= TEXT_BYTES),
    })
}
