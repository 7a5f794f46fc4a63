//! Courier's own files. They hold the mail, the token and the mode, so a client that could reach
//! them could raise its rights.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use courier_core::platform::canonical;
use courier_core::{CLIENT_PROGRAM, MODEL_PROGRAM, MailboxPaths, Setup, companion_places};

use crate::runtime::Worker;

const SERVERS: &str = "mcp_servers.json";

#[derive(Clone)]
pub struct OwnFiles {
    mailbox: MailboxPaths,
    config: PathBuf,
    /// Not in force now, but the next request can name one.
    other_configs: Vec<PathBuf>,
    program: PathBuf,
}

impl OwnFiles {
    pub fn new(mailbox: &MailboxPaths, config: &Path, program: &Path) -> Self {
        Self {
            mailbox: mailbox.clone(),
            config: config.to_owned(),
            other_configs: vec![Setup::default_config(mailbox)],
            program: program.to_owned(),
        }
    }

    /// As a client with this config file has them. Every other client's config is among them too,
    /// since whoever could write one could loosen that client's policy.
    pub(crate) fn in_worker(worker: &Worker, config: &Path) -> Self {
        let mut own = Self::new(&worker.paths, config, &worker.program);
        own.other_configs.extend(worker.settings.known_files());
        own
    }

    /// Holds the config file, AGENTS.md, skills/ and mcp_servers.json.
    pub fn user_folder(&self) -> &Path {
        self.config.parent().unwrap_or(&self.config)
    }

    pub(crate) fn servers(&self) -> PathBuf {
        self.user_folder().join(SERVERS)
    }

    pub(crate) fn attachments(&self) -> PathBuf {
        self.mailbox.attachments()
    }

    /// Each both where it is named and where that leads, since a link can be replaced.
    fn secrets(&self) -> impl Iterator<Item = PathBuf> {
        let configs = self.other_configs.iter().chain([&self.config]);
        let mut named = BTreeSet::from([self.mailbox.database().to_owned()]);
        named.extend(configs.flat_map(|config| [config.clone(), config.with_file_name(SERVERS)]));
        // It holds the --mode of the client's next start.
        named.extend(Setup::claude_desktop_configs());
        named.into_iter().flat_map(|path| [place_of(&path), canonical(&path)])
    }

    /// With those that need not be there, since hooks and the worker would run whatever had their names.
    fn programs(&self) -> impl Iterator<Item = PathBuf> {
        let others =
            [CLIENT_PROGRAM, MODEL_PROGRAM].map(|name| companion_places(&self.program, name));
        others.into_iter().flatten().chain([self.program.clone()])
    }

    /// Whether a canonical path is one of them, or lies beside one under a longer name, as the token does.
    pub(crate) fn include(&self, path: &Path) -> bool {
        // A file that does not exist yet can be made under any spelling on macOS and Windows.
        let folded = |path: &Path| path.to_string_lossy().to_lowercase();
        self.programs().any(|program| {
            folded(&place_of(&program)) == folded(path) || canonical(&program) == path
        }) || self.secrets().any(|secret| folded(path).starts_with(&folded(&secret)))
    }

    pub(crate) fn secret_in(&self, folder: &Path) -> Option<PathBuf> {
        self.secrets().find(|secret| secret.starts_with(folder))
    }

    /// The program counts too, with each link on the way to it: it is what confines the next command.
    pub(crate) fn any_in(&self, folder: &Path) -> Option<PathBuf> {
        let mut way =
            [canonical(&self.program)].into_iter().chain(self.program.ancestors().map(place_of));
        self.secret_in(folder)
            .or_else(|| way.find(|step| step.starts_with(folder) && step != folder))
    }
}

/// Where the name itself lies, even if it is a link.
fn place_of(path: &Path) -> PathBuf {
    canonical(path.parent().unwrap_or(path)).join(path.file_name().unwrap_or_default())
}
