//! Modes, server switches and the project over HTTP, as they were changed at run time. They are kept beside
//! the mailbox, so that a worker's restart cannot give back a right that was taken away.

use std::path::PathBuf;
use std::sync::Mutex;

use courier_core::mailbox::Durability;
use courier_core::workspace::{Entrance, Grant, OpenWorkspace, PermissionMode};
use courier_core::{Error, Result, locked, platform};
use serde::{Deserialize, Serialize};

/// A stdio client's entry outlives the client, so the oldest ones go.
const MODES_KEPT: usize = 100;

pub struct Choices {
    path: PathBuf,
    loaded: Mutex<Option<Stored>>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Stored {
    modes: Vec<OpenWorkspace>,
    /// Only the servers whose switch differs from their file's.
    #[serde(default)]
    switched: Vec<Entry>,
    #[serde(default)]
    http: Option<HttpChoice>,
}

/// What the operator has put in place of the config file's project.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct HttpChoice {
    /// The digest of the settings that it overrules.
    pub settings: String,
    /// `None` if the project was closed.
    pub grant: Option<Grant>,
}

/// A server as one file describes it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub file: String,
    pub name: String,
    /// The entry itself can hold keys.
    pub digest: String,
}

impl Choices {
    pub fn new(path: PathBuf) -> Self {
        Self { path, loaded: Mutex::default() }
    }

    pub fn mode(&self, entrance: &Entrance, grant: &Grant) -> Option<PermissionMode> {
        let is_it =
            |chosen: &&OpenWorkspace| chosen.entrance == *entrance && chosen.grant == *grant;
        self.with(|stored| stored.modes.iter().find(is_it).map(|chosen| chosen.mode))
    }

    pub fn set_mode(&self, workspace: &OpenWorkspace) -> Result<()> {
        self.change(|stored| {
            stored.modes.retain(|chosen| chosen.entrance != workspace.entrance);
            stored.modes.insert(0, workspace.clone());
            stored.modes.truncate(MODES_KEPT);
        })
    }

    /// An edit of the config file is the later wish, even if it is then edited back.
    pub fn forget_mode_unless_for(&self, entrance: &Entrance, grant: &Grant) {
        let stays = |chosen: &OpenWorkspace| chosen.entrance != *entrance || chosen.grant == *grant;
        // An entry that stays behind applies to its own grant only.
        let _ = self.change(|stored| stored.modes.retain(stays));
    }

    /// An edit of the settings is the later wish, even if it is then edited back.
    pub fn http(&self, settings: &str) -> Option<HttpChoice> {
        let _ = self.change(|stored| _ = stored.http.take_if(|choice| choice.settings != settings));
        self.with(|stored| stored.http.clone()).filter(|choice| choice.settings == settings)
    }

    /// A project that is opened again does not get back the mode that it had.
    pub fn set_http(&self, choice: HttpChoice) -> Result<()> {
        self.change(|stored| {
            stored.modes.retain(|chosen| chosen.entrance != Entrance::Http);
            stored.http = Some(choice);
        })
    }

    pub fn is_switched(&self, entry: &Entry) -> bool {
        self.with(|stored| stored.switched.contains(entry))
    }

    /// `false` leaves it to the file again.
    pub fn set_switched(&self, entry: Entry, is_switched: bool) -> Result<()> {
        self.change(|stored| {
            stored.switched.retain(|other| *other != entry);
            stored.switched.extend(is_switched.then_some(entry));
        })
    }

    /// An edit of an entry is the later wish, even if it is then edited back.
    pub fn forget_switches_unless_for(&self, file: &str, entries: &[Entry]) {
        let stays = |entry: &Entry| entry.file != file || entries.contains(entry);
        // A switch that stays behind applies to its own entry only.
        let _ = self.change(|stored| stored.switched.retain(stays));
    }

    fn with<T>(&self, work: impl FnOnce(&mut Stored) -> T) -> T {
        let read = || serde_json::from_slice(&std::fs::read(&self.path).ok()?).ok();
        work(locked(&self.loaded).get_or_insert_with(|| read().unwrap_or_default()))
    }

    fn change(&self, change: impl FnOnce(&mut Stored)) -> Result<()> {
        self.with(|stored| {
            let mut changed = stored.clone();
            change(&mut changed);
            if changed != *stored {
                platform::replace_file(
                    &self.path,
                    &serde_json::to_vec(&changed)?,
                    Durability::Synced,
                )
                .map_err(|cause| Error::file("write", &self.path, cause))?;
                *stored = changed;
            }
            Ok(())
        })
    }
}
