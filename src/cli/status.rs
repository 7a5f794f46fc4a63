use std::collections::BTreeMap;
use std::process::ExitCode;

use courier_core::client::{self, Presence};
use courier_core::mailbox::{Scope, View, Window};
use courier_core::memory::Memory;
use courier_core::model::{Binding, Item, MessageState, Session, Standing};
use courier_core::wire::{Page, Status};
use courier_core::{MessageId, Result, Setup, Tag};
use serde::Serialize;

use super::input::Here;
use super::names::Names;
use super::{Context, failure_if, output, views};

const SCHEMA_VERSION: u32 = 1;
const WENT_WRONG: [MessageState; 2] = [MessageState::Failed, MessageState::Expired];
const LISTED: usize = 50;

#[derive(clap::Args)]
pub struct Args {
    /// One message; without it, the whole mailbox
    id: Option<MessageId>,
    /// Only messages with this tag
    #[arg(long, value_name = "T", conflicts_with = "id")]
    tag: Option<Tag>,
    #[command(flatten)]
    here: Here,
    /// Exit with 1 if anything needs you, or if the one message has failed
    #[arg(long)]
    check: bool,
}

#[derive(Serialize)]
struct Overview {
    schema_version: u32,
    worker: WorkerState,
    counts: BTreeMap<MessageState, u64>,
    sessions: Page<Session>,
    bindings: Page<Binding>,
    queue: Page<Status>,
    held: Page<Status>,
    attention: Page<Status>,
    needs_you: Page<Item>,
    /// The outbox's records that have failed.
    memory: Page<Memory>,
    #[serde(skip)]
    names: Names,
}

#[derive(Serialize)]
struct WorkerState {
    running: bool,
    pid: Option<u32>,
    /// It runs, and is suspended or hangs.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    not_answering: bool,
}

impl WorkerState {
    fn of(setup: &Setup) -> Self {
        match client::presence(setup) {
            Presence::Answering(worker) => {
                Self { running: true, pid: Some(worker.pid), not_answering: false }
            }
            Presence::Silent(pid) => Self { running: true, pid, not_answering: true },
            Presence::Absent => Self { running: false, pid: None, not_answering: false },
        }
    }

    fn text(&self) -> String {
        let pid = self.pid.map(|pid| format!(" (pid {pid})")).unwrap_or_default();
        match (self.running, self.not_answering) {
            (false, _) => "not running (it starts when needed)".into(),
            (true, false) => format!("running{pid}"),
            (true, true) => {
                format!("not answering{pid}: it is suspended, or hangs")
            }
        }
    }
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        // It holds every wake, so it needs the person too.
        let config =
            context.setup.config().inspect_err(|cause| output::note(&format!("warning: {cause}")));
        let has_trouble = match &self.id {
            Some(id) => show_message(context, id)?,
            None => {
                let worker = WorkerState::of(&context.setup);
                if worker.running && !worker.not_answering {
                    client::refresh_sessions(&context.setup);
                }
                let mut overview = context
                    .reader(self.here)?
                    .read(|view| Overview::read(view, worker, self.tag))?;
                client::complete_approvals(&context.setup, &mut overview.needs_you.items);
                context.show(&overview, || overview.text())?;
                overview.needs_you.total > 0 || overview.worker.not_answering
            }
        };
        Ok(failure_if(self.check && (has_trouble || config.is_err())))
    }
}

/// Returns whether it failed or needs attention.
fn show_message(context: &Context, prefix: &MessageId) -> Result<bool> {
    let (status, thread, events, names) = context.read(|view| {
        let id = view.resolve_message(prefix)?;
        let status = view.status(&id)?;
        let thread =
            status.message.thread.as_ref().map(|first| view.thread(first, LISTED)).transpose()?;
        let (thread, events) = (thread.unwrap_or_default(), view.events_of(&id)?);
        let names =
            Names::of_actors(view, &events)?.with_senders(view, thread.iter().chain([&status]))?;
        Ok((status, thread, events, names))
    })?;
    context.show(&status, || views::message(&status, thread, &events, &names))?;
    Ok(status.needs_attention() || WENT_WRONG.contains(&status.message.state))
}

impl Overview {
    fn read(view: &View, worker: WorkerState, tag: Option<Tag>) -> Result<Self> {
        let scope = tag.as_ref().map_or(Scope::All, Scope::Tagged);
        let counts = view.message_counts(scope)?;
        let bindings = view.bindings()?;
        let queue = view.deliveries(Standing::QUEUE, scope, LISTED)?;
        Ok(Self {
            names: Names::default().with_senders(view, &queue.items)?,
            schema_version: SCHEMA_VERSION,
            worker,
            counts: counts.filled(MessageState::ALL),
            sessions: view.sessions(Window::first(LISTED))?,
            bindings: Page::new(
                bindings.iter().take(LISTED).cloned().collect(),
                bindings.len() as u64,
            ),
            queue,
            held: view.deliveries(Standing::HELD, scope, LISTED)?,
            attention: view.deliveries(Standing::ATTENTION, scope, LISTED)?,
            needs_you: view.attention(tag.as_ref(), LISTED)?,
            memory: if tag.is_some() { Page::default() } else { view.memories_in_trouble(LISTED)? },
        })
    }

    fn text(&self) -> String {
        let worker = self.worker.text();
        let counts: Vec<_> = self
            .counts
            .iter()
            .filter(|(_, count)| **count > 0)
            .map(|(state, count)| format!("{count} {state}"))
            .collect();
        let counts = if counts.is_empty() { "none".into() } else { counts.join(", ") };
        let mut text = format!(
            "Worker    {worker}\nMessages  {counts}\nSessions  {}\nAliases   {}\n",
            self.sessions.total, self.bindings.total
        );
        if self.needs_you.total > 0 {
            text += &format!("\nNeeds you\n{}", views::items(&self.needs_you));
        }
        if self.held.total > 0 {
            text += &format!("\nHeld\n{}", views::obstacles(&self.held));
        }
        if self.queue.total > 0 {
            text += &format!("\nWakes going out\n{}", views::messages(&self.queue, &self.names));
        }
        if self.memory.total > 0 {
            text += &format!(
                "\nMemories that are not delivered\n{}",
                views::memories(&self.memory.items)
            );
        }
        text
    }
}
