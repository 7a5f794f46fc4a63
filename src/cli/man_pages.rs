use std::path::PathBuf;
use std::process::ExitCode;

use courier_core::{Error, Result};

use super::{Context, help};

#[derive(clap::Args)]
pub struct Args {
    folder: PathBuf,
}

impl Args {
    pub fn run(self, _: &Context) -> Result<ExitCode> {
        std::fs::create_dir_all(&self.folder)
            .and_then(|()| clap_mangen::generate_to(help::public_command_line(), &self.folder))
            .map_err(|cause| Error::file("write", &self.folder, cause))?;
        Ok(ExitCode::SUCCESS)
    }
}
