use std::process::ExitCode;

use courier_core::model::Binding;
use courier_core::protocol::Request;
use courier_core::{Alias, Result};

use super::Context;

#[derive(clap::Args)]
pub struct Args {
    /// As `courier sessions` lists it
    alias: Alias,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let former: Binding = context.client().request(&Request::Unbind { alias: self.alias })?;
        context.show(&former, || {
            format!(
                "{} is unbound. {} can still answer the mail that it has.",
                former.alias,
                former.session()
            )
        })
    }
}
