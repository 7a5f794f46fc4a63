use std::process::ExitCode;
use std::time::Duration;

use courier_core::agents::{AgentId, Placement};
use courier_core::{Error, RequestKey, Result, SessionKey, Timestamp, client, short_duration};
use courier_launcher::agents::layout::{Entry, Layout};
use courier_launcher::agents::ready::{await_ready, give_up_at_a_signal};
use courier_launcher::agents::start;
use serde::Serialize;

use crate::cli::{Context, failure_if, input, output, ticker};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Record each running agent's session, alias, folder and arguments
    Save {
        /// The layout's name
        #[arg(default_value = "default")]
        name: String,
        /// Show what would be saved
        #[arg(long)]
        dry_run: bool,
    },
    /// Resume those sessions under their aliases
    Restore(RestoreArgs),
    /// List the saved layouts
    List,
}

#[derive(clap::Args)]
struct RestoreArgs {
    /// The layout [default: the newest]
    name: Option<String>,
    /// Where to open them [default: each as it was]
    #[arg(long = "in", value_name = "KIND")]
    arrangement: Option<Arrangement>,
    /// Show what would be started
    #[arg(long)]
    dry_run: bool,
    /// End an agent that cannot take mail after this long
    #[arg(long, value_name = "TIME", default_value_t = 120.0, value_parser = input::seconds)]
    timeout: f64,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Arrangement {
    Windows,
    Tabs,
    Panes,
    Headless,
}

#[derive(Serialize)]
struct Restoral {
    #[serde(flatten)]
    entry: Entry,
    #[serde(flatten)]
    outcome: Outcome,
}

#[derive(Serialize)]
#[serde(tag = "outcome", content = "error", rename_all = "snake_case")]
enum Outcome {
    AlreadyOpen,
    WouldResume,
    Resumed,
    Failed(String),
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        client::refresh_sessions(&context.setup);
        match self.verb {
            Verb::Save { name, dry_run } => save(context, &name, dry_run),
            Verb::Restore(args) => args.run(context),
            Verb::List => list(context),
        }
    }
}

fn save(context: &Context, name: &str, dry_run: bool) -> Result<ExitCode> {
    let layout = context.read(|view| Layout::of_running(view, name))?;
    if !dry_run {
        layout.save(&context.setup)?;
    }
    layout.omissions().iter().for_each(|words| output::note(words));
    let word = if dry_run { "would be saved" } else { "saved" };
    context.show(&layout, || table(layout.agents.iter().map(|entry| (entry, word))))
}

fn list(context: &Context) -> Result<ExitCode> {
    let layouts = Layout::all(&context.setup)?;
    let row = |layout: &Layout| {
        let aliases: Vec<_> = layout.agents.iter().map(alias).collect();
        let age = short_duration(Timestamp::now().seconds_since(layout.saved_at));
        [layout.name.clone(), format!("{age} ago"), aliases.join(", ")]
    };
    context.show(&layouts, || match layouts.as_slice() {
        [] => "No layouts. `courier layout save` makes one.".into(),
        _ => output::table(["LAYOUT", "SAVED", "AGENTS"], layouts.iter().map(row)),
    })
}

impl RestoreArgs {
    fn run(self, context: &Context) -> Result<ExitCode> {
        let layout = match &self.name {
            Some(name) => Layout::load(&context.setup, name)?,
            None => Layout::all(&context.setup)?.into_iter().next().ok_or_else(|| {
                Error::not_found("no layout is saved. `courier layout save` makes one.")
            })?,
        };
        give_up_at_a_signal();
        let restore = |entry: Entry| {
            ticker::relabel(format!("Resuming {}", alias(&entry)));
            let entry = Entry {
                placement: self.arrangement.map_or(entry.placement, Placement::from),
                ..entry
            };
            let outcome = self.restore(context, &entry).unwrap_or_else(|error| {
                output::refuse(&error);
                Outcome::Failed(error.message)
            });
            Restoral { entry, outcome }
        };
        let all: Vec<_> =
            ticker::during("Resuming", || layout.agents.into_iter().map(restore).collect());
        context.show(&all, || table(all.iter().map(|it| (&it.entry, it.outcome.words()))))?;
        Ok(failure_if(all.iter().any(|it| matches!(it.outcome, Outcome::Failed(_)))))
    }

    fn restore(&self, context: &Context, Entry { recipe, placement }: &Entry) -> Result<Outcome> {
        let setup = &context.setup;
        let key = recipe.session_id.clone().map(|id| SessionKey::new(recipe.harness, id));
        let session = key.map(|key| context.read(|view| view.session(&key))).transpose()?.flatten();
        if session.is_some_and(|session| start::is_open(&session)) {
            return Ok(Outcome::AlreadyOpen);
        }
        if self.dry_run {
            return start::check(setup, recipe, *placement).map(|()| Outcome::WouldResume);
        }
        let record = start::launch(
            setup,
            setup.command(),
            AgentId::of(&RequestKey::generate()),
            recipe.clone(),
            *placement,
        )?;
        let patience = Duration::from_secs_f64(self.timeout);
        await_ready(setup, &record, patience, output::note).map(|_| Outcome::Resumed)
    }
}

impl From<Arrangement> for Placement {
    fn from(arrangement: Arrangement) -> Self {
        match arrangement {
            Arrangement::Windows => Self::Window,
            Arrangement::Tabs => Self::Tab,
            Arrangement::Panes => Self::Pane,
            Arrangement::Headless => Self::Headless,
        }
    }
}

impl Outcome {
    fn words(&self) -> &'static str {
        match self {
            Self::AlreadyOpen => "already open",
            Self::WouldResume => "would resume",
            Self::Resumed => "resumed",
            Self::Failed(_) => "failed",
        }
    }
}

fn alias(entry: &Entry) -> String {
    entry.recipe.alias.as_ref().map(ToString::to_string).unwrap_or_default()
}

fn table<'a>(entries: impl Iterator<Item = (&'a Entry, &'a str)>) -> String {
    let row = |(entry, outcome): (&Entry, &str)| {
        let recipe = &entry.recipe;
        [
            alias(entry),
            outcome.to_owned(),
            recipe.harness.to_string(),
            recipe.session_id.as_ref().map(ToString::to_string).unwrap_or_default(),
            entry.placement.to_string(),
            recipe.cwd.display().to_string(),
            recipe.arguments.join(" "),
        ]
    };
    let heading = ["ALIAS", "OUTCOME", "HARNESS", "SESSION", "PLACEMENT", "FOLDER", "ARGUMENTS"];
    output::table(heading, entries.map(row))
}
