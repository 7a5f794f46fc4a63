use std::process::ExitCode;

use courier_core::protocol::Request;
use courier_core::{Alias, Result};

use super::{Context, input, views};

#[derive(clap::Args)]
pub struct Args {
    /// The name that senders will use
    alias: Alias,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let binding = context
            .client()
            .request(&Request::Join { alias: self.alias, cwd: input::current_folder() })?;
        context.show(&binding, || views::binding(&binding))
    }
}
