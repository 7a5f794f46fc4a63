mod conformance;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use courier_core::memory::{
    Enqueued, EventId, Evidence, Intent, Memory, MemoryRequest, MemoryState, Seat, Source,
    TEXT_BYTES, Turn,
};
use courier_core::protocol::Request;
use courier_core::{Error, RequestKey, Result, limits};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::input::{self, one_of};
use super::{Context, ticker, views};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Keep a text, and stage it for delivery
    Remember(Remember),
    /// Check a turn's envelope, and keep it on this machine
    Enqueue {
        /// The envelope, as JSON; `-` is stdin
        #[arg(long, value_name = "F", default_value = "-")]
        file: PathBuf,
    },
    /// Freeze a shadow record's request for delivery
    Stage(Event),
    /// Deliver what is staged now, whatever the mode
    Drain {
        /// How many records at most
        #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u8).range(1..=20))]
        max: u8,
    },
    /// Show the seat, and its records by state
    Status,
    /// Show the staged records by state, and what has gone wrong
    DeliveryStatus,
    /// List the seat's records, newest first
    Inspect {
        /// How many to show
        #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u8).range(1..=200))]
        limit: u8,
    },
    /// Post a parked record once more, under the same key
    Resend(Event),
    /// Give up a record whose POST may have gone out
    Resolve(Resolve),
    /// Check a sample of an adapter's envelopes, storing nothing
    Conformance(conformance::Args),
}

#[derive(clap::Args)]
struct Event {
    /// The record, as `courier memory inspect` lists it
    #[arg(long, value_name = "ID")]
    event_id: EventId,
}

#[derive(clap::Args)]
struct Remember {
    /// Read from stdin if absent
    text: Option<String>,
    /// The same id and text give the same record [default: a new id]
    #[arg(long, value_name = "ID")]
    event_id: Option<EventId>,
    /// The tool that it comes from
    #[arg(long, value_name = "S", default_value = "courier", value_parser = one_of(Source::ALL))]
    source: Source,
    /// 1 to 10 [default: 7]
    #[arg(long, value_name = "N")]
    importance: Option<u8>,
    /// A tag (may be repeated)
    #[arg(long, value_name = "T")]
    topic: Vec<String>,
}

#[derive(clap::Args)]
struct Resolve {
    #[command(flatten)]
    event: Event,
    /// The evidence, as JSON
    #[arg(long, value_name = "F", required_unless_present = "abandon")]
    evidence_file: Option<PathBuf>,
    /// Instead, abandon a parked record for this reason, on what the worker observed
    #[arg(long, value_name = "REASON", conflicts_with = "evidence_file")]
    abandon: Option<String>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let desk = || {
            Ok::<_, Error>(Desk { context, seat: context.setup.config()?.memory.required_seat()? })
        };
        match self.verb {
            Verb::Remember(remember) => desk()?.remember(remember),
            Verb::Enqueue { file } => desk()?.enqueue(&file),
            Verb::Stage(Event { event_id }) => desk()?.change(MemoryRequest::Stage { event_id }),
            Verb::Drain { max } => desk()?.drain(max),
            Verb::Status => desk()?.status(MemoryState::ALL),
            Verb::DeliveryStatus => desk()?.status(&[
                MemoryState::Pending,
                MemoryState::Accepted,
                MemoryState::Verified,
                MemoryState::Dead,
            ]),
            Verb::Inspect { limit } => desk()?.inspect(limit),
            Verb::Resend(Event { event_id }) => desk()?.change(MemoryRequest::Resend { event_id }),
            Verb::Resolve(resolve) => desk()?.resolve(resolve),
            Verb::Conformance(args) => args.run(context),
        }
    }
}

/// The commands of one seat.
struct Desk<'a> {
    context: &'a Context,
    seat: Seat,
}

