//! Acting on what needs the person: an answer, a verdict on a permission, a dismissal.

use std::process;

use courier_core::Result;
use courier_core::mailbox::View;
use courier_core::model::{Item, ItemKind, Subject, TaskKind, Verdict};
use courier_core::protocol::Request;

use crate::dialog::{Ask, Dialog, Guard};
use crate::intent::{Decision, Draft, Purpose};
use crate::prose::Prose;
use crate::theme;
use crate::words::who;

pub fn write_answer(view: &View, item: Box<Item>) -> Result<Dialog> {
    let Subject::Message(id) = &item.subject else { return Ok(only_in_its_terminal(&item)) };
    let question = view.status(id)?.message;
    if question.kind == TaskKind::Note.into() {
        return Ok(Dialog::refusal(
            "Answer refused",
            "This is a note, and takes no answer. Press d to dismiss it.",
        ));
    }
    let mut prose = Prose::default();
    prose.quote(&question.body);
    let title = format!("An answer for {}", who(&item));
    Ok(Dialog { title, prose, ask: Ask::Write(Draft::new(Purpose::Answer(item))) })
}

pub fn confirm_answer(item: &Item, text: String) -> Dialog {
    let mut prose = Prose::default();
    prose.field("Effect", format!("{} is woken with this answer.", who(item)), theme::PLAIN);
    prose.gap();
    prose.quote(&text);
    let request = Request::Answer { item: item.id(), text, pid: process::id() };
    let decision = Decision::new(request, format!("Answered {}", who(item)));
    Dialog::confirm(format!("Answer {}?", who(item)), prose, Guard::yes_or_no(), decision)
}

pub fn decide(item: &Item, verdict: Verdict) -> Dialog {
    let Some(asks) = &item.asks else { return only_in_its_terminal(item) };
    let (verb, done, effect, guard) = match verdict {
        Verdict::Approve => {
            ("Approve", "Approved", "All of this is granted, once.", Guard::yes_after_reading())
        }
        Verdict::Deny => {
            ("Deny", "Denied", "The agent is told that you have denied it.", Guard::yes_or_no())
        }
    };
    let mut prose = Prose::default();
    prose.quote(asks);
    prose.field("Effect", effect, theme::PLAIN);
    let request = Request::Approve { item: item.id(), verdict, pid: process::id() };
    let decision = Decision::new(request, format!("{done} the request of {}", who(item)));
    Dialog::confirm(format!("{verb} the request of {}?", who(item)), prose, guard, decision)
}

pub fn dismiss(item: &Item) -> Dialog {
    let effect = match (item.kind, &item.subject) {
        (ItemKind::Failed, Subject::Message(_)) => "It leaves this list, and stays in Receipts.",
        (ItemKind::Question, Subject::Message(_)) => {
            "A note is marked as read. A question must be answered or cancelled."
        }
        _ => "It leaves this list, and nothing else changes. New trouble is a new item.",
    };
    let mut prose = Prose::default();
    prose.quote(&item.detail);
    prose.field("Effect", effect, theme::PLAIN);
    let request = Request::Dismiss { items: vec![item.id()], pid: process::id() };
    let decision = Decision::new(request, format!("Dismissed {}", item.short_id()));
    Dialog::confirm(
        format!("Dismiss {} of {}?", item.short_id(), who(item)),
        prose,
        Guard::yes_or_no(),
        decision,
    )
}

fn only_in_its_terminal(item: &Item) -> Dialog {
    let reason = format!("The host of {} takes no answer from outside. {}", who(item), item.detail);
    Dialog::refusal("Not from here", &reason)
}
