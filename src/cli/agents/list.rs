use std::process::ExitCode;

use courier_core::agents::{Record, Roster, State};
use courier_core::mailbox::View;
use courier_core::{Result, Timestamp, short_duration};
use courier_launcher::agents::layout::current_session;
use serde::Serialize;

use crate::cli::{Context, output};

#[derive(Serialize)]
struct Agent {
    #[serde(flatten)]
    record: Record,
    activity: String,
}

#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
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
    let activity = match (&record.state, current_session(view, &record)?) {
        (State::Failed { cause, .. }, _) => cause.clone(),
        (_, None) => "no session".into(),
        (_, Some(session)) => {
            record.plan.session_id = Some(session.session_id.clone());
            session.describe_activity(Timestamp::now())
        }
    };
    Ok(Agent { record, activity })
}

fn row(Agent { record, activity }: &Agent) -> [String; 8] {
    let state = match record.state {
        State::Starting => "starting",
        State::Ready => "ready",
        State::Failed { .. } => "failed",
    };
    [
        record.label().to_owned(),
        record.plan.harness.to_string(),
        state.to_owned(),
        record.placement.to_string(),
        short_duration(Timestamp::now().seconds_since(record.started_at)),
        record.tokens.map(|total| total.to_string()).unwrap_or_default(),
        output::brief(activity),
        record.plan.cwd.display().to_string(),
    ]
}
