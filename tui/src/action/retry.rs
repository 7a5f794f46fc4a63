//! Sending a message's wake again.

use courier_core::mailbox::View;
use courier_core::model::{HoldReason, Release, RetryVerdict};
use courier_core::protocol::{Request, Shell};
use courier_core::text::brief;
use courier_core::wire::Status;
use courier_core::{MessageId, Result, SessionKey, Timestamp};

use crate::dialog::{Dialog, Guard};
use crate::hold::Hold;
use crate::intent::Decision;
use crate::prose::Prose;
use crate::theme;
use crate::words;

/// For the task in hand, or else for the first that waits.
pub fn of_session(view: &View, session: &SessionKey, now: Timestamp) -> Result<Dialog> {
    let party = session.into();
    let in_hand = view.task_in_hand(&party)?.map(|status| status.message);
    match in_hand.or(view.open_mail(&party, 1)?.pop()) {
        Some(message) => dialog(view, message.id, now),
        None => Ok(Dialog::refusal(
            "Wake refused",
            &format!("{session} has no open mail. Press n to write a task."),
        )),
    }
}

pub fn dialog(view: &View, id: MessageId, now: Timestamp) -> Result<Dialog> {
    let status = view.status(&id)?;
    let risk = match view.retry_verdict(&id)? {
        RetryVerdict::Refused(why) => {
            let reason = format!("{} cannot be retried: {why}.", id.short());
            return Ok(Dialog::refusal("Retry refused", &reason));
        }
        RetryVerdict::NeedsForce(why) => Some(words::sentence(why)),
        RetryVerdict::Safe => None,
    };
    let (message, force) = (&status.message, risk.is_some());
    let revision = view.find_binding(&message.alias)?.map(|binding| binding.revision);
    // A reply or a notice has revision 0: no binding governs it.
    let has_moved = message.binding_revision > 0 && revision != Some(message.binding_revision);
    let mut prose = facts(&status, now);
    prose.field("Effect", effect(&status, has_moved, force), theme::PLAIN);
    if let Some(risk) = risk {
        prose.field("Risk", format!("{risk} Look at it first."), theme::ALERT);
    }
    let (title, done) = (format!("Retry {}?", id.short()), format!("Retried {}", id.short()));
    let guard = if force { Guard::typed("retry") } else { Guard::yes_or_no() };
    let request = Request::Retry { message: id, force, shell: Some(Shell::own()) };
    let decision = Decision { deed: request.into(), premise: force.then_some(status), done };
    Ok(Dialog::confirm(title, prose, guard, decision))
}

fn facts(status: &Status, now: Timestamp) -> Prose {
    let (mut prose, message) = (Prose::default(), &status.message);
    prose.field("Task", brief(&message.body, 44), theme::PLAIN);
    prose.field("To", format!("{} = {}", message.alias, message.recipient()), theme::PLAIN);
    let wake = match (Hold::of(status), &status.job) {
        (Some(hold), _) => format!("{} for {}", hold.name, words::age(now, hold.since)),
        (None, Some(job)) => format!("wake {}", job.label()),
        (None, None) => "no wake was asked for".into(),
    };
    prose.field("Now", format!("{}, {wake}", message.state), theme::PLAIN);
    prose.gap();
    prose
}

fn effect(status: &Status, has_moved: bool, force: bool) -> &'static str {
    let outlasts_a_retry = |reason: HoldReason| {
        reason.release() == Release::Automatic
            && !matches!(reason, HoldReason::Interrupted | HoldReason::Limited)
    };
    match status.job.as_ref().and_then(|job| job.reason) {
        _ if status.message.gating.is_at_a_gate() => {
            "The worker tries the gate again, with this console's PATH. No round is spent."
        }
        _ if !status.message.is_on_its_way() => {
            "The worker wakes this session to go on with the task."
        }
        _ if has_moved && force => {
            "The worker wakes this session, though the alias no longer names it. A message never moves."
        }
        _ if has_moved => {
            "The alias has moved, so the wake is held as `binding changed`. A second retry forces it."
        }
        Some(reason) if outlasts_a_retry(reason) => {
            "The worker looks at the session now. A retry never overrides this hold: if its cause is still there, the wake is held again."
        }
        _ => "The worker wakes this session again for the same message. No second copy is sent.",
    }
}
