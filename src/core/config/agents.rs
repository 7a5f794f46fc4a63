//! `[agents.NAME]`: how a host, or any other agent that speaks ACP, is started.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;

use super::expand::{expand_home, expand_variables};
use crate::hosts::{ACP_AGENTS, Acp};
use crate::{Alias, Harness};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "BTreeMap<Alias, AgentProgram>")]
pub struct Agents(BTreeMap<Alias, AgentProgram>);

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AgentProgram {
    executable: Option<String>,
    pub args: Vec<String>,
    env: BTreeMap<String, String>,
    /// The arguments that make the program speak ACP.
    pub acp_args: Option<Vec<String>>,
    /// The session mode to set under ACP.
    pub acp_mode: Option<String>,
    /// The host that runs inside, if the program is an adapter around one that Courier knows.
    pub acp_wraps: Option<Harness>,
}

impl TryFrom<BTreeMap<Alias, AgentProgram>> for Agents {
    type Error = String;

    /// An unknown name with no `acp_args` is more likely a slip than a new agent.
    fn try_from(tables: BTreeMap<Alias, AgentProgram>) -> Result<Self, String> {
        let agents = Self(tables);
        let is_unknown = |name: &&Alias| {
            name.as_str().parse::<Harness>().is_err() && agents.of(name.as_str()).acp_args.is_none()
        };
        match agents.0.keys().find(is_unknown) {
            None => Ok(agents),
            Some(name) => Err(format!(
                "`{name}` is no host that Courier knows ({}). If it is another agent that speaks ACP, give it `acp_args`",
                Self::default().names().join(", ")
            )),
        }
    }
}

impl Agents {
    /// The table of that name, with what Courier knows of the agent where the table is silent.
    pub fn of(&self, name: &str) -> AgentProgram {
        let table = self.0.iter().find(|(key, _)| key.as_str() == name);
        let mut program = table.map(|(_, program)| program.clone()).unwrap_or_default();
        if let Some(Acp { arguments, mode }) = known_acp(name) {
            program
                .acp_args
                .get_or_insert_with(|| arguments.iter().map(|word| (*word).into()).collect());
            program.acp_mode = program.acp_mode.or(mode.map(Into::into));
        }
        program
    }

    /// Everything that `courier spawn` can start, in order.
    pub fn names(&self) -> Vec<String> {
        let hosts = Harness::with_programs().into_iter().map(Harness::as_str);
        let known = hosts.chain(ACP_AGENTS.iter().map(|(name, _)| *name));
        let own = self.0.keys().map(Alias::as_str).filter(|name| name.parse::<Harness>().is_err());
        let sorted: std::collections::BTreeSet<_> =
            known.map(String::from).chain(own.map(String::from)).collect();
        sorted.into_iter().collect()
    }
}

fn known_acp(name: &str) -> Option<Acp> {
    let of_host = name.parse::<Harness>().ok().and_then(|harness| harness.facts().acp);
    of_host.or_else(|| ACP_AGENTS.iter().find(|(known, _)| *known == name).map(|(_, acp)| *acp))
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
