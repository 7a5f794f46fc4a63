use std::process::ExitCode;

use courier_core::protocol::{BindRequest, Request};
use courier_core::{Alias, Harness, Result, SessionId, SessionKey};

use super::input::one_of;
use super::{Context, views};

#[derive(clap::Args)]
pub struct Args {
    /// The name that senders will use
    alias: Alias,
    /// The session's host [default: whichever has that session]
    #[arg(long, value_name = "H", value_parser = one_of(Harness::ALL))]
    harness: Option<Harness>,
    /// The session's id, a unique start of it, or its name (see `courier sessions`)
    #[arg(long, value_name = "ID")]
    session: SessionId,
    /// Move the alias if it names another session
    #[arg(long)]
    replace: bool,
    /// Refuse unless the alias is at this revision (0: unbound)
    #[arg(long, value_name = "N")]
    expect_revision: Option<u32>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let Self { alias, harness, session, replace, expect_revision } = self;
        let session = match harness {
            Some(harness) => SessionKey::new(harness, session),
            None => context.read(|view| view.resolve_session(None, &session))?,
        };
        let request = BindRequest { alias, session, title: None, replace, expect_revision };
        let binding = context.client().request(&Request::Bind(request))?;
        context.show(&binding, || views::binding(&binding))
    }
}
