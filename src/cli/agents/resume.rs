use std::process::ExitCode;
use std::time::Duration;

use courier_core::agents::{Record, Roster};
use courier_core::wire::Page;
use courier_core::{Alias, Error, Result};
use courier_launcher::agents::ready::give_up_at_a_signal;
use courier_launcher::agents::resume;

use crate::cli::{Context, failure_if, input, output, ticker};

#[derive(clap::Args)]
pub struct Args {
    /// The agents, as `courier agents` lists them
    #[arg(value_name = "ALIAS", required_unless_present = "all")]
    aliases: Vec<Alias>,
    /// Every agent that has ended without being stopped
    #[arg(long, conflicts_with = "aliases")]
    all: bool,
    /// End an agent that cannot take mail after this long
    #[arg(long, value_name = "SECONDS", default_value_t = 120.0, value_parser = input::seconds)]
    timeout: f64,
}

impl Args {
    /// Prints the alias of each agent that runs again. One that fails does not keep the others from starting.
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let mut ended: Vec<_> =
            self.aliases.iter().map(|alias| find(context, alias)).collect::<Result<_>>()?;
        if self.all {
            ended = Roster::of(&context.setup.mailbox).all()?;
            ended.retain(|record| !record.is_live() && record.host.is_some());
        }
        give_up_at_a_signal();
        let patience = Duration::from_secs_f64(self.timeout);
        let start = |record: &Record| {
            ticker::relabel(format!("Resuming {}", record.label()));
            let resumed = resume(&context.setup, record, patience, output::note);
            resumed.inspect_err(|error| output::note(&format!("error: {error}"))).ok()
        };
        let resumed: Vec<_> =
            ticker::during("Resuming", || ended.iter().filter_map(start).collect());
        let count = resumed.len();
        let page = Page::new(resumed, count as u64);
        context.show(&page, || match ended.as_slice() {
            [] => "No agent that Courier started has ended.".into(),
            _ => page.items.iter().map(|record| format!("{}\n", record.label())).collect(),
        })?;
        Ok(failure_if(count < ended.len()))
    }
}

/// For a session that no keeper has a record of, the error has the command that opens it.
fn find(context: &Context, alias: &Alias) -> Result<Record> {
    context.read(|view| {
        view.agents().find(view, alias).map_err(|error| {
            let session = view.binding(alias).and_then(|binding| view.session(&binding.session()));
            match session.ok().flatten().filter(|session| session.party().is_agent()) {
                Some(session) => Error::not_found(format!(
                    "Courier did not start `{alias}`, or it was stopped, so its arguments are not known. Once it is \
                     closed, run `courier spawn {} --resume {} --name {alias}` in {}.",
                    session.harness, session.session_id, session.cwd
                )),
                None => error,
            }
        })
    })
}
