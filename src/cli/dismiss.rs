use std::process::{self, ExitCode};

use courier_core::Result;
use courier_core::protocol::Request;
use courier_core::wire::Page;

use super::Context;

#[derive(clap::Args)]
pub struct Args {
    /// The items' ids, or unique starts of them
    #[arg(value_name = "ID", required_unless_present = "failed")]
    ids: Vec<String>,
    /// Every task that has failed or expired
    #[arg(long, conflicts_with = "ids")]
    failed: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let ids: Vec<String> =
            context.client().request(&Request::Dismiss { items: self.ids, pid: process::id() })?;
        let count = ids.len() as u64;
        context.show(&Page::new(ids, count), || format!("Dismissed {count} item(s)."))
    }
}
