use std::process::ExitCode;

use courier_core::{Alias, Result};
use courier_hooks::HOOK_TRUST;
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
        let occasion = match &self.alias {
            Some(alias) => Occasion::RoundTrip { alias, seconds: self.timeout },
            None => Occasion::Usual,
        };
        let report = examine(context, occasion);
        if context.json {
            context.show(&report, String::new)?;
        }
        Ok(failure_if(!report.ok))
    }
}

pub enum Occasion<'a> {
    Usual,
    /// The user has had no chance yet to trust the hooks, so that is only a warning.
    AfterSetup,
    /// Also sends a test task.
    RoundTrip {
        alias: &'a Alias,
        seconds: f64,
    },
}

/// Unless JSON is wanted, it prints each check as it ends.
pub fn examine(context: &Context, occasion: Occasion) -> Report {
    let mut checks = Vec::new();
    let mut report = |mut check: Check| {
        let is_excused =
            matches!(occasion, Occasion::AfterSetup) && check.name.ends_with(HOOK_TRUST);
        if is_excused && check.status == Verdict::Fail {
            check.status = Verdict::Warn;
        }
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
    if let Occasion::RoundTrip { alias, seconds } = occasion {
        let _ticker = Ticker::start(&format!("Waiting for {alias}"));
        doctor::round_trip(&context.setup, alias, seconds, &mut report);
    }
    Report { ok: checks.iter().all(|check| check.status != Verdict::Fail), checks }
}
