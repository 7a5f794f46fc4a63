//! A receiver ends a task with its result.

use std::path::PathBuf;

use courier_core::mailbox::{Outcome, Tx, View};
use courier_core::memory::Seat;
use courier_core::model::{Attachment, ResultKind};
use courier_core::wire::Status;
use courier_core::{MessageId, Result, limits};

use super::Call;
use crate::memory;

pub struct Finish {
    pub message: MessageId,
    pub kind: ResultKind,
    pub result: String,
    pub attachments: Vec<PathBuf>,
}

pub async fn finish(call: &Call, request: Finish) -> Result<Status> {
    let receiver = call.receiver()?;
    let id = call.received_id(request.message)?;
    limits::check_result(&request.result)?;
    let attachments = call.stage(request.attachments, |view| attached_to_result(view, &id)).await?;
    let outcome = Outcome { kind: request.kind, text: request.result, attachments };
    let seat = capturing_seat(call);
    let finish = move |tx: &Tx| {
        let status = tx.finish(&receiver, &id, outcome)?;
        seat.iter().for_each(|seat| memory::capture_task(tx, seat, &status.message));
        Ok(status)
    };
    call.worker().write(finish).await
}

pub(super) fn attached_to_result(view: &View, id: &MessageId) -> Result<Vec<Attachment>> {
    let Some(Status { message, .. }) = view.find_status(id)? else { return Ok(Vec::new()) };
    let claimed = message.gating.rounds.last().filter(|_| message.result.is_none());
    Ok(claimed.map_or(message.result_attachments.clone(), |round| round.report_attachments.clone()))
}

/// The seat in the memory outbox for which results are captured, if the user has asked for that.
pub(super) fn capturing_seat(call: &Call) -> Option<Seat> {
    // A broken config file must not lose a result.
    let config = call.config().unwrap_or_default();
    let seat = config.memory.capture_tasks.then(|| config.memory.seat().ok().flatten()).flatten();
    seat.inspect(|seat| call.services.outbox.admit(seat, call.config_file()))
}
