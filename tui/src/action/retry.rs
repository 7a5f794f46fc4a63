//! Sending a message's wake again.

use courier_core::Timestamp;
use courier_core::model::{RetryVerdict, Status};
use courier_core::protocol::Request;
use courier_core::text::brief;

use super::Order;
use crate::describe::words::{self, Hold};
use crate::dialog::{Ask, Dialog, Guard};
use crate::prose::Prose;
use crate::theme;

pub fn dialog(status: Status, now: Timestamp) -> Dialog {
    let id = status.message.id.clone();
    let mut prose = facts(&status, now);
    let (guard, force) = match RetryVerdict::of(&status) {
        RetryVerdict::Refused(why) => {
            let reason = format!("{} cannot be retried: {why}.", id.short());
            return Dialog::refusal("Retry refused", &reason);
        }
        RetryVerdict::NeedsForce(why) => {
            prose.field(
                "Risk",
                format!("{} Look at it first.", words::sentence(why)),
                theme::ALERT,
            );
            (Guard::typed("retry"), true)
        }
        RetryVerdict::Safe => (Guard::yes_or_no(), false),
    };
    let order = Order {
        done: format!("Asked for a new wake for {}", status.message.alias),
        request: Request::Retry { message: id.clone(), force },
        premise: force.then_some(status),
    };
    Dialog {
        title: format!("Retry {}?", id.short()),
        prose,
        ask: Ask::Confirm(guard, order.into()),
    }
}

fn facts(status: &Status, now: Timestamp) -> Prose {
    let (mut prose, message) = (Prose::default(), &status.message);
    prose.field("Task", brief(&message.body, 44), theme::PLAIN);
    prose.field("To", format!("{} = {}", message.alias, message.recipient()), theme::PLAIN);
    let hold = Hold::of(status);
    let wake = match (&hold, &status.job) {
        (Some(hold), _) => format!("{} for {}", hold.name, words::age(now, hold.since)),
        (None, Some(job)) => format!("wake {}", job.label()),
        (None, None) => "no wake was asked for".into(),
    };
    prose.field("Now", format!("{}, {wake}", message.state), theme::PLAIN);
    prose.gap();
    let effect =
        "The worker wakes this session again for the same message. No second copy is sent.";
    prose.field("Effect", effect, theme::PLAIN);
    if hold.is_some_and(|hold| !hold.needs_operator) {
        let caveat = "A retry never overrides a draft or a dialog. While one is there, the wake is held again.";
        prose.field("Note", caveat, theme::WAITING);
    }
    prose
}
