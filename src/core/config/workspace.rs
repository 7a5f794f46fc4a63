//! `[workspace]`: what chat-only clients are given.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use serde::{Deserialize, Deserializer, de};

use super::expand::absolute_path;
use crate::workspace::{Grant, PermissionMode};
use crate::{Result, digest};

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WorkspaceSettings {
    pub http: bool,
    #[serde(deserialize_with = "loopback_address")]
    pub address: SocketAddr,
    project: Option<Folder>,
    mode: PermissionMode,
    #[serde(deserialize_with = "web_address")]
    pub searxng_url: Option<String>,
    /// Whether a confined command may open network connections.
    pub shell_network: bool,
    /// What a confined command may read besides the project, the system and its toolchains.
    pub shell_readable: Vec<Folder>,
}

#[derive(Clone, Debug)]
pub struct Folder(pub PathBuf);

impl Default for WorkspaceSettings {
    fn default() -> Self {
        Self {
            http: false,
            address: (Ipv4Addr::LOCALHOST, 9999).into(),
            project: None,
            mode: PermissionMode::default(),
            searxng_url: None,
            shell_network: false,
            shell_readable: Vec::new(),
        }
    }
}

impl WorkspaceSettings {
    /// What the file offers HTTP clients, in a form that only tells whether it has been edited.
    pub fn http_digest(&self) -> String {
        digest(format!("{} {:?} {}", self.http, self.project.as_ref().map(|it| &it.0), self.mode))
    }

    /// `None` if the file names no project.
    pub fn grant(&self) -> Result<Option<Grant>> {
        self.project.as_ref().map(|project| Grant::new(&project.0, self.mode)).transpose()
    }
}

impl<'de> Deserialize<'de> for Folder {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        absolute_path(deserializer, "folder").map(Self)
    }
}

/// The token travels in the clear, so it must not leave the machine.
fn loopback_address<'de, D: Deserializer<'de>>(deserializer: D) -> Result<SocketAddr, D::Error> {
    let written = String::deserialize(deserializer)?;
    let address = written.replacen("localhost", "127.0.0.1", 1).parse::<SocketAddr>().ok();
    address.filter(|address| address.ip().is_loopback()).ok_or_else(|| {
        de::Error::custom(format!(
            "`{written}` is not a loopback address with a port, such as 127.0.0.1:9999"
        ))
    })
}

fn web_address<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    let written = String::deserialize(deserializer)?;
    if !written.starts_with("http://") && !written.starts_with("https://") {
        return Err(de::Error::custom("expected an address that starts with http:// or https://"));
    }
    Ok(Some(written))
}
