use std::io::{self, BufRead, Read};
use std::process::ExitCode;

use courier_core::{Error, Result, launch};

use super::edits::Edits;
use super::install::{InstallArgs, Selection};
use super::{Context, doctor, failure_if, output};

const LONGEST_ANSWER_BYTES: u64 = 100;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    /// Have the agents ask you before each of Courier's tools
    #[arg(long)]
    no_allow_tools: bool,
    /// Let `courier approve` answer Claude Code's permission dialogs
    #[arg(long)]
    approvals: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let mut edits = InstallArgs::usual(self.selection, !self.no_allow_tools, self.approvals)
            .plan(context)?;
        if edits.change_anything() {
            // The question goes to stderr, and so does what it is about.
            let tools = if self.no_allow_tools {
                ""
            } else {
                ", and may use the mailbox's tools without asking"
            };
            output::note(&format!(
                "{}\nEach agent gets Courier's MCP server and hooks{tools}.\nEach file is backed up first, and `courier uninstall --apply` undoes it all.",
                edits.summary()
            ));
            if !self.yes {
                ask(&edits)?;
            }
        }
        edits.apply()?;
        launch::allow_start(&context.setup.mailbox);
        let say = |text: String| {
            if context.json {
                Ok(())
            } else {
                output::print(&format!("{}\n\n", output::shown(&text)))
            }
        };
        say(edits.outcome())?;
        let report = doctor::examine(context, doctor::Occasion::AfterSetup);
        let mut record = edits.record();
        record["doctor"] = serde_json::to_value(&report)?;
        context.show(&record, || format!("\n{}", edits.steps_left()))?;
        Ok(failure_if(!report.ok))
    }
}

/// Returns once the answer is yes.
fn ask(edits: &Edits) -> Result<()> {
    loop {
        output::note("Write these? [y]es, [n]o, or show the [d]iff");
        let mut answer = String::new();
        let _ = io::stdin().lock().take(LONGEST_ANSWER_BYTES).read_line(&mut answer);
        match answer.trim_start_matches('\u{feff}').trim().to_lowercase().as_str() {
            "y" | "yes" => return Ok(()),
            "d" | "diff" => output::note(&edits.differences()),
            _ => {
                return Err(Error::refused(
                    "nothing was written. Answer `y` to go on or, from a script, add --yes.",
                ));
            }
        }
    }
}
