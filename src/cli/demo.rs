use std::process::ExitCode;

use courier_core::wire::{Event, PlanStatus, Status};
use courier_core::{Result, client};
use courier_tui::{Access, Options, Signals};
use serde_json::json;

use super::names::Names;
use super::{Context, output, views};
use crate::demo::Demo;

const STAND_INS: &str = "The agents below are scripted stand-ins. The worker, the hooks, MCP and the mailbox are the real\n\
                         ones, in a temporary folder.";
const NEXT: &str = "Next: `courier install` sets up your real agents.";

#[derive(clap::Args)]
pub struct Args {
    /// Print each message's path instead of opening the console (the default without a terminal)
    #[arg(long)]
    headless: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        // Caught before there is a worker or a folder to leave behind.
        let signals = Signals::catch()?;
        let mut demo = Demo::start(&context.setup.program)?;
        if self.headless || context.json || !courier_tui::has_terminal() {
            let stories = demo.run_once().and_then(|stories| Ok((stories, demo.run_plan()?)));
            return if signals.have_arrived() {
                Ok(ExitCode::FAILURE)
            } else {
                tell(context, &stories?)
            };
        }
        demo.run_lively()?;
        let options = Options { access: Access::Operator, banner: Some("demo") };
        courier_tui::run(&demo.setup, client::reader(&demo.setup)?, options, signals)?;
        output::note(&format!("Those agents were scripted stand-ins.\n{NEXT}"));
        Ok(ExitCode::SUCCESS)
    }
}

fn tell(
    context: &Context,
    (stories, plan): &(Vec<(Status, Vec<Event>)>, PlanStatus),
) -> Result<ExitCode> {
    let records: Vec<_> = stories
        .iter()
        .map(|(status, events)| json!({"status": status, "events": events}))
        .collect();
    context.show(&json!({"stand_ins": true, "messages": records, "plan": plan}), || {
        let stories: String = stories.iter().map(story).collect();
        format!(
            "{STAND_INS}\n{stories}\nThen a pool of two worked through a plan.\n{}\n{NEXT}",
            super::plan::views::status(plan)
        )
    })
}

fn story((Status { message, .. }, events): &(Status, Vec<Event>)) -> String {
    let heading = format!("{} to {}: {}", message.id.short(), message.alias, message.state);
    let result = output::quoted(message.result.as_deref().unwrap_or_default());
    let timeline = views::timeline(events, &Names::default());
    format!("\n{heading}\n{}{timeline}{result}", output::quoted(&message.body))
}
