use std::process::ExitCode;

use courier_core::model::MessageState;
use courier_core::protocol::Request;
use courier_core::wire::{CancelOutcome, Cancelled};
use courier_core::{MessageId, Result};

use super::{Context, failure_if};

#[derive(clap::Args)]
pub struct Args {
    /// The message's id, or a unique start of it
    id: MessageId,
    /// Passed on to a receiver that has seen the task
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let cancelled: Cancelled =
            context.client().request(&Request::Cancel { message: self.id, reason: self.reason })?;
        let message = &cancelled.status.message;
        let had_finished = cancelled.outcome == CancelOutcome::AlreadyFinished;
        context.show(&cancelled, || match had_finished && cancelled.notices_cleared == 0 {
            true => format!("{}: It had already finished, and is {}.", message.id, message.state),
            false => format!("{}: {}", message.id, cancelled.explanation()),
        })?;
        Ok(failure_if(had_finished && message.state != MessageState::Cancelled))
    }
}
