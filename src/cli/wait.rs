use std::io::{self, IsTerminal};
use std::process::ExitCode;

use courier_core::client::Client;
use courier_core::model::{MessageState, Milestone, Status};
use courier_core::{Error, ErrorCode, MessageId, Result};

use super::input::{self, one_of};
use super::{Context, failure_if, output, views};

#[derive(clap::Args)]
pub struct Args {
    id: MessageId,
    /// The state to wait for
    #[arg(long, value_name = "S", default_value = "completed", value_parser = one_of(Milestone::ALL))]
    until: Milestone,
    /// Give up, with exit code 3; the task stays open
    #[arg(long, value_name = "SECONDS", value_parser = input::seconds)]
    timeout: Option<f64>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        report(context, &mut context.client()?, &self.id, self.until, self.timeout)
    }
}

pub fn report(
    context: &Context,
    client: &mut Client,
    id: &MessageId,
    until: Milestone,
    timeout: Option<f64>,
) -> Result<ExitCode> {
    super::time_out_after(timeout);
    let status = client.wait(id, until, timeout, |status| {
        status.obstacle().iter().for_each(|obstacle| output::note(obstacle));
        std::ops::ControlFlow::Continue(())
    })?;
    if context.json {
        context.show(&status, String::new)?;
    }
    let Status { message, .. } = status;
    let (id, state) = (&message.id, message.state);
    if !state.has_reached(until) {
        return Err(Error::new(
            ErrorCode::TimedOut,
            format!(
                "timed out: {id} is still {state}. `courier wait {}` goes on waiting.",
                id.short()
            ),
        ));
    }
    if let Some(result) = message.result.filter(|_| !context.json) {
        // A pipe gets the result exactly; a terminal must not obey it.
        output::print(&if io::stdout().is_terminal() { output::shown(&result) } else { result })?;
        views::attachments(&message.result_attachments)
            .lines()
            .for_each(|line| output::note(line.trim()));
    }
    if state != MessageState::Completed {
        output::note(&format!("{id} {state}"));
    }
    Ok(failure_if(!state.is_open() && state != MessageState::Completed))
}
