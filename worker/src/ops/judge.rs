//! A reviewer gives its verdict.

use std::path::PathBuf;

use courier_core::git::Sight;
use courier_core::mailbox::Outcome;
use courier_core::model::{Party, ResultKind, ReviewVerdict};
use courier_core::wire::Status;
use courier_core::{Error, MessageId, Result};

use super::Call;
use crate::programs;
use crate::runtime::blocking;

pub struct Judge {
    /// The task, or its review.
    pub message: MessageId,
    pub verdict: ReviewVerdict,
    pub reason: Option<String>,
    pub attachments: Vec<PathBuf>,
    /// That of a typed command.
    pub pid: Option<u32>,
}

pub async fn judge(call: &Call, request: Judge) -> Result<Status> {
    let Judge { message, verdict, reason, attachments, pid } = request;
    let reviewer = call.receiver()?;
    match pid {
        Some(pid) if reviewer.party == Party::Operator => {
            call.refuse_to_agents(verdict.as_str(), pid).await?
        }
        None if reviewer.party == Party::Operator => {
            return Err(Error::refused(
                "no tool gives a verdict as the operator. Use `courier accept` or `courier reject`.",
            ));
        }
        _ => {}
    }
    let text = match (reason, verdict) {
        (Some(reason), _) => reason,
        (None, ReviewVerdict::Accept) => "Accepted.".to_owned(),
        (None, ReviewVerdict::Reject) => {
            return Err(Error::invalid("a rejection needs a reason. Say what must change."));
        }
    };
    let (id, key) = (call.received_id(message)?, call.key.clone());
    let attachments =
        call.stage(attachments, |view| super::finish::attached_to_result(view, &id)).await?;
    let reason = Outcome { kind: ResultKind::Completed, text, attachments };
    let change =
        if verdict == ReviewVerdict::Reject { change_of_work(call, &id).await? } else { None };
    call.worker()
        .write(move |tx| tx.give_verdict(&key, &reviewer, &id, (verdict, reason), change))
        .await
}

/// A rejection takes effect at once, so it is here that the work is looked at again. If that fails, the rejection stands.
async fn change_of_work(call: &Call, id: &MessageId) -> Result<Option<String>> {
    let Ok(record) = call.worker().read(|view| view.subject_of(id)) else { return Ok(None) };
    let git = programs::git(
        call.worker(),
        record.task.brief.gates.as_ref().and_then(|gates| gates.search_path.clone()),
    );
    blocking(move || Sight::change_since(&git, record.open_round()?).ok()?).await
}
