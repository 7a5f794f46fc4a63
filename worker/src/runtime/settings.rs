//! Which config file decides what, and what each says now. An edit takes effect at the next
//! request, with no restart.
//!
//! Clients of one mailbox may name different files, and none may set the policy of another:
//!
//! - A request is judged by its own client's file.
//! - A wake is judged by the file of the session that it wakes.
//! - The worker's own file decides only what belongs to no client: HTTP, the patrol's timer and `[notify]`.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use courier_core::config::Config;
use courier_core::model::Session;
use courier_core::{MailboxPaths, Result, Setup, locked};
use tokio::sync::Notify;
use tracing::warn;

use super::Mode;

/// A file's time and length, which show that it was edited. `None` if it is absent.
type Stamp = Option<(SystemTime, u64)>;

pub struct Settings {
    /// For a client that names no file, or one that does not exist.
    fallback: PathBuf,
    own: Mutex<PathBuf>,
    mailbox: MailboxPaths,
    /// The absent files that the log has told of.
    missed: Mutex<HashSet<PathBuf>>,
    /// Every file that a client has named, with what it said when it was last read.
    files: Mutex<HashMap<PathBuf, Option<Loaded>>>,
    reloaded: Notify,
}

struct Loaded {
    stamp: Stamp,
    config: Arc<Config>,
}

impl Settings {
    pub fn new(setup: &Setup, mode: Mode) -> Self {
        // A person who starts the worker chooses for everyone. A client that happens to must not.
        let fallback = match mode {
            Mode::Foreground | Mode::Supervised => setup.config_path(),
            Mode::Background => Setup::default_config(&setup.mailbox),
        };
        Self {
            fallback,
            mailbox: setup.mailbox.clone(),
            missed: Mutex::default(),
            own: Mutex::new(setup.config_path()),
            files: Mutex::new(HashMap::from([(setup.config_path(), None)])),
            reloaded: Notify::new(),
        }
    }

    /// Records that a client has named this file. A worker whose own does not exist adopts it.
    pub fn introduce(&self, named: &Path) {
        locked(&self.files).entry(named.to_owned()).or_default();
        if Setup::is_missing(named, &self.mailbox) && locked(&self.missed).insert(named.to_owned())
        {
            warn!("a client has named the config file {named:?}, which is not there");
        }
        let mut own = locked(&self.own);
        if *own != named && !own.exists() && named.exists() {
            *own = named.to_owned();
            self.reloaded.notify_one();
        }
    }

    /// The file that judges a client which has `named` this one.
    pub fn file_of_client(&self, named: Option<&Path>) -> PathBuf {
        let usable = named.filter(|named| named.exists() || !self.fallback.exists());
        usable.unwrap_or(&self.fallback).to_owned()
    }

    pub fn of_client(&self, named: Option<&Path>) -> Result<Arc<Config>> {
        self.load(self.file_of_client(named))
    }

    /// For what a typo must not stop: the file as it last was when it was valid, or else the defaults.
    pub fn last_valid(&self, named: Option<&Path>) -> Arc<Config> {
        self.of_client(named).unwrap_or_else(|_| {
            let files = locked(&self.files);
            let loaded = files.get(&self.file_of_client(named)).and_then(Option::as_ref);
            loaded.map(|loaded| loaded.config.clone()).unwrap_or_default()
        })
    }

    /// A session that no hook has told of its file, such as a script, gets the worker's own.
    pub fn of_session(&self, session: &Session) -> Result<Arc<Config>> {
        match &session.endpoint.config {
            Some(file) => self.of_client(Some(file)),
            None => self.own(),
        }
    }

    pub fn own_file(&self) -> PathBuf {
        locked(&self.own).clone()
    }

    pub fn own(&self) -> Result<Arc<Config>> {
        self.load(self.own_file())
    }

    /// Every file that this worker has heard of.
    pub fn known_files(&self) -> Vec<PathBuf> {
        locked(&self.files).keys().cloned().collect()
    }

    /// Completes once a request has found a file changed. For one listener only.
    pub async fn reloaded(&self) {
        self.reloaded.notified().await;
    }

    fn load(&self, file: PathBuf) -> Result<Arc<Config>> {
        let stamp = file.metadata().ok().and_then(|file| Some((file.modified().ok()?, file.len())));
        let mut files = locked(&self.files);
        if let Some(Some(loaded)) = files.get(&file)
            && loaded.stamp == stamp
        {
            return Ok(loaded.config.clone());
        }
        let config = Arc::new(Config::load(&file)?);
        files.insert(file, Some(Loaded { stamp, config: config.clone() }));
        self.reloaded.notify_one();
        Ok(config)
    }
}
