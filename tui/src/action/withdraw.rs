//! Taking a message from its receiver: to cancel it, or to send it to another.

use courier_core::mailbox::View;
use courier_core::model::{Binding, MessageState};
use courier_core::protocol::Request;
use courier_core::text::brief;
use courier_core::wire::Message;
use courier_core::{MessageId, Result};

use crate::dialog::{Ask, Choice, Dialog, Guard, Picker};
use crate::intent::{Decision, Intent};
use crate::prose::Prose;
use crate::theme;

pub fn cancel(view: &View, id: MessageId) -> Result<Dialog> {
    let message = view.status(&id)?.message;
    if !message.state.is_open() {
        return Ok(refusal("Cancel refused", &message));
    }
    let mut prose = facts(&message);
    prose.field("Effect", effect(&message), theme::PLAIN);
    let followers = view.followers_of(&id)?;
    if !followers.is_empty() {
        let ids: Vec<_> = followers.iter().map(MessageId::short).collect();
        prose.field(
            "Risk",
            format!("What comes after it fails: {}.", ids.join(", ")),
            theme::ALERT,
        );
    }
    let (title, done) = (format!("Cancel {}?", id.short()), id.short().to_owned());
    let decision = Decision::new(Request::Cancel { message: id, reason: None }, done);
    Ok(Dialog::confirm(title, prose, Guard::yes_or_no(), decision))
}

pub fn can_be_resent(message: &Message) -> bool {
    message.state.is_open() && !message.kind.is_notice()
}

pub fn pick_receiver(view: &View, id: MessageId) -> Result<Dialog> {
    let message = view.status(&id)?.message;
    if !can_be_resent(&message) {
        return Ok(refusal("Resend refused", &message));
    }
    let choice = |to: Binding| Choice {
        label: format!("{:12} {}", to.alias, to.party()),
        keywords: to.alias.to_string(),
        intent: Intent::Resend(id.clone(), to),
    };
    let pools = view
        .pools()?
        .into_iter()
        .filter(|pool| pool.name != message.alias)
        .map(|pool| Binding::of_pool(&pool.name));
    let others =
        view.bindings()?.into_iter().filter(|to| to.party() != message.recipient()).chain(pools);
    let (title, choices) =
        (format!("Resend {} to whom?", id.short()), others.map(choice).collect::<Vec<_>>());
    if choices.is_empty() {
        return Ok(Dialog::refusal(title, "No other session has an alias. Bind one first."));
    }
    Ok(Dialog {
        title,
        prose: facts(&message),
        ask: Ask::Pick(Picker { choices, ..Picker::default() }),
    })
}

pub fn resend(view: &View, id: MessageId, to: Binding) -> Result<Dialog> {
    let message = view.status(&id)?.message;
    let mut prose = facts(&message);
    prose.field("New", format!("{} = {}", to.alias, to.party()), theme::STRONG);
    prose.field(
        "Effect",
        format!("A new message supersedes this one. {}", effect(&message)),
        theme::PLAIN,
    );
    let (title, done) = (format!("Resend {}?", id.short()), format!("Resent to {}", to.alias));
    let decision = Decision::new(
        Request::Resend { message: id, to: Some(to.alias), expect_revision: Some(to.revision) },
        done,
    );
    Ok(Dialog::confirm(title, prose, Guard::yes_or_no(), decision))
}

fn refusal(title: &str, message: &Message) -> Dialog {
    let (id, state) = (message.id.short(), message.state);
    Dialog::refusal(
        title,
        &match message.about.as_ref().filter(|_| state.is_open()) {
            Some(task) => {
                format!("{id} is a notice about {}, and ends when it is read.", task.short())
            }
            None => format!("{id} is already {state}."),
        },
    )
}

fn facts(message: &Message) -> Prose {
    let mut prose = Prose::default();
    prose.field("Task", brief(&message.body, 44), theme::PLAIN);
    prose.field(
        "Now",
        format!("{} at {} = {}", message.state, message.alias, message.recipient()),
        theme::PLAIN,
    );
    prose
}

fn effect(message: &Message) -> &'static str {
    match message.state {
        _ if message.kind.is_notice() => "This notice is dropped unread. Its task stays as it is.",
        MessageState::Queued => "Its receiver has not fetched it, and is no longer offered it.",
        _ => "Its receiver has seen it, and is told to stop. Work already done is not undone.",
    }
}
