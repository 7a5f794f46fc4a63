use std::process::ExitCode;

use courier_core::mailbox::Pruned;
use courier_core::protocol::Request;
use courier_core::{Result, Timestamp};
use serde_json::json;

use super::{Context, ticker};

const SECONDS_PER_DAY: f64 = 86_400.0;

#[derive(clap::Args)]
pub struct Args {
    /// Keep what finished, or was last seen, within this many days
    #[arg(long, value_name = "DAYS", default_value_t = 30)]
    older_than: u32,
    /// Only count the messages
    #[arg(long)]
    dry_run: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let before = Timestamp(Timestamp::now().0 - f64::from(self.older_than) * SECONDS_PER_DAY);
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