impl Desk<'_> {
    fn ask<T: DeserializeOwned>(&self, request: MemoryRequest) -> Result<T> {
        self.context.client().request(&Request::Memory { seat: self.seat.clone(), request })
    }

    fn change(&self, request: MemoryRequest) -> Result<ExitCode> {
        let record: Memory = self.ask(request)?;
        self.context.show(&record, || views::memories(std::slice::from_ref(&record)))
    }

    fn remember(
        &self,
        Remember { text, event_id, source, importance, topic }: Remember,
    ) -> Result<ExitCode> {
        // UTF-16 takes twice the bytes.
        let text = text
            .filter(|text| text != "-")
            .map_or_else(|| read(Path::new("-"), 2 * TEXT_BYTES + 2), Ok)?;
        let event_id = event_id
            .map_or_else(|| format!("remember-{}", RequestKey::generate().as_str()).parse(), Ok)?;
        let turn = Turn::remembered(&self.seat.owner, source, event_id, text.clone()).into();
        self.change(MemoryRequest::Remember {
            turn,
            intent: Intent::to_remember(text, source, topic, importance),
        })
    }

    fn enqueue(&self, file: &Path) -> Result<ExitCode> {
        let turn = Turn::parse(&parse_json(&read(file, limits::REQUEST_BYTES)?)?)?.into();
        let stored: Enqueued = self.ask(MemoryRequest::Enqueue { turn })?;
        let known = if stored.inserted { "" } else { ", and was already known" };
        self.context.show(&stored, || {
            format!("{} is {} ({}){known}.", stored.event_id, stored.state, stored.reason)
        })
    }

    fn drain(&self, most: u8) -> Result<ExitCode> {
        let tried: Vec<Memory> =
            ticker::during("Delivering", || self.ask(MemoryRequest::Drain { most: most.into() }))?;
        self.context.show(&tried, || {
            if tried.is_empty() { "Nothing is waiting.".into() } else { views::memories(&tried) }
        })
    }

    fn status(&self, states: &[MemoryState]) -> Result<ExitCode> {
        let Seat { owner, mode, service, .. } = &self.seat;
        let (mut counts, trouble) = self
            .context
            .read(|view| Ok((view.memory_counts(owner)?, view.memories_in_trouble(200)?)))?;
        counts.retain(|state, _| states.contains(state));
        let trouble: Vec<_> =
            trouble.items.into_iter().filter(|record| record.owner == *owner).collect();
        let (url, problem) = (
            service.as_ref().ok().map(|service| &service.base),
            service.as_ref().err().map(|error| &error.message),
        );
        let report = json!({
            "presence": owner.presence(),
            "zone": owner.zone,
            "mode": mode,
            "url": url,
            "service_error": problem,
            "counts": counts,
            "trouble": trouble,
        });
        self.context.show(&report, || {
            let counts: Vec<_> =
                counts.iter().map(|(state, count)| format!("{count} {state}")).collect();
            let trouble =
                if trouble.is_empty() { String::new() } else { views::memories(&trouble) };
            format!(
                "Seat     {owner}, in {mode} mode\nMusubi   {}\nRecords  {}\n\n{trouble}",
                url.or(problem).map_or("", String::as_str),
                counts.join(", ")
            )
        })
    }

    fn inspect(&self, limit: u8) -> Result<ExitCode> {
        let records =
            self.context.read(|view| view.newest_memories(&self.seat.owner, limit.into()))?;
        self.context.show(&records, || {
            if records.is_empty() { "No records.".into() } else { views::memories(&records) }
        })
    }

    fn resolve(
        &self,
        Resolve { event: Event { event_id }, evidence_file, abandon }: Resolve,
    ) -> Result<ExitCode> {
        let evidence = match evidence_file {
            Some(file) => parse_json(&read(&file, limits::REQUEST_BYTES)?)?,
            None => json!(Evidence::to_abandon(
                &self.context.read(|view| view.memory(&self.seat.owner, &event_id))?,
                abandon.unwrap_or_default()
            )?),
        };
        self.change(MemoryRequest::Resolve { event_id, evidence })
    }
}

fn read(path: &Path, most_bytes: usize) -> Result<String> {
    let name = if path == Path::new("-") { "stdin".into() } else { path.display().to_string() };
    input::read(path, most_bytes).map_err(|cause| {
        Error::invalid(format!("cannot read {name}: {cause}. Nothing was stored."))
    })
}

fn parse_json(text: &str) -> Result<Value> {
    serde_json::from_str(text).map_err(|cause| {
        Error::invalid(format!("it is not JSON: {cause}. docs/memory.md gives its form."))
    })
}
