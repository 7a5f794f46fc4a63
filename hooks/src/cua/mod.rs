//! Cua Driver, an optional MCP server that lets Codex use other programs' windows. It plays no part
//! in delivery; Courier registers it with a policy that keeps it in the background.

mod probe;

use std::path::{Path, PathBuf};

use courier_core::{Error, Result};
use toml_edit::{Array, DocumentMut, Item};

use self::probe::probe;
use crate::finding::Finding;
use crate::settings::change::Change;
use crate::settings::{toml_file, unicode};

const SERVER: &str = "cua_background";
const POLICY_VARIABLE: &str = "CUA_DRIVER_POLICY_FILE";
const POLICY_FILE: &str = "courier-cua-policy.yaml";

#[derive(Clone)]
pub struct Cua {
    driver: String,
    policy: PathBuf,
}

impl Cua {
    pub fn new(driver: &Path, codex_home: &Path) -> Result<Self> {
        let driver = std::path::absolute(driver)
            .ok()
            .filter(|driver| driver.is_file())
            .ok_or_else(|| {
                Error::not_found(format!(
                    "{} is not a file. Give --cua the path of the cua-driver program.",
                    driver.display()
                ))
            })?;
        Ok(Self { driver: unicode(&driver)?, policy: codex_home.join(POLICY_FILE) })
    }

    /// The driver does not start without its policy file, so this change comes first.
    pub(crate) fn plan_policy(&self) -> Result<Change> {
        Change::plan("cua-policy", self.policy.clone(), true, |_| {
            Ok(include_str!("policy.yaml").replace("\r\n", "\n"))
        })
    }

    pub(crate) fn register(&self, config: &mut DocumentMut) -> Result<()> {
        let server =
            toml_file::table(toml_file::table(config.as_table_mut(), "mcp_servers")?, SERVER)?;
        toml_file::set(server, "command", &self.driver);
        toml_file::set(server, "args", Array::from_iter(["mcp", "--direct"]));
        toml_file::set(server, "startup_timeout_sec", 30);
        toml_file::set(server, "tool_timeout_sec", 45);
        let environment = toml_file::table(server, "env")?;
        toml_file::set(environment, POLICY_VARIABLE, unicode(&self.policy)?);
        toml_file::set(environment, "CUA_DRIVER_PERMISSION_MODE", "standard");
        toml_file::set(environment, "CUA_DRIVER_RS_TELEMETRY_ENABLED", "0");
        toml_file::set(environment, "CUA_DRIVER_RS_UPDATE_CHECK", "false");
        Ok(())
    }
}

fn entry(config: &DocumentMut) -> Option<&Item> {
    config.get("mcp_servers")?.get(SERVER)
}

fn policy_of(server: &Item) -> Option<&str> {
    server.get("env")?.get(POLICY_VARIABLE)?.as_str()
}

/// Removes the entry only if Courier wrote it.
pub(crate) fn unregister(config: &mut DocumentMut) {
    if entry(config).and_then(policy_of).is_some_and(|policy| policy.ends_with(POLICY_FILE)) {
        toml_file::remove_nested(config, "mcp_servers", SERVER);
    }
}

/// Starts the registered driver, if there is one, and tries what its policy must forbid.
pub(crate) fn examine(config: &DocumentMut) -> Option<Finding> {
    let (detail, passed) = match entry(config).map(probe)? {
        Ok(None) => {
            ("a foreground click is denied, and no tool raises or starts a window".to_owned(), true)
        }
        Ok(Some(hole)) => (hole.to_owned(), false),
        Err(cause) => (format!("the driver did not answer: {cause}"), false),
    };
    Some(Finding {
        name: "cua policy",
        detail,
        remedy: (!passed).then(|| {
            "Run `courier install --cua PATH --apply` with the path of cua-driver.".into()
        }),
    })
}
