use std::process::ExitCode;

use courier_core::client::{self, Watcher};
use courier_core::model::Event;
use courier_core::{Result, text};

use super::{Context, output, views};

const BATCH: usize = 1_000;
const RECENT: u64 = 50;

#[derive(clap::Args)]
pub struct Args {
    /// Keep printing new events; with --json, one to a line
    #[arg(long)]
    follow: bool,
    /// Every event after this number; without it, the last 50
    #[arg(long, value_name = "N")]
    after: Option<u32>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let mut reader = client::reader(&context.setup)?;
        let recent = reader.read(|view| view.last_event_seq())?.saturating_sub(RECENT);
        let mut last = self.after.map_or(recent, u64::from);
        let mut next_batch = || -> Result<Vec<Event>> {
            let events = reader.read(|view| view.events_after(last, BATCH))?;
            last = events.last().map_or(last, |event| event.seq);
            Ok(events)
        };
        if !self.follow {
            let batches: Result<Vec<_>> = std::iter::from_fn(|| {
                Some(next_batch()).filter(|batch| !batch.as_ref().is_ok_and(Vec::is_empty))
            })
            .collect();
            let events = batches?.concat();
            return context.show(&events, || {
                if events.is_empty() {
                    "No events.".into()
                } else {
                    events.iter().map(line).collect()
                }
            });
        }
        let mut watcher = Watcher::new(&context.setup);
        loop {
            let events = next_batch()?;
            for event in &events {
                output::print(&if context.json {
                    serde_json::to_string(event)?
                } else {
                    line(event)
                })?;
            }
            if events.is_empty() {
                watcher.next_change();
            }
        }
    }
}

fn line(event: &Event) -> String {
    let subject: Vec<_> = event
        .message_id
        .iter()
        .map(|id| id.short())
        .chain(event.alias.iter().map(|alias| alias.as_str()))
        .collect();
    let what =
        text::one_line(&format!("{} by {} {}", subject.join(" "), event.actor, event.detail));
    format!(
        "{:>6}  {:>5} ago  {:<14}  {what}\n",
        event.seq,
        views::age(event.at),
        event.kind.as_str()
    )
}
