//! apps.toml, the one optional config file.

mod agents;
mod apps;
mod checks;
mod expand;
mod workspace;

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Deserializer};

pub use agents::{AgentProgram, Agents};
pub use apps::{App, Apps, WakeBy};
pub use checks::Checks;
pub use workspace::WorkspaceSettings;

use crate::memory::MemoryConfig;
use crate::model::ItemKind;
use crate::text::{self, ReadError};
use crate::{Error, ErrorCode, MailboxPaths, Result, limits};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub apps: Apps,
    pub agents: Agents,
    pub policy: Policy,
    pub dispatch: Dispatch,
    pub notify: Notify,
    pub checks: Checks,
    pub workspace: WorkspaceSettings,
    pub memory: MemoryConfig,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    pub default_priority: bool,
    pub force_priority: bool,
    pub require_verified_identity: bool,
    pub max_hops: u32,
    pub max_wakes_per_hour: u32,
    /// Lets a priority wake cancel the running turn, on a host that has no gentler way in.
    pub allow_interrupt: bool,
    /// Lets Courier type a wake into a tmux pane. tmux cannot check a screen and type in one step.
    pub tmux_wake: bool,
    /// Lets Courier wake Claude Code by its pipe on Windows, whose token gets past Claude Code's own hold.
    pub windows_pipe_wake: bool,
    /// Gives agents the tools that start and stop other agents.
    pub allow_spawn: bool,
    /// Tells sessions when their changes clash, and when work has landed in their repository.
    pub collision_notices: bool,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            default_priority: true,
            force_priority: false,
            require_verified_identity: false,
            max_hops: 32,
            max_wakes_per_hour: 120,
            allow_interrupt: false,
            tmux_wake: false,
            windows_pipe_wake: false,
            allow_spawn: false,
            collision_notices: true,
        }
    }
}

impl Policy {
    pub fn priority(&self, requested: Option<bool>) -> bool {
        self.force_priority || requested.unwrap_or(self.default_priority)
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Dispatch {
    /// The pauses between attempts; a job gets one attempt more than there are pauses.
    pub retry_seconds: Vec<Seconds>,
    /// How long a submitted wake may go unfetched before it is flagged.
    pub grace_seconds: Seconds,
    /// How long after a reminder an idle receiver's sender is told.
    pub stall_seconds: Seconds,
}

impl Dispatch {
    pub fn pauses(&self) -> Vec<Duration> {
        self.retry_seconds.iter().map(|seconds| seconds.0).collect()
    }
}

/// How the person is called when something new needs them.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Notify {
    /// A program and its arguments. With none, nobody is called.
    pub command: Vec<String>,
    /// With none, every kind.
    pub kinds: Option<Vec<ItemKind>>,
    /// Variables for the program, which gets few of the worker's own.
    pub env: BTreeMap<String, String>,
}

impl Notify {
    /// Holds why the command last failed. It is absent after a run that succeeded.
    pub fn failure_file(mailbox: &MailboxPaths) -> PathBuf {
        mailbox.beside(".notify-failure")
    }
}

/// The pause that follows so many failed attempts. `None` once they have run out.
pub fn back_off(pauses: &[Duration], attempts: usize) -> Option<Duration> {
    pauses.get(attempts.saturating_sub(1)).copied()
}

impl Default for Dispatch {
    fn default() -> Self {
        let seconds = |count| Seconds(Duration::from_secs(count));
        Self {
            retry_seconds: [2, 5, 15, 30, 60].map(seconds).into(),
            grace_seconds: seconds(60),
            stall_seconds: seconds(60),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Seconds(pub Duration);

impl<'de> Deserialize<'de> for Seconds {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let seconds = match toml::Value::deserialize(deserializer)? {
            toml::Value::String(duration) => crate::seconds_in(&duration),
            number => number.try_into().ok(),
        };
        let seconds =
            seconds.filter(|seconds| (0.01..=86_400.0).contains(seconds)).ok_or_else(|| {
                serde::de::Error::custom(
                    "expected seconds from 0.01 to 86400, or a duration such as \"10m\"",
                )
            })?;
        Ok(Self(Duration::from_secs_f64(seconds)))
    }
}

impl Config {
    /// The error names the line.
    pub fn parse(source: &str) -> Result<Self, String> {
        toml::from_str(source)
            .map_err(|error| text::toml_error(source, error.span(), error.message()))
    }

    /// An absent file means the defaults; an invalid one is an error, with no fallback.
    pub fn load(path: &Path) -> Result<Self> {
        let invalid = |cause: String| {
            let path = path.display();
            let remedy = "Correct it (apps.example.toml lists every setting), or remove it to use the defaults.";
            Error::new(
                ErrorCode::InvalidConfig,
                format!("invalid config file {path}: {cause}. {remedy}"),
            )
        };
        match text::read_file(path, limits::SETTINGS_FILE_BYTES) {
            Ok(source) => Self::parse(&source).map_err(invalid),
            Err(ReadError::Io(cause)) if cause.kind() == ErrorKind::NotFound => Ok(Self::default()),
            Err(cause) => Err(invalid(cause.to_string())),
        }
    }
}
