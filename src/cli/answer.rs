use std::process::{self, ExitCode};

use courier_core::protocol::Request;
use courier_core::wire::Status;
use courier_core::{Result, limits};

use super::Context;
use super::input::Text;

#[derive(clap::Args)]
pub struct Args {
    /// The question's id, or a unique start of it
    id: String,
    #[command(flatten)]
    answer: Text,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let text = self.answer.read("answer", limits::RESULT_CHARS)?;
        let status: Status = context.client().request(&Request::Answer {
            item: self.id,
            text,
            pid: process::id(),
        })?;
        context.show(&status, || format!("Answered {}.", status.message.id))
    }
}
