//! What a machine keeps of its hub, in a private folder beside its mailbox. With no such folder, there is no hub.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::mailbox::Durability;
use crate::{Alias, Error, MachineName, MailboxPaths, Result, disk, platform};

pub const SERVER_CONFIG: &str = "server.conf";
pub const SERVER_LOG: &str = "server.log";
/// The certificates that the server's must lead to. Without this file, the system's count.
pub const AUTHORITY: &str = "ca.pem";
const MEMBERSHIP: &str = "membership.json";
const REGISTER: &str = "hub.json";

/// How a machine gets into its hub. It holds a secret.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Membership {
    pub machine: MachineName,
    /// The machine that invites and revokes.
    pub hub: MachineName,
    /// Each is HOST:PORT. A cluster has several.
    pub addresses: Vec<String>,
    /// Whether Courier runs the server, whose certificate then has a fixed name in place of its address.
    pub is_own_server: bool,
    /// How many servers of a cluster keep each stream.
    pub replicas: usize,
    /// Of the machine's key.
    pub seed: String,
}

/// What only the hub's own machine keeps.
#[derive(Clone, Serialize, Deserialize)]
pub struct Register {
    /// Where the other machines reach the server.
    pub addresses: Vec<String>,
    /// `None` if the user runs NATS.
    pub server: Option<Server>,
    /// This machine too.
    pub members: BTreeMap<MachineName, Member>,
    pub revoked: BTreeSet<MachineName>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Member {
    pub public_key: String,
    /// Its NATS account. A machine that was revoked gets a new one: a running server cannot bring an old one's stream back.
    pub account: String,
}

/// The `nats-server` that the supervisor keeps running.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Server {
    pub program: PathBuf,
    pub listen: String,
    /// Of the key that may have it read its config again.
    pub admin_seed: String,
}

/// What a command asks of the worker. Each is answered with a `HubStatus`, or with null if there is no hub.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HubOrder {
    Status,
    /// Only refuses an agent, before a command changes the files.
    Permit,
    /// The files have changed.
    Reload,
    Offer(Vec<Alias>),
    Withdraw(Vec<Alias>),
    /// With `force`, the tasks that are under way fail.
    Leave {
        force: bool,
    },
}

#[derive(Clone)]
pub struct HubFolder(PathBuf);

impl HubFolder {
    pub fn of(mailbox: &MailboxPaths) -> Self {
        Self(mailbox.beside(".hub"))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn membership(&self) -> Result<Option<Membership>> {
        self.read(MEMBERSHIP)
    }

    pub fn register(&self) -> Result<Option<Register>> {
        self.read(REGISTER)
    }

    pub fn store_membership(&self, membership: &Membership) -> Result<()> {
        self.write(MEMBERSHIP, &serde_json::to_string_pretty(membership)?)
    }

    pub fn store_register(&self, register: &Register) -> Result<()> {
        self.write(REGISTER, &serde_json::to_string_pretty(register)?)
    }

    pub fn write(&self, file: &str, content: &str) -> Result<()> {
        let path = self.0.join(file);
        platform::create_private_folder(&self.0)
            .and_then(|()| platform::replace_file(&path, content.as_bytes(), Durability::Synced))
            .map_err(|cause| Error::file("write", &path, cause))
    }

    /// Makes this a machine with no hub. The supervisor then ends the server, and [`Self::remove`] can follow.
    pub fn resign(&self) -> Result<()> {
        [REGISTER, MEMBERSHIP].iter().try_for_each(|file| remove(&self.0.join(file)))
    }

    pub fn remove(&self) -> Result<()> {
        remove(&self.0)
    }

    fn read<T: DeserializeOwned>(&self, file: &str) -> Result<Option<T>> {
        let path = self.0.join(file);
        match fs::read(&path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            Err(cause) => Err(Error::file("read", &path, cause)),
            // The parser's words could quote a key.
            Ok(bytes) => serde_json::from_slice(&bytes).map_err(|_| {
                Error::other(format!(
                    "{} is damaged. Put a copy back, or run `courier hub leave --force` and join again.",
                    path.display()
                ))
            }),
        }
    }
}

fn remove(path: &Path) -> Result<()> {
    match disk::remove_all(path) {
        Err(cause) if path.exists() => Err(Error::file("remove", path, cause)),
        _ => Ok(()),
    }
}

pub fn no_hub() -> Error {
    Error::not_found(
        "this machine is in no hub. Make one with `courier hub start`, or enter one with `courier hub join -`.",
    )
}
