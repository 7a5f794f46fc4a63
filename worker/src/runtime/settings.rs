//! The config file as it is now. An edit takes effect at the next request, with no restart.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use courier_core::config::Config;
use courier_core::{Result, locked};
use tokio::sync::Notify;

type Stamp = Option<(SystemTime, u64)>;

pub struct Settings(Mutex<Cached>, Notify);

struct Cached {
    path: PathBuf,
    loaded: Option<(Stamp, Arc<Config>)>,
}

impl Settings {
    pub fn new(path: PathBuf) -> Self {
        Self(Mutex::new(Cached { path, loaded: None }), Notify::new())
    }

    /// Completes once a request has found the file changed. For one listener only.
    pub async fn reloaded(&self) {
        self.1.notified().await;
    }

    pub fn path(&self) -> PathBuf {
        locked(&self.0).path.clone()
    }

    /// Whichever client happened to start the worker must not decide the policy for all the others.
    /// Nor may a mistyped path put the defaults in place of a real file.
    pub fn follow(&self, path: &Path) {
        let mut cached = locked(&self.0);
        if cached.path != path && (path.exists() || !cached.path.exists()) {
            *cached = Cached { path: path.to_owned(), loaded: None };
        }
    }

    pub fn current(&self) -> Result<Arc<Config>> {
        let mut cached = locked(&self.0);
        let stamp =
            cached.path.metadata().ok().and_then(|file| Some((file.modified().ok()?, file.len())));
        if let Some((_, config)) = cached.loaded.as_ref().filter(|(loaded, _)| *loaded == stamp) {
            return Ok(config.clone());
        }
        let config = Arc::new(Config::load(&cached.path)?);
        cached.loaded = Some((stamp, config.clone()));
        self.1.notify_one();
        Ok(config)
    }
}
