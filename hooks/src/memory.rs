//! What a hook adds to its report for the memory outbox: nothing, unless the user has opted in.

use courier_core::Setup;
use courier_core::memory::TEXT_BYTES;
use courier_core::model::Signal;
use courier_core::protocol::HookMemory;

use crate::payload::Payload;

/// The hooks of tool calls never read the config. A broken one turns memory off, and nothing else.
/// `answer` is the last message of a turn that has just ended.
pub fn of(
    setup: &Setup,
    signal: Signal,
    payload: &Payload,
    answer: Option<String>,
) -> Option<HookMemory> {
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
        Signal::Stopped if config.capture_turns => answer,
        _ => None,
    };
    Some(HookMemory {
        seat: config.seat().ok()??,
        recall: config.recall,
        text: text.filter(|text| text.len() <= TEXT_BYTES),
    })
}
