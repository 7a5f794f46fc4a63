use std::fmt::Display;
use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use courier_core::protocol::Role;
use courier_core::{Error, Harness, Result, limits};
use serde_json::{Value, json};

use super::input::{self, one_of};
use super::{Context, mcp, output};

/// How the names end of the tools that send or wake.
const SENDING_TOOLS: [&str; 4] =
    ["send_message", "dispatch_message", "bridge_send", "bridge_dispatch"];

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
        if SENDING_TOOLS.iter().any(|ending| self.tool.ends_with(ending)) {
            context.setup.required_config()?;
        }
        let client = mcp::client(&context.setup, self.harness, Role::Both, true);
        let mut outcome = Ok(());
        let called = courier_worker::call(
            &context.setup,
            client,
            &self.tool,
            &self.arguments()?,
            |answer| {
                outcome = answer.and_then(|(value, note)| {
                    output::print_json(&serde_json::to_string_pretty(&value)?)?;
                    note.lines().for_each(output::note);
                    Ok(())
                });
                outcome.clone().map_err(io::Error::other)
            },
        );
        outcome.and(called.map_err(|cause| Error::other(cause.to_string())))
    }

    fn arguments(&self) -> Result<Value> {
        let Some(path) = &self.args_file else {
            let remedy = "If your shell strips quotes, put them in a file and use --args-file.";
            return parse(&self.args, "--args", remedy);
        };
        let text = input::read(path, limits::REQUEST_BYTES)
            .map_err(|cause| Error::invalid(format!("cannot read {}: {cause}.", path.display())))?;
        parse(
            &text,
            path.display(),
            "It must hold one object, with no comments or trailing commas.",
        )
    }
}

fn parse(text: &str, source: impl Display, remedy: &str) -> Result<Value> {
    serde_json::from_str(text).map_err(|cause| {
        let paths =
            if text.contains('\\') { r" Write a Windows path as C:\\x or C:/x." } else { "" };
        Error::invalid(format!(
            "the arguments in {source} are not valid JSON: {cause}. {remedy}{paths}"
        ))
    })
}
