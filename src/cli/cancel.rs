use std::process::ExitCode;

use courier_core::mailbox::Cancelled;
use courier_core::model::{CancelOutcome, MessageState};
use courier_core::protocol::Request;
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
        let cancelled: Cancelled = context
            .client()?
            .request(&Request::Cancel { message: self.id, reason: self.reason })?;
        let (message, outcome) = (&cancelled.status.message, cancelled.outcome);
        context.show(&cancelled, || match outcome {
            CancelOutcome::AlreadyFinished => {
                format!("{}: It had already finished, and is {}.", message.id, message.state)
            }
            _ => format!("{}: {}", message.id, outcome.explanation()),
        })?;
        Ok(failure_if(
            outcome == CancelOutcome::AlreadyFinished && message.state != MessageState::Cancelled,
        ))
    }
}
