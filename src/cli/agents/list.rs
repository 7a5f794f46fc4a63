use std::process::ExitCode;

use courier_core::agents::{Record, Roster, State};
use courier_core::mailbox::View;
use courier_core::model::{AgentState, StateCause, StateEvidence, Usage};
use courier_core::wire::ShownState;
use courier_core::{Result, Timestamp, client, short_duration};
use courier_launcher::agents::layout::latest_session;
use serde::Serialize;

use crate::cli::{Context, output, views};

#[derive(Serialize)]
struct Agent {
    #[serde(flatten)]
    record: Record,
    activity: String,
    #[serde(flatten)]
    state: ShownState,
    /// The model that its host's records name. `model` is the one that it was started with.
    session_model: Option<String>,
    usage: Option<Usage>,
}

#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        client::refresh_sessions(&context.setup);
        let records = Roster::of(&context.setup.mailbox).all()?;
        let agents: Vec<_> = context
            .read(|view| records.into_iter().map(|record| describe(view, record)).collect())?;
        let heading =
            ["ALIAS", "HARNESS", "STATE", "PLACEMENT", "AGE", "TOKENS", "ACTIVITY", "FOLDER"];
        context.show(&agents, || match agents.as_slice() {
            [] => "No agents. `courier spawn HARNESS` starts one.".into(),
            _ => output::table(heading, agents.iter().map(row)),
        })
    }
}

fn describe(view: &View, mut record: Record) -> Result<Agent> {
    let session = latest_session(view, &record)?;
    let activity = match (&record.state, &session) {
        (State::Failed { cause, .. }, _) => cause.clone(),
        (_, Some(session)) if session.online => {
            record.recipe.session_id = Some(session.session_id.clone());
            // A two-word name stays with its session, which the terminal may have left.
            let former = record.recipe.alias.as_ref().and_then(|alias| view.binding(alias).ok());
            if former.is_some_and(|name| name.revision == 0) {
                record.recipe.alias = session.name.clone();
            }
            session.describe_state(Timestamp::now())
        }
        _ => "no session".into(),
    };
    let cause = if record.is_live() { StateCause::NoEvidence } else { StateCause::HostEnded };
    let sessionless = AgentState::new(cause, StateEvidence::Process, record.started_at);
    let state = session.as_ref().map_or(&sessionless, |session| &session.state).into();
    let (session_model, usage) =
        session.map(|session| (session.model, session.usage)).unwrap_or_default();
    Ok(Agent { record, activity, state, session_model, usage })
}

fn row(Agent { record, activity, usage, .. }: &Agent) -> [String; 8] {
    let state = match record.state {
        State::Starting => "starting",
        State::Ready if record.lacks_tools => "no tools",
        State::Ready => "ready",
        State::Failed { .. } => "failed",
    };
    [
        record.label().to_owned(),
        record.recipe.harness.to_string(),
        state.to_owned(),
        record.placement.to_string(),
        short_duration(Timestamp::now().seconds_since(record.started_at)),
        views::tokens(
            usage.or(record.tokens.map(|input_tokens| Usage { input_tokens, ..Usage::default() })),
        ),
        output::brief(activity),
        record.recipe.cwd.display().to_string(),
    ]
}
