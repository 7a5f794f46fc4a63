use std::env;
use std::path::{Component, Path, PathBuf};
use std::process::Command;

use crate::config::Config;
use crate::{Error, ErrorCode, Result, platform};

pub const CLIENT_PROGRAM: &str = "courier-client";
pub const MODEL_PROGRAM: &str = "courier-model";

/// Which mailbox and config file this process works with, and which program starts a worker.
#[derive(Clone, Debug)]
pub struct Setup {
    pub mailbox: MailboxPaths,
    /// The config file, if a flag or a variable named one.
    pub named_config: Option<PathBuf>,
    /// Read at start-up: once an upgrade has replaced the file, the system reports it as deleted.
    pub program: PathBuf,
}

impl Setup {
    /// Flags win over variables, and variables over the platform's folders.
    pub fn resolve(db: Option<PathBuf>, apps: Option<PathBuf>) -> Result<Self> {
        let db = db.or_else(|| path_variable("COURIER_DB"));
        let db =
            db.or_else(|| Some(dirs::data_local_dir()?.join("courier").join("mailbox.sqlite3")));
        let db = db.ok_or_else(|| {
            Error::invalid("cannot find a home folder. Name the mailbox with --db.")
        })?;
        let apps = apps.or_else(|| path_variable("HARNESS_COURIER_APPS"));
        let apps = apps.or_else(|| path_variable("HARNESS_BRIDGE_APPS"));
        Ok(Self {
            mailbox: MailboxPaths::new(&db)?,
            named_config: apps.as_deref().map(absolute).transpose()?,
            program: own_program()?,
        })
    }

    /// For another of Courier's programs, which starts its workers with the `courier` beside it.
    pub fn of_companion(self) -> Self {
        Self { program: beside(&self.program, "courier"), ..self }
    }

    /// The small program for hooks. `None` unless it and this one would find each other by their names.
    pub fn client_program(&self) -> Option<PathBuf> {
        let client = beside(&self.program, CLIENT_PROGRAM);
        (client.is_file() && beside(&client, "courier") == self.program).then_some(client)
    }

    /// The config file as it is now.
    pub fn config(&self) -> Result<Config> {
        Config::load(&self.config_path())
    }

    /// The same, for a typed command that sends or wakes. Only the default file may be absent: a
    /// mistyped name would otherwise drop the user's policy in silence.
    pub fn required_config(&self) -> Result<Config> {
        match self.named_config.as_ref().filter(|named| Self::is_missing(named, &self.mailbox)) {
            None => self.config(),
            Some(named) => Err(Error::new(
                ErrorCode::InvalidConfig,
                format!(
                    "the config file {} is not there. Create it, or correct --apps or HARNESS_COURIER_APPS.",
                    named.display()
                ),
            )),
        }
    }

    /// Whether a config file that was named is absent, and is not the default one.
    pub fn is_missing(named: &Path, mailbox: &MailboxPaths) -> bool {
        !named.exists() && named != Self::default_config(mailbox)
    }

    pub fn config_path(&self) -> PathBuf {
        self.named_config.clone().unwrap_or_else(|| Self::default_config(&self.mailbox))
    }

    pub fn default_config(mailbox: &MailboxPaths) -> PathBuf {
        let folder = dirs::config_dir().map(|folder| folder.join("courier"));
        folder.unwrap_or_else(|| mailbox.folder().to_owned()).join("apps.toml")
    }

    /// The files that Claude Desktop may read. Its MSIX build on Windows has a folder of its own, which comes first.
    pub fn claude_desktop_configs() -> Vec<PathBuf> {
        let packages =
            path_variable("LOCALAPPDATA").and_then(|local| local.join("Packages").read_dir().ok());
        let packages = packages.into_iter().flatten().flatten();
        let own =
            packages.filter(|package| package.file_name().to_string_lossy().starts_with("Claude_"));
        let folders = own
            .map(|package| package.path().join("LocalCache").join("Roaming"))
            .chain(Self::settings_folder());
        folders.map(|folder| folder.join("Claude").join("claude_desktop_config.json")).collect()
    }

    /// Where this system's desktop apps keep their settings.
    fn settings_folder() -> Option<PathBuf> {
        path_variable("APPDATA").or_else(dirs::config_dir)
    }

