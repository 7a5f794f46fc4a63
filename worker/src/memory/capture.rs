//! Capturing turns and finished tasks. Both are opt-in, and neither may fail what it observes.

use courier_core::mailbox::Tx;
use courier_core::memory::{Mode, Seat, Source, TEXT_BYTES, Turn};
use courier_core::model::Signal;
use courier_core::protocol::{HookMemory, HookReport};
use courier_core::wire::Message;
use courier_core::{Result, digest, locked};
use tracing::warn;

use super::{Outbox, recall};

/// Returns what the hook should tell its model.
pub async fn follow_hook(outbox: &Outbox, report: &mut HookReport) -> Option<String> {
    let HookMemory { seat, recall, text } = report.memory.take()?;
    let session = &report.session;
    let prompt = locked(&outbox.prompts).remove(session);
    match (report.signal, prompt, text) {
        // A prompt in mid-turn joins the one before it. A wake is none.
        (Signal::Prompted, earlier, prompt) => {
            let prompts: Vec<_> =
                earlier.into_iter().chain(prompt.filter(|_| report.wake.is_none())).collect();
            let whole =
                Some(prompts.join("\n\n")).filter(|whole| (1..=TEXT_BYTES).contains(&whole.len()));
            locked(&outbox.prompts).extend(whole.map(|whole| (session.clone(), whole)));
        }
        (Signal::Stopped, Some(prompt), Some(answer)) => {
            let id = format!(
                "{}-{}",
                session.harness,
                &digest(format!("{session}\0{prompt}\0{answer}"))[..32]
            );
            let seat = seat.clone();
            let source = session.harness.facts().memory_source;
            let stored = outbox.worker.write(move |tx| {
                capture(
                    tx,
                    &seat,
                    &Turn::spoken(&seat.owner, source, id.parse()?, [prompt, answer]),
                )
            });
            if let Err(cause) = stored.await {
                warn!("a turn was not captured: {cause}");
            }
        }
        _ => {}
    }
    if recall { recall::for_hook(outbox, report, seat).await } else { None }
}

/// In the transaction that stores the result.
pub fn capture_task(tx: &Tx, seat: &Seat, task: &Message) {
    // A report that is at its gates is no result yet.
    let Some(result) = task.result.clone() else { return };
    let texts = [task.body.clone(), result];
    let turn = task
        .id
        .as_str()
        .parse()
        .map(|id| Turn::spoken(&seat.owner, Source::Courier, id, texts).from_a_peer());
    if let Err(cause) = turn.and_then(|turn| capture(tx, seat, &turn)) {
        warn!("{} was not captured: {cause}", task.id);
    }
}

fn capture(tx: &Tx, seat: &Seat, turn: &Turn) -> Result<()> {
    tx.enqueue(&seat.owner, turn)?;
    if seat.mode == Mode::Verified { tx.stage_or_flag(&seat.owner, &turn.event_id) } else { Ok(()) }
}
