//! Which of a host's MCP server entries are Courier's to write or remove.

use courier_core::{Error, Result};

use super::legacy;
use super::ours::is_our_program;

const SERVER_NAME: &str = "courier";
pub(crate) const NO_LEGACY_NAMES: &str = "--no-legacy-names";

/// An entry's command, and its arguments as one text.
pub(crate) type Entry = (Option<String>, String);

pub(crate) struct Servers {
    /// The name to register under: harness-courier's, if its users know the tools by that.
    pub name: &'static str,
    /// The other entries that would run a second mailbox server.
    pub superseded: Vec<&'static str>,
}

impl Servers {
    pub fn for_install(entry: impl Fn(&str) -> Option<Entry>) -> Result<Self> {
        let is_mailbox = |name: &&str| {
            entry(name).is_some_and(|entry| {
                if *name == SERVER_NAME { runs_courier(&entry) } else { serves_a_harness(&entry) }
            })
        };
        let mut present = names().filter(is_mailbox);
        match present.next() {
            None if entry(SERVER_NAME).is_some() => Err(Error::refused(format!(
                "it has an MCP server named `{SERVER_NAME}` that is another program. Rename or remove that entry"
            ))),
            first => Ok(Self { name: first.unwrap_or(SERVER_NAME), superseded: present.collect() }),
        }
    }

    /// The entries that run Courier itself.
    pub fn for_uninstall(entry: impl Fn(&str) -> Option<Entry>) -> Vec<&'static str> {
        names().filter(|name| entry(name).is_some_and(|entry| runs_courier(&entry))).collect()
    }

    /// Whether this argument belongs in the entry: under its old name, a server keeps the old tool names.
    pub fn takes(&self, argument: &str) -> bool {
        self.name == SERVER_NAME || argument != NO_LEGACY_NAMES
    }
}

fn names() -> impl Iterator<Item = &'static str> {
    legacy::SERVER_NAMES.into_iter().chain([SERVER_NAME])
}

fn serves_a_harness((_, arguments): &Entry) -> bool {
    arguments.contains("--harness")
}

/// Other programs are called `courier` too.
fn runs_courier(entry: &Entry) -> bool {
    is_our_program(entry.0.as_deref()) && serves_a_harness(entry)
}
