use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use courier_core::config::Config;
use courier_core::protocol::Role;
use courier_core::{Error, Harness, Result, limits};
use serde_json::{Value, json};

use super::input::{self, one_of};
use super::{Context, mcp, output};

#[derive(clap::Args)]
pub struct Args {
    /// A tool's name, such as courier_list_sessions
    tool: String,
    /// The harness to call as
    #[arg(long, value_name = "H", default_value = "codex", value_parser = one_of(Harness::ALL))]
    harness: Harness,
    /// The arguments, as a JSON object
    #[arg(long, value_name = "JSON", default_value = "{}")]
    args: String,
    /// Read the arguments from this file instead; `-` is stdin
    #[arg(long, value_name = "F")]
    args_file: Option<PathBuf>,
}

impl Args {
    /// harness-courier's scripts read a failure from stdout, so it goes there too.
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        self.call(context).map(|()| ExitCode::SUCCESS).inspect_err(|error| {
            let _ = output::print(&json!({"error": error.message}).to_string());
        })
    }

    fn call(&self, context: &Context) -> Result<()> {
        Config::load(&context.setup.config_path())?;
        let client = mcp::client(self.harness, Role::Both, true);
        let mut outcome = Ok(());
        let called = courier_worker::call(
            &context.setup,
            client,
            &self.tool,
            &self.arguments()?,
            |answer| {
                outcome = answer.and_then(|(value, note)| {
                    output::print(&serde_json::to_string_pretty(&value)?)?;
                    note.lines().for_each(output::note);
                    Ok(())
                });
                outcome.clone().map_err(io::Error::other)
            },
        );
        outcome.and(called.map_err(|cause| Error::other(cause.to_string())))
    }

    fn arguments(&self) -> Result<Value> {
        let from_file = self.args_file.as_ref().map(|path| {
            input::read(path, limits::REQUEST_BYTES)
                .map_err(|cause| Error::file("read", path, cause))
        });
        serde_json::from_str(from_file.transpose()?.as_ref().unwrap_or(&self.args)).map_err(|cause| {
            Error::invalid(format!("the arguments are not valid JSON: {cause}. If your shell strips quotes, put them in a file and use --args-file."))
        })
    }
}
