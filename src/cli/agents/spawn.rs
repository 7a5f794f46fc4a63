use std::process::ExitCode;
use std::time::Duration;

use courier_core::agents::{AgentId, Interface, NewAgent, Placement, Quarters, Record, Roster};
use courier_core::mailbox::View;
use courier_core::model::{Pause, StateCause, StateName};
use courier_core::protocol::{Request, SendRequest, Sent};
use courier_core::wire::{Cancelled, Status};
use courier_core::{Error, MessageId, RequestKey, Result, Setup, Timestamp, client, limits};
use courier_launcher::agents::ready::{give_up_at_a_signal, interruption};
use courier_launcher::agents::spawn;
use serde_json::json;

use super::HostArgs;
use crate::cli::ticker::Ticker;
use crate::cli::{Context, input, output, wait};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    host: HostArgs,
    /// Give it a git worktree and a branch of its own
    #[arg(long, conflicts_with = "resume")]
    worktree: bool,
    /// Send it this task, and print the message's id too
    #[arg(long, value_name = "TEXT")]
    prompt: Option<String>,
    /// Wait for that task, and print its result; the alias and the id go to stderr
    #[arg(long, requires = "prompt")]
    wait: bool,
    /// Then end the agent, however the task has ended. The task is given up as soon as it would need a person
    #[arg(long, requires = "wait")]
    stop: bool,
    /// Let the task expire after this long
    #[arg(long, value_name = "TIME", requires = "prompt", value_parser = input::seconds)]
    deadline: Option<f64>,
    /// Open no pane; `courier attach` shows it
    #[arg(long)]
    headless: bool,
    /// Run Codex's app-server instead of its terminal interface
    #[arg(long, group = "driver")]
    no_terminal: bool,
    /// Run it with no terminal, over the Agent Client Protocol
    #[arg(long, group = "driver")]
    acp: bool,
    /// With --no-terminal or --acp: interrupt a turn after this long
    #[arg(long, value_name = "TIME", default_value_t = 1800.0, requires = "driver", value_parser = input::seconds)]
    turn_timeout: f64,
    /// End it if it cannot take mail after this long, with exit code 3
    #[arg(long, value_name = "TIME", default_value_t = 120.0, value_parser = input::seconds)]
    timeout: f64,
    /// How a 0.1.0 worker lets a repeated MCP call find the agent of the first
    #[arg(long, hide = true)]
    id: Option<AgentId>,
}

impl Args {
    pub fn run(mut self, context: &Context) -> Result<ExitCode> {
        let prompt = self.prompt.take();
        if let Some(prompt) = &prompt {
            limits::check_body(prompt)?;
            self.deadline.map(|given| Timestamp::now().deadline(given)).transpose()?;
            context.setup.required_config()?;
        }
        let (waits, stops, deadline) = (self.wait, self.stop, self.deadline);
        let record = self.start(&context.setup)?;
        let message = prompt.map(|prompt| send(context, &record, prompt, deadline)).transpose();
        let outcome = message.and_then(|message| match message {
            Some(id) if waits => await_result(context, &record, id, stops),
            message => show(context, &record, message),
        });
        if stops {
            Roster::of(&context.setup.mailbox).stop(&record)?;
            client::refresh_sessions(&context.setup);
        }
        outcome
    }

    fn start(self, setup: &Setup) -> Result<Record> {
        let turn_seconds = self.turn_timeout;
        let (placement, interface) = match self {
            Self { acp: true, .. } => (Placement::Headless, Interface::Acp { turn_seconds }),
            Self { no_terminal: true, .. } => {
                (Placement::Headless, Interface::AppServer { turn_seconds })
            }
            Self { headless: true, .. } => (Placement::Headless, Interface::Terminal),
            _ => (Placement::Pane, Interface::Terminal),
        };
        give_up_at_a_signal();
        let _ticker = Ticker::start(&format!("Starting {}", self.host.harness));
        let agent = NewAgent {
            id: self.id.unwrap_or_else(|| AgentId::of(&RequestKey::generate())),
            recipe: self.host.recipe(setup, interface)?,
            placement,
            quarters: Quarters::worktree_if(self.worktree),
            patience: Duration::from_secs_f64(self.timeout),
        };
        // The keeper gets all of this environment: the host needs its user's keys and settings.
        spawn(setup, agent, setup.command(), output::note)
    }
}

fn send(
    context: &Context,
    record: &Record,
    prompt: String,
    deadline: Option<f64>,
) -> Result<MessageId> {
    let request = Request::Send(SendRequest {
        deadline,
        ..SendRequest::new(vec![record.label().parse()?], prompt)
    });
    let Sent { messages, .. } = context.sending_client()?.request(&request).map_err(|error| {
        let alias = record.label();
        Error::new(
            error.code,
            format!("`{alias}` has started, but sending its prompt failed: {error}"),
        )
    })?;
    let first = messages.into_iter().next().map(|status| status.message.id);
    first.ok_or_else(|| Error::other("the worker named no message. Check `courier list`."))
}

fn show(context: &Context, record: &Record, message: Option<MessageId>) -> Result<ExitCode> {
    let mut data = json!(record);
    data["message_id"] = json!(message);
    let id = message.as_ref().map_or("", MessageId::as_str);
    context.show(&data, || format!("{}\n{id}", record.label()))
}

/// With `is_unattended`, a task that is left unfinished is cancelled, since its agent is about to end.
fn await_result(
    context: &Context,
    record: &Record,
    id: MessageId,
    is_unattended: bool,
) -> Result<ExitCode> {
    output::note(&format!("{}\n{id}", record.label()));
    let mut reader = client::reader(&context.setup)?;
    let (mut obstacle, mut reason) = (None, None);
    let ticker = Ticker::start(&format!("Waiting for {}", record.label()));
    wait::until(context, None, || {
        let (status, dead_end) = reader.read(|view| look(view, &id))?;
        if std::mem::replace(&mut obstacle, status.obstacle()) != obstacle {
            obstacle.iter().for_each(|obstacle| output::note(obstacle));
        }
        reason = match interruption() {
            Some(_) => Some("the command was interrupted".to_owned()),
            None => dead_end.filter(|_| is_unattended),
        };
        Ok(reason.is_some() || !status.message.state.is_open())
    })?;
    drop(ticker);
    match reason {
        Some(why) if !is_unattended => {
            return Err(Error::refused(format!("{why}. The agent goes on with {id}.")));
        }
        Some(why) => {
            drop(context.client().request::<Cancelled>(&Request::Cancel {
                message: id.clone(),
                reason: Some(why),
            })?)
        }
        None => {}
    }
    wait::report(context, &mut context.client(), vec![id], wait::Options::for_result())
}

/// The task and, if only a person could move it on, why. A usage limit and a service that is being tried again pass by themselves.
fn look(view: &View, id: &MessageId) -> Result<(Status, Option<String>)> {
    let status = view.status(id)?;
    let dead_end = match view.session(&status.message.recipient().key())?.map(|it| it.state) {
        _ if !status.message.state.is_open() => None,
        Some(state) if state.name() == StateName::Gone => Some("its agent has ended".to_owned()),
        Some(state) if state.cause == StateCause::Retrying => None,
        Some(state) if matches!(state.pause, Some(Pause::Until(_) | Pause::Over)) => None,
        // The first sentence is the cause. The rest is advice for a task that stays open.
        _ if status.needs_attention() => {
            status.obstacle().and_then(|it| Some(it.split(". ").next()?.to_owned()))
        }
        _ => None,
    };
    Ok((status, dead_end))
}
