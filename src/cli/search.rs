use std::ffi::OsString;
use std::process::ExitCode;

use courier_core::mailbox::{Finding, Manner, Search};
use courier_core::protocol::Request;
use courier_core::search_model::{Meaning, SearchModel};
use courier_core::{Project, Result, text};

use super::{Context, input, output, ticker, views};

#[derive(clap::Args)]
pub struct Args {
    /// Any text. What holds more of its rarer words comes first; put `--` before one that starts with a dash
    #[arg(required = true)]
    query: Vec<OsString>,
    #[command(flatten)]
    reach: Reach,
}

#[derive(clap::Args)]
pub struct Reach {
    /// Every project, not only this folder's
    #[arg(long)]
    all: bool,
    /// How many to show
    #[arg(long, value_name = "N", default_value_t = 10)]
    pub limit: u16,
}

impl Reach {
    pub fn project(&self) -> Option<Project> {
        (!self.all).then(|| Project::of(input::current_folder()))
    }

    pub fn nothing_found(&self) -> String {
        self.project().map_or("Nothing found.".into(), |project| {
            format!("Nothing found in {}. --all searches every project.", project.as_str())
        })
    }
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        if context.read(|view| view.index_is_behind())?
            && let Err(cause) =
                ticker::during("Indexing", || context.client().request::<()>(&Request::Index))
        {
            output::note(&format!("The newest mail is not indexed yet: {cause}"));
        }
        let (query, project) = (joined(&self.query), self.reach.project());
        let meaning = meaning_of(context, &query);
        let search = Search {
            text: &query,
            meaning: meaning.as_ref(),
            project: project.as_ref(),
            manner: Manner::Everything,
            limit: self.reach.limit.into(),
        };
        let findings: Vec<_> = context
            .read(|view| view.search(&search))?
            .iter()
            .map(|found| found.in_brief(&query))
            .collect();
        context.show(&findings, || {
            if findings.is_empty() {
                self.reach.nothing_found()
            } else {
                findings.iter().map(describe).collect()
            }
        })
    }
}

/// `None` without a search model, and if it fails.
pub fn meaning_of(context: &Context, query: &str) -> Option<Meaning> {
    SearchModel::of(&context.setup.mailbox)?;
    let request = Request::Meaning { text: query.to_owned() };
    ticker::during("Asking the search model", || context.client().request(&request))
        .inspect_err(|cause| output::note(&format!("This search goes by words alone: {cause}")))
        .ok()?
}

pub fn joined(words: &[OsString]) -> String {
    words.iter().map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ")
}

fn describe(Finding { id, kind, state, by, created_at, task, result }: &Finding) -> String {
    let parts = [Some(task), result.as_ref()]
        .into_iter()
        .flatten()
        .map(|part| output::quoted(&text::one_line(part)));
    format!(
        "{}  {kind}, {state}, {}, {} ago\n{}\n",
        text::cut(id, 12),
        text::one_line(by),
        views::age(*created_at),
        parts.collect::<String>()
    )
}
