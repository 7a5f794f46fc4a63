//! One agent: what it needs, what it is doing, what it has used, and what it owes.

use courier_core::agents::State;
use courier_core::model::{Item, ItemKind, Session, StateCause, StateName};
use ratatui::style::Style;
use ratatui::text::Span;

use crate::agents::{Agent, AgentRow};
use crate::prose::Prose;
use crate::state::App;
use crate::theme;
use crate::words;

/// Its aliases, or else the name that it was given.
pub fn name(app: &App, row: &AgentRow) -> Span<'static> {
    let key = row.session().map(Session::key);
    let bindings: Vec<_> = key.iter().flat_map(|key| app.summary.bindings_of(key)).collect();
    match (&row.need, row.session().and_then(|session| session.name.as_ref())) {
        _ if !bindings.is_empty() => Span::styled(words::aliases(bindings), theme::STRONG),
        (Some(item), _) => words::who(item).into(),
        (None, Some(name)) => Span::styled(name.to_string(), theme::QUIET),
        (None, None) => Span::styled("(unbound)", theme::QUIET),
    }
}

pub fn state(app: &App, Agent { session, .. }: &Agent) -> Span<'static> {
    let state = &session.state;
    let text = match state.cause {
        _ if session.is_stateless() => "script".into(),
        StateCause::NoEvidence => state.name().to_string(),
        _ => format!("{} {}", state.name(), words::age(app.now, state.since)),
    };
    Span::styled(text, state_style(state.name()))
}

fn state_style(state: StateName) -> Style {
    match state {
        StateName::Working => theme::GOOD,
        StateName::Idle => theme::PLAIN,
        StateName::Blocked => theme::ALERT,
        StateName::Limited => theme::WAITING,
        StateName::Gone | StateName::Unknown => theme::QUIET,
    }
}

/// What it needs, or else the task in hand with its progress, or else its title.
pub fn business(app: &App, row: &AgentRow) -> Span<'static> {
    if let Some(item) = &row.need {
        let text = item.asks.as_ref().unwrap_or(&item.detail);
        let text = text.strip_prefix(&format!("{}: ", item.kind)).unwrap_or(text);
        return Span::styled(format!("! {}: {text}", item.kind), theme::ALERT.not_bold());
    }
    let Some(agent) = &row.agent else { return Span::default() };
    let mut doing = doing(agent);
    if agent.session.party().is_remote() {
        doing.content =
            format!("(heard {} ago) {}", words::age(app.now, agent.session.seen_at), doing.content)
                .into();
    }
    match agent.clashes.first() {
        Some(clash) => Span::styled(
            format!("~ clashes with {}  {}", clash.other_name, doing.content),
            theme::WAITING,
        ),
        None => doing,
    }
}

fn doing(agent: &Agent) -> Span<'static> {
    match agent.task() {
        Some(task) if !task.gating.rounds.is_empty() => {
            format!("[{}] {}", task.state_or_stage(), task.body).into()
        }
        Some(task) => match &task.progress {
            Some(progress) => {
                format!("[{}] {}", courier_core::text::brief(progress, 30), task.body).into()
            }
            None => task.body.clone().into(),
        },
        None => Span::styled(agent.session.title.clone(), theme::QUIET),
    }
}

pub fn describe(app: &App, row: &AgentRow) -> Prose {
    let mut prose = Prose::default();
    if let Some(item) = &row.need {
        need(&mut prose, app, item);
    }
    if let Some(agent) = &row.agent {
        facts(&mut prose, app, agent);
        screen(&mut prose, app);
        tasks(&mut prose, app, agent);
    }
    prose
}

fn need(prose: &mut Prose, app: &App, item: &Item) {
    let age = words::age(app.now, item.since);
    prose.field("Needs", format!("! {} for {age}", item.kind), theme::ALERT);
    let question = app
        .detail
        .subject
        .as_ref()
        .filter(|_| matches!(item.kind, ItemKind::Question | ItemKind::Review));
    prose.quote(item.asks.as_ref().or(question.map(|it| &it.body)).unwrap_or(&item.detail));
    if let Some(command) = &item.command {
        prose.field("Command", command, theme::PLAIN);
    }
    prose.gap();
}

fn facts(prose: &mut Prose, app: &App, Agent { session, project, clashes, .. }: &Agent) {
    let key = session.key();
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
    prose.field("State", session.describe_state(app.now), state_style(session.state.name()));
    clashes.iter().for_each(|clash| prose.field("Clash", clash.describe(), theme::WAITING));
    prose.field("Aliases", aliases, theme::PLAIN);
    if let Some(name) = &session.name {
        prose.field("Name", name.as_str(), theme::PLAIN);
    }
    prose.field("Session", key.to_string(), theme::PLAIN);
    match key.machine() {
        Some(machine) => prose.field("Machine", machine.as_str(), theme::PLAIN),
        None => prose.field("Project", format!("{project}, in {}", session.cwd), theme::PLAIN),
    }
    if session.party().is_agent() {
        prose.field("Model", session.model.as_deref().unwrap_or("unknown"), theme::PLAIN);
        prose.field(
            "Tokens",
            session.usage.map_or("unknown".into(), |it| it.to_string()),
            theme::PLAIN,
        );
    }
}

fn screen(prose: &mut Prose, app: &App) {
    let Some(agent) = &app.detail.agent else { return };
    match &agent.state {
        State::Failed { cause, .. } => prose.heading(format!("Last screen: {cause}")),
        _ => prose.heading("Screen"),
    }
    prose.screen(app.detail.screen.as_deref().unwrap_or_default());
}

fn tasks(prose: &mut Prose, app: &App, agent: &Agent) {
    if let Some(task) = &agent.in_hand
        && let Some((progress, at)) = task.progress.as_ref().zip(task.progress_at)
    {
        prose.heading(format!("Progress on {}, {} ago", task.id.short(), words::age(app.now, at)));
        prose.quote(progress);
    }
    prose.heading(format!("Open tasks: {}", words::number(agent.open_tasks)));
    let listed = &app.detail.open_tasks;
    listed.iter().for_each(|message| words::list_task(prose, message));
    if let more @ 1.. = agent.open_tasks.saturating_sub(listed.len() as u64) {
        prose.say(format!("and {} more", words::number(more)), theme::QUIET);
    }
}
