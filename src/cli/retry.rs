use std::process::ExitCode;

use courier_core::protocol::{Request, Shell};
use courier_core::wire::Status;
use courier_core::{MessageId, Result};

use super::Context;

#[derive(clap::Args)]
pub struct Args {
    /// The message's id, or a unique start of it
    id: MessageId,
    /// Wake even if the last wake may have gone out, or the alias has moved
    #[arg(long)]
    force: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let status: Status = context.sending_client()?.request(&Request::Retry {
            message: self.id,
            force: self.force,
            shell: Some(Shell::own()),
        })?;
        let state =
            status.obstacle().unwrap_or_else(|| match status.message.gating.is_at_a_gate() {
                true => "its gate is tried again".into(),
                false => format!("a new wake for {} is queued", status.message.recipient()),
            });
        context.show(&status, || format!("{}: {state}", status.message.id))
    }
}
