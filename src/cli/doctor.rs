use std::process::ExitCode;

use courier_core::{Alias, Result};
use serde_json::json;

use super::ticker::Ticker;
use super::{Context, failure_if, input, output};
use crate::doctor::{self, Check, Verdict};

#[derive(clap::Args)]
pub struct Args {
    /// Also send this alias a real test task, and follow it step by step
    alias: Option<Alias>,
    /// How long the round trip may take
    #[arg(long, value_name = "SECONDS", default_value = "120", value_parser = input::seconds)]
    timeout: f64,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let mut checks = Vec::new();
        let mut report = |check: Check| {
            if !context.json {
                let remedy = check
                    .remedy
                    .as_ref()
                    .map(|remedy| format!("\n{:28}{remedy}", ""))
                    .unwrap_or_default();
                let _ = output::print(&output::shown(&format!(
                    "{:<5} {:<21} {}{remedy}",
                    check.status.label(),
                    check.name,
                    check.detail
                )));
            }
            checks.push(check);
        };
        doctor::check_set_up(&context.setup, &mut report);
        if let Some(alias) = &self.alias {
            let _ticker = Ticker::start(&format!("Waiting for {alias}"));
            doctor::round_trip(&context.setup, alias, self.timeout, &mut report);
        }
        let ok = checks.iter().all(|check| check.status != Verdict::Fail);
        if context.json {
            context.show(&json!({"ok": ok, "checks": checks}), String::new)?;
        }
        Ok(failure_if(!ok))
    }
}
