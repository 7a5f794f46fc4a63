use std::process::ExitCode;
use std::thread;

use courier_core::agents::{AgentId, Interface, Placement, Roster};
use courier_core::{Error, RequestKey, Result};
use courier_launcher::agents::attach::{self, Leave};
use courier_launcher::agents::keeper::Keeper;
use courier_launcher::agents::start;

use super::HostArgs;
use crate::cli::Context;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    host: HostArgs,
}

impl Args {
    /// Exits as the host does.
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let (setup, size) = (&context.setup, attach::own_size()?);
        let (id, recipe) =
            (AgentId::of(&RequestKey::generate()), self.host.recipe(setup, Interface::Terminal)?);
        let record = start::admit(setup, id.clone(), recipe, Placement::Wrapped)?;
        let keeper = Keeper::start(setup, record, size)
            .inspect_err(|_| _ = Roster::of(&setup.mailbox).forget(&id))?;
        // Attached first, so that the last words of a host that exits at once are shown.
        let attachment = attach::Attachment::open(&keeper.address(), Leave::WithHost);
        let stop = keeper.stopper();
        let keeping = thread::spawn(|| keeper.run());
        let shown = attachment.map(attach::Attachment::wait);
        stop();
        let code = keeping.join().map_err(|_| Error::other("the keeper hit a bug."))??;
        shown.map(|()| ExitCode::from(u8::try_from(code).unwrap_or(1)))
    }
}
