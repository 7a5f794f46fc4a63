use std::process::ExitCode;

use courier_core::protocol::Request;
use courier_core::wire::Status;
use courier_core::{Alias, MessageId, Result};

use super::{Context, views};

#[derive(clap::Args)]
pub struct Args {
    /// The message's id, or a unique start of it
    id: MessageId,
    /// How it is going
    text: String,
    /// The alias that the script joined under
    #[arg(long = "as", value_name = "ALIAS")]
    alias: Alias,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let status: Status = context.client().request(&Request::Progress {
            alias: self.alias,
            message: self.id,
            text: self.text,
        })?;
        context.show(&status, || views::receipt(&status.message))
    }
}
