//! Sending a task as the operator.

use courier_core::mailbox::View;
use courier_core::model::Binding;
use courier_core::protocol::{Request, SendRequest};
use courier_core::{Alias, Result, SessionKey};

use crate::dialog::{Ask, Dialog, Guard};
use crate::intent::{Decision, Draft, Purpose};
use crate::prose::Prose;
use crate::theme;

pub fn write_to_session(view: &View, session: &SessionKey) -> Result<Dialog> {
    let alias = view.bindings_of(session)?.into_iter().next().map(|binding| binding.alias);
    Ok(match alias.or(view.session(session)?.and_then(|session| session.name)) {
        Some(alias) => write_to_alias(view, &alias)?,
        None => Dialog::refusal("Send refused", "The session has no alias. Press b to bind one."),
    })
}

pub fn write_to_alias(view: &View, alias: &Alias) -> Result<Dialog> {
    view.binding(alias).map(write)
}

fn write(to: Binding) -> Dialog {
    let (title, prose) = (format!("A task for {}", to.alias), recipient(&to));
    Dialog { title, prose, ask: Ask::Write(Draft::new(Purpose::Task(to))) }
}

pub fn confirm(to: Binding, text: String) -> Dialog {
    let mut prose = recipient(&to);
    prose.field("Effect", "The session is woken. Its result shows in Receipts.", theme::PLAIN);
    prose.gap();
    prose.quote(&text);
    let (title, done) = (format!("Send to {}?", to.alias), format!("Sent to {}", to.alias));
    let request = SendRequest {
        expect_revision: Some(to.revision),
        ..SendRequest::new(vec![to.alias], text)
    };
    let decision = Decision::new(Request::Send(request), done);
    Dialog::confirm(title, prose, Guard::yes_or_no(), decision)
}

fn recipient(to: &Binding) -> Prose {
    let mut prose = Prose::default();
    prose.field(
        "To",
        format!("{} (rev {}) = {}", to.alias, to.revision, to.session()),
        theme::PLAIN,
    );
    prose
}
