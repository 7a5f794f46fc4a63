use std::process::ExitCode;

use courier_core::Result;
use serde_json::json;

use super::{Context, output, views};
use crate::demo::Demo;

#[derive(clap::Args)]
pub struct Args {
    /// Print each message's path
    #[arg(long)]
    headless: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let demo = Demo::start(&context.setup.program)?;
        let stories = demo.run_once()?;
        let records: Vec<_> = stories
            .iter()
            .map(|(status, events)| json!({"status": status, "events": events}))
            .collect();
        context.show(&json!({"stand_ins": true, "messages": records}), || {
            let heading = "The agents below are scripted stand-ins. The worker, the hooks, MCP and the mailbox are the real\nones, in a temporary folder.\n";
            let story = |(status, events): &(courier_core::model::Status, Vec<_>)| {
                let message = &status.message;
                let (task, result) = (output::quoted(&message.body), output::quoted(message.result.as_deref().unwrap_or_default()));
                format!("\n{} to {}: {}\n{task}{}{result}", message.id.short(), message.alias, message.state, views::timeline(events))
            };
            format!("{heading}{}\nNext: `courier install` sets up your real agents.", stories.iter().map(story).collect::<String>())
        })
    }
}
