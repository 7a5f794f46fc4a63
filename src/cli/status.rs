use std::collections::BTreeMap;
use std::process::ExitCode;

use courier_core::mailbox::{Scope, View, Window};
use courier_core::memory::Memory;
use courier_core::model::{Binding, Item, MessageState, Session, Standing};
use courier_core::wire::{Page, Status};
use courier_core::{MessageId, Result, Tag, client};
use serde::Serialize;

use super::{Context, failure_if, views};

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
}

#[derive(Serialize)]
struct WorkerState {
    running: bool,
    pid: Option<u32>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        context.setup.config()?;
        let has_trouble = match &self.id {
            Some(id) => show_message(context, id)?,
            None => {
                let pid = client::ping(&context.setup).map(|worker| worker.pid);
                if pid.is_some() {
                    client::refresh_sessions(&context.setup);
                }
                let mut overview = context.read(|view| Overview::read(view, pid, self.tag))?;
                client::complete_approvals(&context.setup, &mut overview.needs_you.items);
                context.show(&overview, || overview.text())?;
                overview.needs_you.total > 0
            }
        };
        Ok(failure_if(self.check && has_trouble))
    }
}

/// Returns whether it failed or needs attention.
fn show_message(context: &Context, prefix: &MessageId) -> Result<bool> {
    let (status, thread, events) = context.read(|view| {
        let id = view.resolve_message(prefix)?;
        let status = view.status(&id)?;
        let thread =
            status.message.thread.as_ref().map(|first| view.thread(first, LISTED)).transpose()?;
        Ok((status, thread.unwrap_or_default(), view.events_of(&id)?))
    })?;
    context.show(&status, || views::message(&status, thread, &events))?;
    Ok(status.needs_attention() || WENT_WRONG.contains(&status.message.state))
}

impl Overview {
    fn read(view: &View, pid: Option<u32>, tag: Option<Tag>) -> Result<Self> {
        let scope = tag.as_ref().map_or(Scope::All, Scope::Tagged);
        let counts = view.message_counts(scope)?;
        let bindings = view.bindings()?;
        Ok(Self {
            schema_version: SCHEMA_VERSION,
            worker: WorkerState { running: pid.is_some(), pid },
            counts: counts.filled(MessageState::ALL),
            sessions: view.sessions(Window::first(LISTED))?,
            bindings: Page::new(
                bindings.iter().take(LISTED).cloned().collect(),
                bindings.len() as u64,
            ),
            queue: view.deliveries(Standing::QUEUE, scope, LISTED)?,
            held: view.deliveries(Standing::HELD, scope, LISTED)?,
            attention: view.deliveries(Standing::ATTENTION, scope, LISTED)?,
            needs_you: view.attention(tag.as_ref(), LISTED)?,
            memory: if tag.is_some() { Page::default() } else { view.memories_in_trouble(LISTED)? },
        })
    }

    fn text(&self) -> String {
        let worker = self.worker.pid.map_or("not running (it starts when needed)".into(), |pid| {
            format!("running (pid {pid})")
        });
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
        let sections = [
            ("Held", &self.held, views::obstacles as fn(&Page<Status>) -> String),
            ("Wakes going out", &self.queue, views::messages),
        ];
        for (heading, page, render) in sections.into_iter().filter(|(_, page, _)| page.total > 0) {
            text += &format!("\n{heading}\n{}", render(page));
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
