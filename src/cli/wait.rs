use std::io::{self, IsTerminal};
use std::ops::ControlFlow;
use std::process::ExitCode;

use courier_core::client::Client;
use courier_core::model::{Message, MessageState, Milestone};
use courier_core::protocol::{Goal, Request};
use courier_core::{Alias, Error, ErrorCode, MessageId, Result};

use super::input::{self, one_of};
use super::{Context, failure_if, output, views};

#[derive(clap::Args)]
pub struct Args {
    /// One or more
    #[arg(required = true, value_name = "ID")]
    ids: Vec<MessageId>,
    /// Return when the first is done, not the last
    #[arg(long)]
    any: bool,
    /// The state to wait for
    #[arg(long, value_name = "S", default_value = "completed", value_parser = one_of(Milestone::ALL))]
    until: Milestone,
    /// Give up, with exit code 3; the task stays open
    #[arg(long, value_name = "SECONDS", value_parser = input::seconds)]
    timeout: Option<f64>,
    /// Read as this joined script, whose inbox then leaves these results out
    #[arg(long = "as", value_name = "ALIAS")]
    reader: Option<Alias>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        report(
            context,
            &mut context.client()?,
            &Goal { messages: self.ids, until: self.until, any: self.any },
            self.timeout,
            self.reader,
        )
    }
}

pub fn report(
    context: &Context,
    client: &mut Client,
    goal: &Goal,
    timeout: Option<f64>,
    reader: Option<Alias>,
) -> Result<ExitCode> {
    super::time_out_after(timeout);
    let statuses = client.wait(goal, timeout, |status| {
        status.obstacle().iter().for_each(|obstacle| {
            output::note(&format!("{} {obstacle}", status.message.id.short()))
        });
        ControlFlow::Continue(())
    })?;
    let (done, left): (Vec<_>, Vec<_>) = statuses
        .iter()
        .map(|status| &status.message)
        .partition(|message| message.state.has_reached(goal.until));
    match done.as_slice() {
        _ if context.json => drop(context.show_one_or_all(&statuses, String::new)?),
        [only] if statuses.len() == 1 => print_result(only)?,
        several => several
            .iter()
            .try_for_each(|message| output::print(&output::shown(&views::outcome(message))))?,
    }
    if let Some(alias) = reader {
        client.request::<()>(&Request::MarkRead { alias, statuses: statuses.clone() })?;
    }
    if !goal.is_met_by(&statuses) {
        let open: Vec<_> = left
            .iter()
            .map(|message| format!("{} is still {}", message.id, message.state))
            .collect();
        return Err(Error::new(
            ErrorCode::TimedOut,
            format!("timed out: {}. `courier wait` goes on waiting.", open.join(", ")),
        ));
    }
    Ok(failure_if(
        done.iter()
            .any(|message| !message.state.is_open() && message.state != MessageState::Completed),
    ))
}

fn print_result(message: &Message) -> Result<()> {
    if let Some(result) = &message.result {
        // A pipe gets the result exactly; a terminal must not obey it.
        output::print(&if io::stdout().is_terminal() {
            output::shown(result)
        } else {
            result.clone()
        })?;
        views::attachments(&message.result_attachments)
            .lines()
            .for_each(|line| output::note(line.trim()));
    }
    if message.state != MessageState::Completed {
        output::note(&views::headline(message));
    }
    Ok(())
}
