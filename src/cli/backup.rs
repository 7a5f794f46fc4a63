use std::path::PathBuf;
use std::process::ExitCode;

use courier_core::mailbox::{self, Backup};
use courier_core::{MailboxPaths, Result, client};

use super::{Context, failure_if, output, ticker};

#[derive(clap::Args)]
pub struct Args {
    /// A new file. Attachments go to FILE.files
    file: PathBuf,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        client::reader(&context.setup)?;
        let copy = MailboxPaths::new(&self.file)?;
        let backup = ticker::during("Copying", || mailbox::back_up(&context.setup.mailbox, &copy))?;
        let Backup { path, messages, attachments, missing } = &backup;
        context.show(&backup, || {
            format!(
                "Copied {messages} message(s) and {attachments} attachment(s) to {}. --db opens it.",
                path.display()
            )
        })?;
        missing.iter().for_each(|file| {
            output::refuse(&courier_core::Error::not_found(format!(
                "the attachment {} is gone, so the copy lacks it.",
                file.display()
            )))
        });
        Ok(failure_if(!missing.is_empty()))
    }
}
