//! One session: what it is, what its hooks last said, and what it owes.

use courier_core::agents::State;

use crate::prose::Prose;
use crate::snapshot::SessionRow;
use crate::state::App;
use crate::theme;
use crate::words;

pub fn describe(app: &App, SessionRow { session, open_tasks }: &SessionRow) -> Prose {
    let (mut prose, key) = (Prose::default(), session.key());
    let aliases: Vec<_> = app
        .summary
        .bindings_of(&key)
        .map(|binding| format!("{} (rev {})", binding.alias, binding.revision))
        .collect();
    let aliases = match aliases.as_slice() {
        [] if app.can_act() && session.online => "none; press b to bind one".into(),
        [] => "none".into(),
        _ => aliases.join(", "),
    };
    prose.field("Title", &session.title, theme::STRONG);
    prose.field("Harness", session.harness.as_str(), theme::PLAIN);
    if let Some(name) = &session.name {
        prose.field("Name", name.as_str(), theme::PLAIN);
    }
    prose.field("Aliases", aliases, theme::PLAIN);
    prose.field("Activity", session.describe_activity(app.now), theme::PLAIN);
    prose.field("Folder", &session.cwd, theme::PLAIN);
    if let Some(agent) = &app.detail.agent {
        match &agent.state {
            State::Failed { cause, .. } => prose.heading(format!("Last screen: {cause}")),
            _ => prose.heading("Screen"),
        }
        prose.screen(app.detail.screen.as_deref().unwrap_or_default());
    }
    prose.heading(format!("Open tasks: {}", words::number(*open_tasks)));
    let listed = &app.detail.open_tasks;
    listed.iter().for_each(|message| words::list_task(&mut prose, message));
    if let more @ 1.. = open_tasks.saturating_sub(listed.len() as u64) {
        prose.say(format!("and {} more", words::number(more)), theme::QUIET);
    }
    prose
}
