//! Running one `git` command, and reading what it says.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, iter};

use tempfile::TempDir;

use super::ObjectId;
use crate::command::clean_command;
use crate::{Error, Result, platform, poll, text};

const PATIENCE: Duration = Duration::from_secs(600);
const BETWEEN_LOOKS: Duration = Duration::from_millis(2);
/// A list of a million paths fits.
const MOST_OUTPUT_BYTES: usize = 128 << 20;
const ERROR_CHARS: usize = 300;

/// For every command. One thread keeps its cost equal to its time, which the search for collisions goes by.
const SETTINGS: [(&str, &str); 8] = [
    ("core.hooksPath", "/dev/null"),
    ("core.fsmonitor", "false"),
    ("core.splitIndex", "false"),
    ("core.preloadIndex", "false"),
    ("core.quotePath", "false"),
    ("core.safecrlf", "false"),
    ("index.threads", "1"),
    ("submodule.recurse", "false"),
];

const VARIABLES: [(&str, &str); 7] = [
    // Without this, `git status` writes to the index.
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("GIT_NO_LAZY_FETCH", "1"),
    ("GIT_NO_REPLACE_OBJECTS", "1"),
    ("GIT_AUTHOR_NAME", "Courier"),
    ("GIT_AUTHOR_EMAIL", "courier@localhost"),
    ("GIT_COMMITTER_NAME", "Courier"),
    ("GIT_COMMITTER_EMAIL", "courier@localhost"),
];

/// How this process starts `git`.
#[derive(Clone, Debug)]
pub struct Git {
    /// A PATH to look in before this process's own.
    pub search_path: Option<String>,
    /// Where snapshots and scratch worktrees lie while they are needed.
    pub scratch: PathBuf,
    /// Applied to each command last.
    pub prepare: fn(&mut Command),
}

impl Default for Git {
    /// For a typed command or the console.
    fn default() -> Self {
        Self { search_path: None, scratch: env::temp_dir(), prepare: |_| {} }
    }
}

impl Git {
    /// A private folder, which is deleted when it is dropped.
    pub fn scratch_folder(&self) -> Result<TempDir> {
        platform::create_private_folder(&self.scratch)
            .and_then(|()| TempDir::with_prefix_in("courier-", &self.scratch))
            .map_err(|cause| Error::file("write in", &self.scratch, cause))
    }

    fn path(&self) -> Option<OsString> {
        let lists = self.search_path.iter().map(OsString::from).chain(env::var_os("PATH"));
        // A relative entry would find a `git` among the agent's own files.
        let folders = lists.flat_map(|list| env::split_paths(&list).collect::<Vec<_>>());
        env::join_paths(folders.filter(|folder| folder.is_absolute())).ok()
    }
}

/// A command that is ready to run.
pub(super) struct Invocation {
    command: Command,
    /// As in "`git status` in /shop".
    name: String,
    input: Vec<u8>,
}

pub(super) struct Output {
    /// Exit code 0, and not 1. Any other code is an error, and never an answer.
    pub is_yes: bool,
    pub bytes: Vec<u8>,
    pub is_cut: bool,
    complaint: String,
}

impl Invocation {
    pub fn new(
        git: &Git,
        folder: &Path,
        overrides: &[(String, String)],
        arguments: &[&str],
    ) -> Self {
        let mut command = clean_command(Path::new("git"));
        command
            .args(arguments)
            .current_dir(folder)
            .envs(VARIABLES)
            .envs(git.path().map(|path| ("PATH", path)));
        let overrides = overrides.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let settings: Vec<_> = SETTINGS.into_iter().chain(overrides).collect();
        command.env("GIT_CONFIG_COUNT", settings.len().to_string());
        for (index, (name, value)) in settings.into_iter().enumerate() {
            command
                .env(format!("GIT_CONFIG_KEY_{index}"), name)
                .env(format!("GIT_CONFIG_VALUE_{index}"), value);
        }
        (git.prepare)(&mut command);
        let name = format!("`git {}` in {}", arguments.first().unwrap_or(&""), folder.display());
        Self { command, name, input: Vec::new() }
    }

