use std::process::ExitCode;

use courier_core::model::ResultKind;
use courier_core::protocol::Request;
use courier_core::wire::Status;
use courier_core::{Alias, MessageId, Result, limits};

use super::input::Content;
use super::{Context, views};

#[derive(clap::Args)]
pub struct Args {
    /// The message's id, or a unique start of it
    id: MessageId,
    #[command(flatten)]
    content: Content,
    /// The alias that the script joined under
    #[arg(long = "as", value_name = "ALIAS")]
    alias: Alias,
    /// Report that the task failed
    #[arg(long)]
    failed: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let result = self.content.text.read("result", limits::RESULT_CHARS)?;
        let kind = if self.failed { ResultKind::Failed } else { ResultKind::Completed };
        let request = Request::Finish {
            alias: self.alias,
            message: self.id,
            result,
            kind,
            attachments: self.content.attachments()?,
        };
        let status: Status = context.client().request(&request)?;
        context.show(&status, || views::receipt(&status.message))
    }
}
