//! `[agents.HARNESS]`: how a host is started.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;

use super::expand::{expand_home, expand_variables};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AgentProgram {
    executable: Option<String>,
    pub args: Vec<String>,
    env: BTreeMap<String, String>,
}

impl AgentProgram {
    pub fn executable(&self) -> Option<PathBuf> {
        self.executable.as_deref().map(|path| expand(path).into())
    }

    pub fn variables(&self) -> impl Iterator<Item = (String, String)> {
        self.env.iter().map(|(name, value)| (name.clone(), expand(value)))
    }
}

fn expand(text: &str) -> String {
    expand_home(expand_variables(text, |name| std::env::var(name).ok()))
}
