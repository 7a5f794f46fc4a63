//! Programs that get Courier's MCP server and no hooks. They can send, wait and fetch, and nothing wakes them.

use std::env;
use std::path::PathBuf;

use courier_core::workspace::Grant;
use courier_core::{Error, Result, Setup};
use serde_json::{Value, json};

use crate::settings::change::Change;
use crate::settings::original::Reversal;
use crate::settings::{json_file, servers, unicode, yaml_file};

pub struct Client {
    /// As `--harness` takes it.
    pub name: &'static str,
    pub product: &'static str,
    /// The files that it may read. An install writes those that exist, or else the first.
    files: fn() -> Vec<PathBuf>,
    list: List,
    kind: Kind,
}

/// Where such a file lists its servers.
#[derive(Clone, Copy)]
enum List {
    Json(&'static str),
    /// Each server must have a `type`.
    TypedJson(&'static str),
    /// In a file that Courier must not create.
    Yaml(&'static str),
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// It is given a workspace too, and so only when it is named.
    Chat,
    Agent {
        program: &'static str,
        was_run: bool,
    },
    /// An agent that ignores the server which Courier's ACP driver offers it.
    Driven {
        program: &'static str,
    },
}

pub const CLAUDE_DESKTOP: Client = Client {
    name: "claude-desktop",
    product: "Claude Desktop",
    files: Setup::claude_desktop_configs,
    list: List::Json("mcpServers"),
    kind: Kind::Chat,
};

pub const CLIENTS: &[Client] = &[
    CLAUDE_DESKTOP,
    Client {
        name: "antigravity",
        product: "Antigravity",
        files: || in_home(".gemini/config/mcp_config.json"),
        list: List::Json("mcpServers"),
        kind: Kind::Agent { program: "agy", was_run: false },
    },
    Client {
        name: "cline",
        product: "Cline",
        files: || in_home(".cline/data/settings/cline_mcp_settings.json"),
        list: List::Json("mcpServers"),
        kind: Kind::Driven { program: "cline" },
    },
    Client {
        name: "continue",
        product: "Continue",
        files: || in_home(".continue/config.yaml"),
        list: List::Yaml("mcpServers"),
        kind: Kind::Agent { program: "cn", was_run: true },
    },
    Client {
        name: "crush",
        product: "Crush",
        files: || {
            Vec::from_iter(
                Setup::host_home("XDG_CONFIG_HOME", ".config")
                    .map(|it| it.join("crush/crush.json")),
            )
        },
        list: List::TypedJson("mcp"),
        kind: Kind::Agent { program: "crush", was_run: true },
    },
    Client {
        name: "cursor",
        product: "Cursor",
        files: || in_home(".cursor/mcp.json"),
        list: List::Json("mcpServers"),
        kind: Kind::Agent { program: "cursor-agent", was_run: false },
    },
];

fn in_home(file: &str) -> Vec<PathBuf> {
    Vec::from_iter(env::home_dir().map(|home| home.join(file)))
}

impl Client {
    /// Whether an install that names no host takes it in.
    pub fn is_present(&self) -> bool {
        let (Kind::Agent { program, .. } | Kind::Driven { program }) = self.kind else {
            return false;
        };
        self.has_settings()
            || (!matches!(self.list, List::Yaml(_)) && which::which(program).is_ok())
    }

    pub fn has_settings(&self) -> bool {
        (self.files)().iter().any(|file| file.exists())
    }

    /// The changes that would give it the server. Only a chat client takes the `grant`. Writes nothing.
    pub fn plan_install(&self, setup: &Setup, grant: Option<&Grant>) -> Result<Vec<Change>> {
        let mut server =
            json!({"command": unicode(&setup.program)?, "args": self.arguments(setup, grant)?});
        if matches!(self.list, List::TypedJson(_)) {
            server["type"] = json!("stdio");
        }
        if matches!(self.list, List::Yaml(_)) && !self.has_settings() {
            let product = self.product;
            return Err(Error::not_found(format!(
                "{product} has no settings file yet, and would not start with one that has only Courier's server. Run it once."
            )));
        }
        let plan = |file| {
            Change::plan("mcp", file, true, |text| self.edit(text, "", Some(server.clone())))
        };
        self.files_in_use()?.into_iter().map(plan).collect()
    }

    pub fn plan_uninstall(&self) -> Result<Vec<Change>> {
        self.files_in_use()?
            .into_iter()
            .map(|file| Change::plan_uninstall("mcp", file, self))
            .collect()
    }

    pub fn step_left(&self, grant: Option<&Grant>) -> String {
        let Self { name, product, .. } = self;
        match (self.kind, grant) {
            (Kind::Chat, Some(Grant { project, mode })) => format!(
                "Quit and reopen {product}. It gets {} in the {mode} mode; --workspace and --mode choose another.",
                project.display()
            ),
            (Kind::Driven { .. }, _) => {
                format!("Start {product} with `courier spawn {name} --acp`, which can wake it.")
            }
            (kind, _) => format!(
                "Restart {product}. It can send and wait, and nothing wakes it. To have it fetch mail, run `courier join {name}`, \
                 and tell it that its caller_session_id is `{name}`.{}",
                if matches!(kind, Kind::Agent { was_run: false, .. }) {
                    " Unverified: Courier was never run with it."
                } else {
                    ""
                }
            ),
        }
    }

    fn arguments(&self, setup: &Setup, grant: Option<&Grant>) -> Result<Vec<String>> {
        let is_driven = matches!(self.kind, Kind::Driven { .. });
        let (mailbox, config) =
            (unicode(setup.mailbox.database())?, unicode(&setup.config_path())?);
        let harness = if is_driven { "acp" } else { "shell" };
        let common = [
            "mcp",
            "--harness",
            harness,
            "--db",
            &mailbox,
            "--apps",
            &config,
            servers::NO_LEGACY_NAMES,
        ];
        let mut arguments: Vec<_> =
            common.into_iter().chain(is_driven.then_some("--compact")).map(String::from).collect();
        if let (Kind::Chat, Some(Grant { project, mode })) = (self.kind, grant) {
            arguments.extend([
                "--workspace".into(),
                unicode(project)?,
                "--mode".into(),
                mode.to_string(),
            ]);
        }
        Ok(arguments)
    }

    fn files_in_use(&self) -> Result<Vec<PathBuf>> {
        let (existing, absent): (Vec<_>, Vec<_>) =
            (self.files)().into_iter().partition(|file| file.exists());
        match absent.into_iter().next() {
            _ if !existing.is_empty() => Ok(existing),
            Some(first) => Ok(vec![first]),
            None => Err(Error::invalid(format!(
                "cannot find {}'s settings folder. Set HOME.",
                self.product
            ))),
        }
    }

    fn edit(&self, text: &str, original: &str, server: Option<Value>) -> Result<String> {
        match self.list {
            List::Yaml(list) => yaml_file::set_server(text, list, server),
            List::Json(list) | List::TypedJson(list) => {
                json_file::edit(text, original, |document| {
                    json_file::set_server(document, &[list], server)
                })
            }
        }
    }
}

impl Reversal for Client {
    fn uninstall(&self, text: &str, original: &str) -> Result<String> {
        self.edit(text, original, None)
    }

    fn installs(&self, text: &str) -> Vec<String> {
        let example = json!({"command": "courier", "args": ["mcp", "--harness", "shell"]});
        self.edit(text, "", Some(example)).into_iter().collect()
    }
}
