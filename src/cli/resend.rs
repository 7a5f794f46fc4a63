use std::process::ExitCode;

use courier_core::protocol::Request;
use courier_core::wire::Status;
use courier_core::{Alias, MessageId, Result};

use super::Context;

#[derive(clap::Args)]
pub struct Args {
    /// The message's id, or a unique start of it
    id: MessageId,
    /// The new recipient [default: the task's own alias, once you have rebound it]
    #[arg(long, value_name = "ALIAS")]
    to: Option<Alias>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let status: Status = context.sending_client()?.request(&Request::Resend {
            message: self.id,
            to: self.to,
            expect_revision: None,
        })?;
        context.show(&status, || status.message.id.to_string())
    }
}
