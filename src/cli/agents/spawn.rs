use std::process::ExitCode;
use std::time::Duration;

use courier_core::agents::{AgentId, Interface, NewAgent, Placement, Quarters, Record};
use courier_core::protocol::{Request, SendRequest, Sent};
use courier_core::{Error, MessageId, RequestKey, Result, Setup, limits};
use courier_launcher::agents::ready::give_up_at_a_signal;
use courier_launcher::agents::spawn;
use serde_json::json;

use super::HostArgs;
use crate::cli::ticker::Ticker;
use crate::cli::{Context, input, output};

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
    #[arg(long, value_name = "SECONDS", default_value_t = 1800.0, requires = "driver", value_parser = input::seconds)]
    turn_timeout: f64,
    /// End it if it cannot take mail after this long, with exit code 3
    #[arg(long, value_name = "SECONDS", default_value_t = 120.0, value_parser = input::seconds)]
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
            context.setup.required_config()?;
        }
        let record = self.start(&context.setup)?;
        let message = prompt.map(|prompt| send(context, &record, prompt)).transpose()?;
        let mut data = json!(record);
        data["message_id"] = json!(message);
        let id = message.as_ref().map_or("", MessageId::as_str);
        context.show(&data, || format!("{}\n{id}", record.label()))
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

fn send(context: &Context, record: &Record, prompt: String) -> Result<MessageId> {
    let request = Request::Send(SendRequest::new(vec![record.label().parse()?], prompt));
    let Sent { messages, .. } = context.sending_client()?.request(&request).map_err(|error| {
        let alias = record.label();
        Error::new(error.code, format!("`{alias}` runs, but sending its prompt failed: {error}"))
    })?;
    let first = messages.into_iter().next().map(|status| status.message.id);
    first.ok_or_else(|| Error::other("the worker named no message. Check `courier list`."))
}
