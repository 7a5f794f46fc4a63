use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::process::ExitCode;

use courier_core::memory::{MemoryState, Source, Turn};
use courier_core::{Error, Result, limits};
use serde_json::json;

use super::{parse_json, read};
use crate::cli::Context;
use crate::cli::input::one_of;

#[derive(clap::Args)]
pub struct Args {
    /// The source that every envelope must name
    #[arg(long, value_name = "S", value_parser = one_of(Source::ALL))]
    source: Source,
    /// One envelope to a line; `-` is stdin
    #[arg(long, value_name = "F", default_value = "-")]
    file: PathBuf,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let (mut ids, mut dispositions) = (HashSet::new(), BTreeMap::<_, u64>::new());
        let sample = read(&self.file, limits::HOOK_INPUT_BYTES)?;
        for (line, number) in sample.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty()) {
            let turn = self
                .check(line, &mut ids)
                .map_err(|error| Error::new(error.code, format!("line {number}: {error}")))?;
            *dispositions
                .entry(if turn.decision().0 == MemoryState::Refused { "refuse" } else { "shadow" })
                .or_default() += 1;
        }
        if ids.is_empty() {
            return Err(Error::invalid("the sample is empty. Give one envelope to a line."));
        }
        let report = json!({
            "ok": true,
            "source": self.source,
            "records": ids.len(),
            "dispositions": dispositions,
        });
        context.show(&report, || format!("All {} envelope(s) conform.", ids.len()))
    }

    fn check(&self, line: &str, ids: &mut HashSet<String>) -> Result<Turn> {
        let turn = Turn::parse(&parse_json(line)?)?;
        if turn.source != self.source {
            return Err(Error::invalid(format!(
                "its source is {}, not {}. Check one adapter at a time.",
                turn.source, self.source
            )));
        }
        if !ids.insert(turn.event_id.to_string()) {
            return Err(Error::invalid(format!(
                "{} is used twice. Give each event its own id.",
                turn.event_id
            )));
        }
        Ok(turn)
    }
}
