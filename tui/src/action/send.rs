//! Sending a task as the operator.

use courier_core::mailbox::View;
use courier_core::model::{Binding, Terms};
use courier_core::protocol::{Request, SendRequest, Shell};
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
    if view.is_pool(alias)? {
        return Ok(write(Binding::of_pool(alias)));
    }
    view.binding(alias).map(write)
}

fn write(to: Binding) -> Dialog {
    let (title, prose) = (format!("A task for {}", to.alias), recipient(&to));
    Dialog { title, prose, ask: Ask::Write(Draft::new(Purpose::Task(to))) }
}

pub fn confirm(to: Binding, gates: Terms, text: String) -> Dialog {
    let mut prose = recipient(&to);
    if !gates.is_empty() {
        prose.field(
            "Gates",
            format!("{}; {} round(s)", gates.describe(), gates.most_rounds()),
            theme::PLAIN,
        );
    }
    if gates.check.is_some() {
        prose.field(
            "Risk",
            "The check runs with your rights, outside the agent's sandbox.",
            theme::WAITING,
        );
    }
    prose.field("Effect", "The session is woken. Its result shows in Receipts.", theme::PLAIN);
    prose.gap();
    prose.quote(&text);
    let (title, done) = (format!("Send to {}?", to.alias), format!("Sent to {}", to.alias));
    let request = SendRequest {
        expect_revision: Some(to.revision),
        shell: (!gates.is_empty()).then(Shell::own),
        gates,
        ..SendRequest::new(vec![to.alias], text)
    };
    let decision = Decision::new(Request::Send(request), done);
    Dialog::confirm(title, prose, Guard::yes_or_no(), decision)
}

fn recipient(to: &Binding) -> Prose {
    let mut prose = Prose::default();
    prose.field("To", format!("{} (rev {}) = {}", to.alias, to.revision, to.party()), theme::PLAIN);
    prose
}