    /// Courier with this mailbox and config, and all of this process's environment.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.arg("--db").arg(self.mailbox.database()).arg("--apps").arg(self.config_path());
        command
    }

    /// The folder that `variable` names, or else `folder` in the user's home.
    pub fn host_home(variable: &str, folder: &str) -> Option<PathBuf> {
        let home = path_variable(variable).or_else(|| Some(env::home_dir()?.join(folder)))?;
        std::path::absolute(home).ok()
    }
}

/// This program, by the path that it was started under. A package manager keeps that link, and
/// removes the version that it leads to.
fn own_program() -> Result<PathBuf> {
    let file = env::current_exe()
        .map_err(|cause| Error::other(format!("cannot find this program: {cause}")))?;
    let called = PathBuf::from(env::args_os().next().unwrap_or_default());
    let places: Vec<_> = if called.components().count() > 1 {
        std::path::absolute(called).into_iter().collect()
    } else {
        let folders = env::var_os("PATH").unwrap_or_default();
        env::split_paths(&folders).map(|folder| folder.join(&called)).collect()
    };
    let is_plain = |place: &PathBuf| {
        place.is_absolute() && place.components().all(|part| part != Component::ParentDir)
    };
    let leads_here =
        |place: &PathBuf| *place == file || place.is_file() && platform::canonical(place) == file;
    Ok(places.into_iter().filter(is_plain).find(leads_here).unwrap_or(file))
}

fn beside(program: &Path, name: &str) -> PathBuf {
    program.with_file_name(format!("{name}{}", env::consts::EXE_SUFFIX))
}

/// Where another of Courier's programs may lie: beside `program`, or beside the file that this link leads to.
pub fn companion_places(program: &Path, name: &str) -> [PathBuf; 2] {
    [beside(program, name), beside(&platform::canonical(program), name)]
}

pub fn companion(program: &Path, name: &str) -> Result<PathBuf> {
    companion_places(program, name).into_iter().find(|place| place.is_file()).ok_or_else(|| {
        Error::not_found(format!(
            "{name} is missing beside {}. Install Courier again, with all of its programs.",
            program.display()
        ))
    })
}

/// An empty variable counts as one that is not set.
pub fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn path_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

pub fn absolute(path: &Path) -> Result<PathBuf> {
    std::path::absolute(path).map_err(|cause| Error::file("resolve", path, cause))
}

/// A mailbox's canonical path, and the files that lie beside it.
#[derive(Clone, Debug)]
pub struct MailboxPaths {
    database: PathBuf,
}

impl MailboxPaths {
    pub fn new(path: &Path) -> Result<Self> {
        Ok(Self { database: platform::canonical(&absolute(path)?) })
    }

    pub fn database(&self) -> &Path {
        &self.database
    }

    pub fn folder(&self) -> &Path {
        self.database.parent().unwrap_or(&self.database)
    }

    pub(crate) fn write_ahead_log(&self) -> PathBuf {
        self.beside("-wal")
    }

    /// The database, its log of writes, and the index of that log.
    pub(crate) fn database_files(&self) -> [PathBuf; 3] {
        [self.database().to_owned(), self.write_ahead_log(), self.beside("-shm")]
    }

    pub fn log(&self) -> PathBuf {
        self.beside(".log")
    }

    /// Holds snapshots and scratch worktrees while they are in use.
    pub fn scratch(&self) -> PathBuf {
        self.beside(".scratch")
    }

    pub fn attachments(&self) -> PathBuf {
        self.beside(".files")
    }

    /// Holds the pieces of files from other machines, until their letters come.
    pub fn incoming(&self) -> PathBuf {
        self.beside(".incoming")
    }

    /// Exists from `courier worker --stop` until a typed command starts a worker.
    pub(crate) fn stop_marker(&self) -> PathBuf {
        self.beside(".stopped")
    }

    /// What an HTTP client must show.
    pub fn token(&self) -> PathBuf {
        self.beside(".token")
    }

    /// The modes and server switches that were changed at run time.
    pub fn workspace_choices(&self) -> PathBuf {
        self.beside(".workspace")
    }

    /// Why the last worker could not start.
    pub(crate) fn start_failure(&self) -> PathBuf {
        self.beside(".failed")
    }

    pub(crate) fn beside(&self, suffix: &str) -> PathBuf {
        let mut path = self.database.clone().into_os_string();
        path.push(suffix);
        path.into()
    }
}
