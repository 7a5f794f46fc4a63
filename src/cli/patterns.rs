use std::ffi::OsString;
use std::process::ExitCode;

use courier_core::mailbox::{Found, Manner, Search};
use courier_core::model::{Attestation, NewPattern, Pattern, PatternOutcome, PatternStanding};
use courier_core::protocol::Request;
use courier_core::{PatternId, Project, Result, Timestamp, text};

use super::input::{self, one_of};
use super::search::{Reach, joined, meaning_of};
use super::{Context, output, views};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Record a lesson for this folder's project, and print its id
    Record {
        /// What a later run should know
        lesson: String,
        /// How the attempt went
        #[arg(long, value_parser = one_of(PatternOutcome::ALL))]
        outcome: PatternOutcome,
        /// Who says so
        #[arg(long, value_name = "NAME")]
        author: String,
        /// What was tried
        #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
        description: String,
        /// An earlier pattern, which queries then leave out (may be repeated)
        #[arg(long, value_name = "ID")]
        supersedes: Vec<PatternId>,
    },
    /// Find patterns; with no query, the newest
    Query {
        /// Any text
        query: Vec<OsString>,
        #[command(flatten)]
        reach: Reach,
    },
    /// Attest that a pattern holds
    Verify {
        /// The pattern's id, or a unique start of it
        id: PatternId,
        /// Who says so
        #[arg(long, value_name = "NAME")]
        author: String,
        /// What shows it, such as a commit or a test run
        #[arg(long, value_name = "TEXT")]
        evidence: String,
    },
    /// Withdraw a pattern, until it is verified again
    Revoke {
        /// The pattern's id, or a unique start of it
        id: PatternId,
        /// Who says so
        #[arg(long, value_name = "NAME")]
        author: String,
        /// Why it no longer holds
        #[arg(long, value_name = "TEXT")]
        reason: String,
    },
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let attest = |pattern, standing, author, grounds| {
            let attestation = Attestation { standing, author, grounds, at: Timestamp::now() };
            let pattern = context.client().request(&Request::Attest { pattern, attestation })?;
            context.show(&pattern, || describe(&pattern))
        };
        match self.verb {
            Verb::Record { lesson, outcome, author, description, supersedes } => {
                let new = NewPattern {
                    project: Project::of(input::current_folder()),
                    author,
                    outcome,
                    description,
                    lesson,
                    supersedes,
                };
                let pattern: Pattern = context.client().request(&Request::RecordPattern(new))?;
                context.show(&pattern, || pattern.id.to_string())
            }
            Verb::Query { query, reach } => find(context, &joined(&query), &reach),
            Verb::Verify { id, author, evidence } => {
                attest(id, PatternStanding::Verified, author, evidence)
            }
            Verb::Revoke { id, author, reason } => {
                attest(id, PatternStanding::Revoked, author, reason)
            }
        }
    }
}

fn find(context: &Context, query: &str, reach: &Reach) -> Result<ExitCode> {
    let (project, limit) = (reach.project(), reach.limit.into());
    let meaning = (!query.is_empty()).then(|| meaning_of(context, query)).flatten();
    let patterns = context.read(|view| {
        if query.is_empty() {
            return view.newest_patterns(project.as_ref(), limit);
        }
        let found = view.search(&Search {
            text: query,
            meaning: meaning.as_ref(),
            project: project.as_ref(),
            manner: Manner::PatternsOnly,
            limit,
        })?;
        Ok(found
            .into_iter()
            .filter_map(
                |found| if let Found::Pattern(pattern) = found { Some(*pattern) } else { None },
            )
            .collect())
    })?;
    context.show(&patterns, || {
        if patterns.is_empty() {
            reach.nothing_found()
        } else {
            patterns.iter().map(describe).collect()
        }
    })
}

fn describe(pattern: &Pattern) -> String {
    let Pattern { id, outcome, standing, description, lesson, .. } = pattern;
    let (author, age) = (text::one_line(&pattern.author), views::age(pattern.created_at));
    format!(
        "{id}  {outcome}, {standing}, {author}, {age} ago\n{}{}\n",
        output::quoted(description),
        output::quoted(lesson)
    )
}
