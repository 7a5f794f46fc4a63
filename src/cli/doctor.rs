use std::process::ExitCode;

use courier_core::{Alias, Result};
use serde::Serialize;

use super::ticker::Ticker;
use super::{Context, failure_if, input, output};
use crate::doctor::{self, Check, Verdict};

#[derive(clap::Args)]
pub struct Args {
    /// Also send this alias a real test task, and follow it step by step
    alias: Option<Alias>,
    /// How long the round trip may take
    #[arg(long, value_name = "TIME", default_value = "120", value_parser = input::seconds)]
    timeout: f64,
}

#[derive(Serialize)]
pub struct Report {
    pub ok: bool,
    checks: Vec<Check>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let report = examine(context, self.alias.as_ref().map(|alias| (alias, self.timeout)));
        if context.json {
            context.show(&report, String::new)?;
        }
        Ok(failure_if(!report.ok))
    }
}

/// Unless JSON is wanted, it prints each check as it ends. `round_trip` is an alias, and how long that may take.
pub fn examine(context: &Context, round_trip: Option<(&Alias, f64)>) -> Report {
    let mut checks = Vec::new();
    let mut report = |check: Check| {
        if !context.json {
            let remedy = check
                .remedy
                .as_ref()
                .map(|remedy| format!("\n{:28}{remedy}", ""))
                .unwrap_or_default();
            let line =
                format!("{:<5} {:<21} {}{remedy}", check.status.label(), check.name, check.detail);
            let _ = output::print(&output::shown(&line));
        }
        checks.push(check);
    };
    doctor::check_set_up(&context.setup, &mut report);
    if let Some((alias, seconds)) = round_trip {
        let _ticker = Ticker::start(&format!("Waiting for {alias}"));
        doctor::round_trip(&context.setup, alias, seconds, &mut report);
    }
    Report { ok: checks.iter().all(|check| check.status != Verdict::Fail), checks }
}
