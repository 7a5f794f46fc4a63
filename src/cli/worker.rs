use std::process::ExitCode;

use courier_core::hub::HubFolder;
use courier_core::{Result, client};
use courier_launcher::agents::{spawn, staff};
use courier_launcher::hub_server::end_server;
use courier_worker::Mode;
use serde_json::json;

use super::{Context, output, ticker};

#[derive(clap::Args)]
pub struct Args {
    /// Stop the worker, its supervisor and any hub. Hooks and relays start no other until a typed command does
    #[arg(long)]
    stop: bool,
    /// How clients start it
    #[arg(long, hide = true, conflicts_with = "stop")]
    background: bool,
    /// How the supervisor starts it
    #[arg(long, hide = true, conflicts_with_all = ["stop", "background"])]
    supervised: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let setup = &context.setup;
        if self.stop {
            // A supervisor that was killed has left its server running.
            let stop = || {
                client::stop_worker(setup).inspect(|_| end_server(&HubFolder::of(&setup.mailbox)))
            };
            let pid = ticker::during("Letting the worker finish its wakes", stop)?
                .map(|worker| worker.pid);
            let text = || {
                pid.map_or("No worker was running.".into(), |pid| {
                    format!("Stopped the worker (pid {pid}).")
                })
            };
            return context.show(&json!({"stopped": pid.is_some(), "pid": pid}), text);
        }
        let mode = match (self.background, self.supervised) {
            (true, _) => Mode::Background,
            (_, true) => Mode::Supervised,
            _ => Mode::Foreground,
        };
        let pid = std::process::id();
        let mailbox = setup.mailbox.database().display();
        courier_worker::run(setup, mode, courier_worker::Launcher { spawn, staff }, || {
            output::note(&format!("The worker (pid {pid}) serves {mailbox}. Ctrl+C stops it."))
        })?;
        Ok(ExitCode::SUCCESS)
    }
}
