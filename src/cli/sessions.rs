use std::path::Path;
use std::process::ExitCode;

use courier_core::mailbox::Window;
use courier_core::{Result, client, platform};
use serde_json::json;

use super::{Context, input, views};

#[derive(clap::Args)]
#[command(visible_alias = "peers")]
pub struct Args {
    /// Only sessions in this folder or below it
    #[arg(long)]
    here: bool,
    /// How many to show, the most recently seen first
    #[arg(long, value_name = "N", default_value_t = 100)]
    limit: u32,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        client::refresh_sessions(&context.setup);
        let (folder, limit) =
            (platform::canonical(Path::new(&input::current_folder())), self.limit as usize);
        let (sessions, mut bindings) = context.read(|view| {
            let sessions = if self.here {
                view.sessions_in(&folder, limit)?
            } else {
                view.sessions(Window::first(limit))?
            };
            Ok((sessions, view.bindings()?))
        })?;
        bindings.retain(|binding| {
            !self.here || sessions.items.iter().any(|session| session.key() == binding.session())
        });
        let none = "No sessions. One registers at its first prompt after `courier setup`; a script runs `courier join ALIAS`.";
        let text = || {
            if sessions.total == 0 { none.into() } else { views::sessions(&sessions, &bindings) }
        };
        let listing = json!({
            "peers": sessions.items,
            "bindings": bindings,
            "total": sessions.total,
            "truncated": sessions.truncated,
        });
        context.show(&listing, text)
    }
}
