use std::process::ExitCode;

use courier_core::mailbox::Pruned;
use courier_core::protocol::Request;
use courier_core::wire::Page;
use courier_core::{Result, Timestamp, client};
use courier_launcher::agents::clearing;
use serde_json::json;

use super::{Context, input, ticker, views};

const SECONDS_PER_DAY: f64 = 86_400.0;

#[derive(clap::Args)]
pub struct Args {
    /// Keep what finished, or was last seen, within this many days, or a duration such as 12h
    #[arg(long, value_name = "DAYS", default_value = "30", value_parser = age_in_seconds)]
    older_than: f64,
    /// Remove no mail, but the agents' worktrees and branches whose work has all landed
    #[arg(long, conflicts_with = "older_than")]
    worktrees: bool,
    /// Only count the messages, or list the worktrees
    #[arg(long)]
    dry_run: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        if self.worktrees {
            return prune_worktrees(context, self.dry_run);
        }
        let before = Timestamp(Timestamp::now().0 - self.older_than);
        if self.dry_run {
            let count = context.read(|view| view.prunable_messages(before))?;
            return context.show(&json!({"dry_run": true, "messages": count}), || {
                format!("Would remove {count} finished message(s), besides old sessions and memory records.")
            });
        }
        let pruned: Pruned =
            ticker::during("Pruning", || context.client().request(&Request::Prune { before }))?;
        let Pruned { messages, sessions, attachments, memories } = pruned;
        context.show(&pruned, || {
            format!("Removed {messages} finished message(s), {attachments} attachment(s), {memories} memory record(s) and {sessions} closed session(s).")
        })
    }
}

/// A bare number counts days.
fn age_in_seconds(text: &str) -> Result<f64, &'static str> {
    let age = match text.parse::<f64>() {
        Ok(_) => text.parse::<u32>().ok().map(|days| f64::from(days) * SECONDS_PER_DAY),
        Err(_) => input::seconds(text).ok(),
    };
    age.ok_or("expected a whole number of days, or a duration such as 12h")
}

/// In this folder's repository, and in that of every session.
fn prune_worktrees(context: &Context, is_dry_run: bool) -> Result<ExitCode> {
    client::refresh_sessions(&context.setup);
    let (folders, in_use) = context.read(|view| Ok((view.folders()?, clearing::in_use(view)?)))?;
    let worktrees = clearing::worktrees_near(
        folders.into_iter().chain([input::current_folder()]).map(Into::into),
    );
    let cleared: Vec<_> =
        worktrees.into_iter().map(|path| clearing::clear(path, &in_use, is_dry_run)).collect();
    let text = views::worktrees(&cleared, if is_dry_run { "Would remove" } else { "Removed" });
    let total = cleared.len() as u64;
    context.show(&json!({"dry_run": is_dry_run, "worktrees": Page::new(cleared, total)}), || text)
}
