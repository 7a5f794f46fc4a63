//! mcp_servers.json, in either of its two forms. A broken entry is reported, and spoils no other.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use courier_core::config::Seconds;
use courier_core::limits;
use courier_core::text::{self, ReadError};
use serde::Deserialize;
use serde_json::Value;

use super::names;

/// Just under the minute after which most clients give up.
const DEFAULT_PATIENCE: Duration = Duration::from_secs(50);

#[derive(Clone, PartialEq)]
pub struct Definition {
    pub name: String,
    pub enabled: bool,
    pub patience: Duration,
    pub address: Address,
    /// Changes with any edit of its entry.
    pub digest: String,
}

#[derive(Clone, PartialEq)]
pub enum Address {
    Program(Program),
    Url { url: String, headers: BTreeMap<String, String> },
}

#[derive(Clone, PartialEq)]
pub struct Program {
    pub command: String,
    pub arguments: Vec<String>,
    pub variables: BTreeMap<String, String>,
    pub folder: PathBuf,
}

/// Other clients' fields are ignored, so that their files can be copied.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Written {
    command: Option<String>,
    args: Vec<Value>,
    env: BTreeMap<String, Value>,
    cwd: PathBuf,
    #[serde(alias = "httpUrl", alias = "serverUrl")]
    url: Option<String>,
    headers: BTreeMap<String, Value>,
    #[serde(rename = "type")]
    transport: String,
    enabled: Option<bool>,
    disabled: bool,
    timeout_seconds: Option<Seconds>,
}

#[derive(Default)]
pub struct Definitions {
    pub servers: Vec<Definition>,
    pub problems: Vec<String>,
}

impl Definitions {
    /// An absent file defines none.
    pub fn read(path: &Path) -> Result<Self, String> {
        let unusable = |cause: &dyn std::fmt::Display| {
            format!("cannot use {}: {cause}. Mend the file.", path.display())
        };
        let source = match text::read_file(path, limits::SETTINGS_FILE_BYTES) {
            Err(ReadError::Io(cause)) if cause.kind() == ErrorKind::NotFound => String::new(),
            source => source.map_err(|cause| unusable(&cause))?,
        };
        let mut found = Self::default();
        if source.trim().is_empty() {
            return Ok(found);
        }
        let folder = path.parent().unwrap_or(path);
        match serde_json::from_str(&source).map_err(|cause| unusable(&cause))? {
            Value::Array(groups) => groups.iter().for_each(|group| found.add_group(group, folder)),
            usual if usual["mcpServers"].is_object() => {
                found.add_all(&usual["mcpServers"], true, folder)
            }
            _ => return Err(unusable(&"it holds neither `mcpServers` nor a list")),
        }
        Ok(found)
    }

    /// A group of one server gives it its own name.
    fn add_group(&mut self, group: &Value, folder: &Path) {
        let name = group["name"].as_str();
        let servers = &group["config"]["mcpServers"];
        let enabled = group.get("enabled").map_or(Some(true), Value::as_bool);
        let (Some(entries), Some(enabled)) = (servers.as_object(), enabled) else {
            let cause = "it needs `config.mcpServers`, and true or false for `enabled`";
            return self.skip(name.unwrap_or("with no name"), cause);
        };
        match (name, entries.values().next()) {
            (Some(name), Some(only)) if entries.len() == 1 => self.add(name, only, enabled, folder),
            _ => self.add_all(servers, enabled, folder),
        }
    }

    fn add_all(&mut self, servers: &Value, enabled: bool, folder: &Path) {
        for (name, server) in servers.as_object().into_iter().flatten() {
            self.add(name, server, enabled, folder);
        }
    }

    fn add(&mut self, name: &str, server: &Value, enabled: bool, folder: &Path) {
        if self.servers.iter().any(|other| names::prefix(&other.name) == names::prefix(name)) {
            return self.skip(name, "another server has the same name");
        }
        // serde's own message would repeat the value, which may be a key.
        let written = Written::deserialize(server).map_err(|_| {
            "a field has the wrong type (`args` is a list, `env` and `headers` are objects, `timeout_seconds` is a number or a duration)"
        });
        let digest = courier_core::digest(format!("{enabled} {server}"));
        match written.and_then(|written| written.define(name, enabled, folder, digest)) {
            Ok(definition) => self.servers.push(definition),
            Err(cause) => self.skip(name, cause),
        }
    }

    fn skip(&mut self, name: &str, cause: &str) {
        self.problems.push(format!("skipped the server {name} in mcp_servers.json: {cause}."));
    }
}

impl Written {
    fn define(
        self,
        name: &str,
        enabled: bool,
        folder: &Path,
        digest: String,
    ) -> Result<Definition, &'static str> {
        // People write ports and flags without quotes.
        let word = |value: Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let words = |values: BTreeMap<String, Value>| {
            values.into_iter().map(|(name, value)| (name, word(value))).collect()
        };
        let address = match (self.command, self.url) {
            _ if self.transport == "sse" => {
                return Err("the old SSE transport is not served; give its Streamable HTTP `url`");
            }
            (Some(command), None) => Address::Program(Program {
                command,
                arguments: self.args.into_iter().map(word).collect(),
                variables: words(self.env),
                folder: folder.join(self.cwd),
            }),
            (None, Some(url)) => Address::Url { url, headers: words(self.headers) },
            _ => return Err("it needs either a `command` or a `url`"),
        };
        Ok(Definition {
            name: name.to_owned(),
            enabled: enabled && !self.disabled && self.enabled.unwrap_or(true),
            patience: self.timeout_seconds.map_or(DEFAULT_PATIENCE, |seconds| seconds.0),
            address,
            digest,
        })
    }
}
