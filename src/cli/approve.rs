use std::io::{self, IsTerminal};
use std::process::{self, ExitCode};

use courier_core::model::Verdict;
use courier_core::protocol::{Request, WorkerInfo};
use courier_core::{Error, Result, client};
use serde_json::json;

use super::{Context, output};

#[derive(clap::Args)]
pub struct Args {
    /// The item's id, as `courier attention` shows it
    id: String,
    /// Turn the request down
    #[arg(long)]
    deny: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let mut worker = context.client();
        // Only a running worker can say what is asked for.
        worker.request::<WorkerInfo>(&Request::Ping)?;
        // The whole id, which no later dialog can have.
        let mut items = [context.read(|view| view.item(&self.id))?];
        client::complete_approvals(&context.setup, &mut items);
        let is_watched = !self.deny && !context.json && io::stdin().is_terminal();
        if let Some(asks) = items[0].asks.as_ref().filter(|_| is_watched) {
            confirm(asks)?;
        }
        let [item] = items;
        let verdict = if self.deny { Verdict::Deny } else { Verdict::Approve };
        let asks: String =
            worker.request(&Request::Approve { item: item.id(), verdict, pid: process::id() })?;
        let outcome = if self.deny { "Denied" } else { "Granted once" };
        let data = json!({"id": item.id(), "alias": item.alias, "verdict": verdict, "asks": asks});
        context.show(&data, || format!("{outcome}:\n{}", output::quoted(&asks)))
    }
}

/// The id may have come from a notice, which does not say what is asked for.
fn confirm(asks: &str) -> Result<()> {
    output::note(&format!("{}Grant this once? [y/N]", output::quoted(asks)));
    let answer = io::stdin().lines().next().and_then(io::Result::ok).unwrap_or_default();
    match answer.trim().to_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => Err(Error::refused(
            "nothing was granted, and the dialog stays open. --deny turns the request down.",
        )),
    }
}