    pub fn with_variable(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Gives it these paths on stdin, each ended by a NUL.
    pub fn with_paths<'a>(mut self, paths: impl Iterator<Item = &'a [u8]>) -> Self {
        self.input = paths.flat_map(|path| path.iter().copied().chain(iter::once(0))).collect();
        self
    }

    /// What it prints, which must be a success.
    pub fn bytes(self) -> Result<Vec<u8>> {
        let name = self.name.clone();
        match self.output(MOST_OUTPUT_BYTES)? {
            Output { is_cut: true, .. } => Err(failure(&name, "it printed over 128 MiB")),
            Output { is_yes: false, complaint, .. } => Err(failure(&name, &complaint)),
            Output { bytes, .. } => Ok(bytes),
        }
    }

    pub fn line(self) -> Result<String> {
        self.bytes().map(|bytes| line_of(&bytes))
    }

    pub fn id(self) -> Result<ObjectId> {
        self.line()?.try_into()
    }

    /// For a command with `-z`.
    pub fn items(self) -> Result<Vec<String>> {
        self.bytes().map(|bytes| items_of(&bytes))
    }

    /// For a command that says no with exit code 1.
    pub fn answer(self) -> Result<Option<String>> {
        let output = self.output(MOST_OUTPUT_BYTES)?;
        Ok(output.is_yes.then(|| line_of(&output.bytes)))
    }

    pub fn optional_id(self) -> Result<Option<ObjectId>> {
        self.answer()?.map(ObjectId::try_from).transpose()
    }

    /// Keeps the first `most` bytes of what it prints.
    pub fn output(mut self, most: usize) -> Result<Output> {
        self.run(most).map_err(|cause| failure(&self.name, &cause.to_string()))
    }

    /// Its streams are files, so that nothing has to be read while it runs.
    fn run(&mut self, most: usize) -> io::Result<Output> {
        let [input, printed, errors] = [(); 3].map(|()| tempfile::tempfile());
        let (mut input, printed, errors) = (input?, printed?, errors?);
        input.write_all(&self.input).and_then(|()| input.rewind())?;
        self.command.stdin(input).stdout(printed.try_clone()?).stderr(errors.try_clone()?);
        let mut child = self.command.spawn().map_err(|cause| {
            io::Error::other(format!("{cause}. Courier needs git 2.38 or later on the PATH"))
        })?;
        let Some(status) = poll::until(PATIENCE, BETWEEN_LOOKS, || child.try_wait().transpose())
        else {
            child.kill().and_then(|()| child.wait())?;
            return Err(io::Error::other("it did not end within ten minutes"));
        };
        let complaint = line_of(&start_of(&errors, 4 * ERROR_CHARS)?);
        let complaint = text::one_line(text::cut(&complaint, ERROR_CHARS));
        match status?.code() {
            Some(code @ (0 | 1)) => Ok(Output {
                is_yes: code == 0,
                bytes: start_of(&printed, most)?,
                is_cut: printed.metadata()?.len() > most as u64,
                complaint,
            }),
            _ => Err(io::Error::other(complaint)),
        }
    }
}

impl Output {
    pub fn complaint(&self) -> &str {
        &self.complaint
    }
}

fn start_of(mut file: &File, most: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind().and_then(|()| file.take(most as u64).read_to_end(&mut bytes)).map(|_| bytes)
}

fn line_of(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches(['\r', '\n']).to_owned()
}

pub(super) fn items_of(bytes: &[u8]) -> Vec<String> {
    String::from_utf8_lossy(bytes).split_terminator('\0').map(str::to_owned).collect()
}

fn failure(name: &str, cause: &str) -> Error {
    Error::other(format!("{name} failed: {}.", cause.trim_end_matches('.')))
}
