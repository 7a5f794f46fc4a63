//! `[checks]`: how a task's check is run, and which gates an agent may name.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::time::Duration;

use serde::Deserialize;

use super::Seconds;
use crate::git::Branch;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Checks {
    /// The commands that an agent may name, letter for letter.
    pub allow: Vec<String>,
    /// The branches that an agent may name.
    pub land: Vec<Branch>,
    /// A shell command that prepares a fresh checkout for the check.
    pub setup: Option<String>,
    pub env: BTreeMap<String, String>,
    /// Whether checks and `setup` run inside the workspace's fence.
    pub confine: bool,
    pub timeout_seconds: Seconds,
    /// How many checks run at one time.
    pub at_once: NonZeroUsize,
}

impl Default for Checks {
    fn default() -> Self {
        Self {
            allow: Vec::new(),
            land: Vec::new(),
            setup: None,
            env: BTreeMap::new(),
            confine: false,
            timeout_seconds: Seconds(Duration::from_secs(30 * 60)),
            at_once: NonZeroUsize::MIN.saturating_add(1),
        }
    }
}
