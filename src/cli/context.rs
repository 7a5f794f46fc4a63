use std::path::PathBuf;
use std::process::ExitCode;

use courier_core::platform::canonical;
use courier_core::workspace::{Grant, PermissionMode};
use courier_core::{Error, Result};
use courier_worker::OwnFiles;

use super::Context;
use super::input::one_of;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    project: Project,
}

/// Which project a command is about.
#[derive(Default, clap::Args)]
pub struct Project {
    /// The project's folder [default: the config file's, else the current one]
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf>,
    /// What a chat client may do there [default: the config file's for its project, else read-only]
    #[arg(long, value_name = "M", value_parser = one_of(PermissionMode::ALL))]
    mode: Option<PermissionMode>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let layers =
            courier_worker::Context::read(&self.project.grant(context)?, &own_files(context));
        context.show(&layers, || layers.text.clone())
    }
}

impl Project {
    pub fn is_named(&self) -> bool {
        self.workspace.is_some() || self.mode.is_some()
    }

    /// A new terminal opens in the home folder, which nobody means to give away by default.
    pub fn lasting_grant(&self, context: &Context) -> Result<Grant> {
        let grant = self.grant(context)?;
        let holds = |home: PathBuf| canonical(&home).starts_with(&grant.project);
        if self.workspace.is_none() && std::env::home_dir().is_some_and(holds) {
            return Err(Error::invalid(format!(
                "the project would be {}, with all of your home folder. Name one with --workspace DIR.",
                grant.project.display()
            )));
        }
        Ok(grant)
    }

    pub fn grant(&self, context: &Context) -> Result<Grant> {
        let configured = match self.workspace {
            Some(_) => None,
            None => context.setup.config()?.workspace.grant()?,
        };
        let (folder, mode) = match configured {
            Some(Grant { project, mode }) => (project, mode),
            None => {
                (self.workspace.clone().unwrap_or_else(|| ".".into()), PermissionMode::default())
            }
        };
        Grant::new(&folder, self.mode.unwrap_or(mode))
    }
}

pub fn own_files(Context { setup, .. }: &Context) -> OwnFiles {
    OwnFiles::new(&setup.mailbox, &setup.config_path(), &setup.program)
}
