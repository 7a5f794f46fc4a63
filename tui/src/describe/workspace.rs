//! The Workspace pane's rows, as cells and in full.

use courier_core::short_duration;
use courier_core::workspace::{
    CallOutcome, Entrance, LoggedCall, OpenWorkspace, PermissionMode, ServerState,
};
use ratatui::text::Span;

use crate::prose::Prose;
use crate::state::App;
use crate::theme;
use crate::words;
use crate::workspace::Item;

pub fn kind(item: &Item) -> Span<'static> {
    let kind = match item {
        Item::Problem(_) => "problem",
        Item::Open(_) => "project",
        Item::Address(_) => "mailbox",
        Item::Server(_) => "server",
        Item::Call(_) => "call",
    };
    Span::styled(kind, theme::QUIET)
}

/// A project goes by its folder's name. The detail has the whole path.
pub fn name(item: &Item) -> Span<'static> {
    match item {
        Item::Open(OpenWorkspace { grant, .. }) => {
            let folder = grant.project.file_name().unwrap_or(grant.project.as_os_str());
            Span::styled(folder.to_string_lossy().into_owned(), theme::STRONG)
        }
        Item::Problem(_) | Item::Address(_) => Span::default(),
        _ => item.name().into(),
    }
}

pub fn state(item: &Item) -> Span<'static> {
    let (word, style) = match item {
        Item::Problem(_) => ("! needs you".to_owned(), theme::ALERT),
        Item::Address(_) => ("mail only".to_owned(), theme::PLAIN),
        Item::Open(open) if open.mode == PermissionMode::Full => {
            (open.mode.to_string(), theme::ALERT)
        }
        Item::Open(open) => (open.mode.to_string(), theme::PLAIN),
        Item::Server(server) if server.state == ServerState::Failed => {
            (server.state.to_string(), theme::ALERT)
        }
        Item::Server(server) => (server.state.to_string(), theme::PLAIN),
        Item::Call(call) => {
            let style = match call.outcome {
                CallOutcome::Ok => theme::GOOD,
                CallOutcome::Running => theme::ACCENT,
                CallOutcome::Refused | CallOutcome::Cancelled => theme::WAITING,
                CallOutcome::Failed | CallOutcome::TimedOut => theme::ALERT,
            };
            (words::spaced(call.outcome.as_str()), style)
        }
    };
    Span::styled(word, style)
}

pub fn summary(app: &App, item: &Item) -> Span<'static> {
    Span::raw(match item {
        Item::Problem(text) | Item::Address(text) => text.clone(),
        Item::Open(open) => address(app, open),
        Item::Server(server) => format!("tools: {}, restarts: {}", server.tools, server.restarts),
        Item::Call(call) => {
            format!("{}, {} ago", duration(app, call), words::age(app.now, call.began_at))
        }
    })
}

fn address(app: &App, open: &OpenWorkspace) -> String {
    app.workspaces
        .url
        .clone()
        .filter(|_| open.entrance == Entrance::Http)
        .unwrap_or_else(|| open.entrance.to_string())
}

fn duration(app: &App, call: &LoggedCall) -> String {
    short_duration(call.seconds.unwrap_or_else(|| app.now.seconds_since(call.began_at)))
}

pub fn describe(app: &App, item: &Item) -> Prose {
    let (mut prose, state) = (Prose::default(), state(item));
    match item {
        Item::Problem(text) => prose.say(text, theme::PLAIN),
        Item::Address(url) => {
            prose.field("Address", url, theme::STRONG);
            prose.say(
                "It offers the mailbox tools. [workspace] project adds a project.",
                theme::QUIET,
            );
        }
        Item::Open(open) => {
            prose.field("Project", item.name(), theme::STRONG);
            prose.field("Address", address(app, open), theme::PLAIN);
            prose.field("Mode", &state.content, state.style);
            prose.field("", open.mode.meaning(), theme::QUIET);
            if open.mode != open.grant.mode {
                prose.field("Began as", open.grant.mode.to_string(), theme::PLAIN);
            }
        }
        Item::Server(server) => {
            prose.field("Server", &server.name, theme::STRONG);
            prose.field(
                "State",
                format!("{}; {}", state.content, summary(app, item).content),
                state.style,
            );
            server
                .last_failure
                .iter()
                .for_each(|failure| prose.field("Failure", failure, theme::PLAIN));
        }
        Item::Call(call) => {
            prose.field("Tool", &call.tool, theme::STRONG);
            prose.field("Outcome", &state.content, state.style);
            prose.field("Duration", duration(app, call), theme::PLAIN);
            prose.field("Began", call.began_at.to_string(), theme::PLAIN);
            call.project.iter().for_each(|project| {
                prose.field("Project", project.to_string_lossy(), theme::PLAIN)
            });
        }
    }
    prose
}
