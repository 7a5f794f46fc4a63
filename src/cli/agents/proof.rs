use std::process::{Command, ExitCode};
use std::time::Duration;

use courier_core::{Harness, Result};
use courier_launcher::agents::{HostProgram, check_model};
use courier_worker::agents::proof::{Outcome, Proof};
use serde_json::{Value, json};

use crate::cli::input::{self, one_of};
use crate::cli::ticker::Ticker;
use crate::cli::{Context, failure_if};

#[derive(clap::Args)]
pub struct Args {
    /// The host to prove
    #[arg(value_parser = one_of(&[Harness::Codex]))]
    harness: Harness,
    /// The model to prove
    #[arg(long, value_name = "M", value_parser = model)]
    model: String,
    /// The word that the second turn writes
    #[arg(long, value_parser = name)]
    name: String,
    /// Accept a model provider other than OpenAI, which may bill you
    #[arg(long)]
    allow_custom_provider: bool,
    /// The limit of each turn
    #[arg(long, value_name = "TIME", default_value_t = 300.0, value_parser = input::seconds)]
    turn_timeout: f64,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let config = context.setup.config()?;
        let codex = HostProgram::find(&config, self.harness.as_str()).ok().map(|host| {
            move || {
                let mut command = Command::new(&host.path);
                command.args(&host.settings.args).envs(host.settings.variables());
                command
            }
        });
        let proof = Proof {
            codex: codex.as_ref().map(|codex| codex as _),
            model: &self.model,
            name: &self.name,
            allows_custom_provider: self.allow_custom_provider,
            turn_timeout: Duration::from_secs_f64(self.turn_timeout),
        };
        let ticker = Ticker::start("Codex is working");
        let report = proof.run()?;
        drop(ticker);
        let fields = json!(report);
        let line = |(field, value): (&String, &Value)| format!("{field:16} {}\n", plain(value));
        context.show(&report, || fields.as_object().into_iter().flatten().map(line).collect())?;
        Ok(failure_if(report.status != Outcome::Passed))
    }
}

fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(plain).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}

fn model(text: &str) -> Result<String> {
    check_model(text).map(|()| text.to_owned())
}

fn name(text: &str) -> Result<String, &'static str> {
    if text == "world" {
        return Err("the second turn would change nothing; choose another name");
    }
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
    let is_name = (1..=32).contains(&text.len()) && text.bytes().all(allowed);
    is_name.then(|| text.to_owned()).ok_or("expected 1 to 32 ASCII letters, digits, `_` and `-`")
}
