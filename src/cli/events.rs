use std::process::ExitCode;

use courier_core::client::{self, Watcher};
use courier_core::mailbox::Reader;
use courier_core::wire::Event;
use courier_core::{Result, Timestamp, text};

use super::names::Names;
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
        let mut events =
            Events { reader, last: self.after.map_or(recent, u64::from), names: Names::default() };
        if self.follow {
            return follow(context, events);
        }
        let first = events.next_batch()?;
        if first.is_empty() {
            return context.show(&first, || "No events.".into());
        }
        if context.json {
            print_json(first, events)?
        } else {
            print_text(first, events)?
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Reads the events a batch at a time, so that memory does not grow with their number.
struct Events {
    reader: Reader,
    last: u64,
    /// What the actors of the last batch are called.
    names: Names,
}

impl Events {
    /// Empty when there are no more for now.
    fn next_batch(&mut self) -> Result<Vec<Event>> {
        let batch = self.reader.read(|view| {
            let batch = view.events_after(self.last, BATCH)?;
            self.names = Names::of_actors(view, &batch)?;
            Ok(batch)
        })?;
        self.last = batch.last().map_or(self.last, |event| event.seq);
        Ok(batch)
    }

    /// For a mailbox that has taken the place of the last, and numbers its events otherwise.
    fn go_on_from(&mut self, time: Timestamp) -> Result<()> {
        self.last = self.reader.read(|view| {
            let start = view.last_event_seq()?.saturating_sub(BATCH as u64);
            let latest = view.events_after(start, BATCH)?;
            Ok(latest.iter().rfind(|event| event.at <= time).map_or(start, |event| event.seq))
        })?;
        Ok(())
    }
}

fn print_text(mut batch: Vec<Event>, mut rest: Events) -> Result<()> {
    while !batch.is_empty() {
        output::print(&output::shown(
            &batch.iter().map(|it| line(it, &rest.names)).collect::<String>(),
        ))?;
        batch = rest.next_batch()?;
    }
    Ok(())
}

/// Prints one array, laid out as if it had been serialised whole.
fn print_json(mut batch: Vec<Event>, mut rest: Events) -> Result<()> {
    output::print("[")?;
    while !batch.is_empty() {
        let array = serde_json::to_string_pretty(&batch)?;
        let elements = array.trim_start_matches("[\n").trim_end_matches("\n]");
        batch = rest.next_batch()?;
        let comma = if batch.is_empty() { "" } else { "," };
        output::print_json(&format!("{elements}{comma}"))?;
    }
    output::print("]")
}

fn follow(context: &Context, mut events: Events) -> Result<ExitCode> {
    let mut watcher = Watcher::new(&context.setup);
    let mut read_at = Timestamp::now();
    loop {
        // Between the two steps of a restore there is no mailbox.
        if events.reader.is_outdated() {
            let is_back = || context.setup.mailbox.database().exists();
            while !is_back() {
                watcher.next_change();
            }
            output::note("The mailbox has been replaced. These are the new one's events.");
            events.go_on_from(read_at)?;
        }
        read_at = Timestamp::now();
        let batch = events.next_batch()?;
        for event in &batch {
            if context.json {
                output::print_json(&serde_json::to_string(event)?)?
            } else {
                output::print(&line(event, &events.names))?
            }
        }
        if batch.is_empty() {
            watcher.next_change();
        }
    }
}

fn line(event: &Event, names: &Names) -> String {
    let subject: Vec<_> = event
        .message_id
        .iter()
        .map(|id| id.short())
        .chain(event.alias.iter().map(|alias| alias.as_str()))
        .collect();
    let what = text::one_line(&format!(
        "{} by {} {}",
        subject.join(" "),
        names.of(&event.actor),
        event.detail
    ));
    format!(
        "{:>6}  {:>5} ago  {:<14}  {what}\n",
        event.seq,
        views::age(event.at),
        event.kind.as_str()
    )
}
