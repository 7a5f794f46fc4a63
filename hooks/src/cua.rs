//! Cua Driver, an optional MCP server that lets Codex use other programs' windows. It plays no part
//! in delivery; Courier registers it with a policy that keeps it in the background.

use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use courier_core::client::within;
use courier_core::command::clean_command;
use courier_core::{Error, Result, frame, platform};
use serde_json::{Value, json};
use toml_edit::{Array, DocumentMut, Item};

use crate::host::Finding;
use crate::install::{Change, toml_file, unicode};

const SERVER: &str = "cua_background";
const POLICY_VARIABLE: &str = "CUA_DRIVER_POLICY_FILE";
const POLICY_FILE: &str = "courier-cua-policy.yaml";
const PATIENCE: Duration = Duration::from_secs(30);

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
            Ok(include_str!("cua_policy.yaml").replace("\r\n", "\n"))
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

fn probe(server: &Item) -> io::Result<Option<&'static str>> {
    if policy_of(server).is_some_and(|policy| !Path::new(policy).is_file()) {
        return Ok(Some("its policy file is missing, so the driver does not start"));
    }
    let program = server
        .get("command")
        .and_then(Item::as_str)
        .ok_or_else(|| io::Error::other("its entry has no command"))?;
    let arguments = server
        .get("args")
        .and_then(Item::as_array)
        .into_iter()
        .flatten()
        .filter_map(|argument| argument.as_str());
    let variables = server
        .get("env")
        .and_then(Item::as_table_like)
        .into_iter()
        .flat_map(|variables| variables.iter());
    let mut command = clean_command(&platform::canonical(Path::new(program)));
    command
        .args(arguments)
        .envs(variables.filter_map(|(name, value)| Some((name, value.as_str()?))));
    let mut driver = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let pipes = driver.stdin.take().zip(driver.stdout.take());
    let found = pipes.and_then(|(input, output)| {
        within(PATIENCE, move || find_hole(input, BufReader::new(output)))
    });
    let _ = driver.kill().and_then(|()| driver.wait());
    found.unwrap_or_else(|| Err(io::ErrorKind::TimedOut.into()))
}

fn find_hole(mut input: impl Write, output: impl BufRead) -> io::Result<Option<&'static str>> {
    let mut replies = output
        .lines()
        .map_while(io::Result::ok)
        .filter_map(|line| serde_json::from_str::<Value>(&line).ok());
    let mut ask = |method: &str, params: Value| -> io::Result<Value> {
        frame::write(
            &mut input,
            &json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params}),
        )?;
        let mut reply =
            replies.find(|reply| reply["id"] == method).ok_or(io::ErrorKind::UnexpectedEof)?;
        if method == "initialize" {
            frame::write(
                &mut input,
                &json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
            )?;
        }
        Ok(reply["result"].take())
    };
    let client = json!({"name": "courier-doctor", "version": env!("CARGO_PKG_VERSION")});
    ask(
        "initialize",
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}),
    )?;
    let tools = ask("tools/list", json!({}))?;
    let lists = |name| {
        tools["tools"].as_array().is_some_and(|tools| tools.iter().any(|tool| tool["name"] == name))
    };
    if lists("bring_to_front") || lists("launch_app") {
        return Ok(Some(
            "the driver offers tools that raise or start windows, so it has no policy",
        ));
    }
    if !lists("click") || !lists("get_window_state") {
        return Ok(Some("the driver offers no `click` or no `get_window_state`"));
    }
    // It names no window and no point, so nothing is clicked even if the policy lets it through.
    let click =
        ask("tools/call", json!({"name": "click", "arguments": {"delivery_mode": "foreground"}}))?;
    let denied =
        click["isError"] == true && click["structuredContent"]["code"] == "permission_denied";
    Ok((!denied).then_some("the policy does not deny a foreground click"))
}
