//! Reading harness-courier's data, without changing a byte of it.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rusqlite::Connection;
use serde_json::Value;
use tempfile::TempDir;

use crate::lock::open_unless_locked;
use crate::mailbox::attachments::staging_folder;
use crate::{Error, MailboxPaths, Result, text};

const DATABASE: &str = "bridge.sqlite3";
const JOURNAL_BYTES: usize = 64 * 1024;
const COPY_ATTEMPTS: u32 = 5;

/// Where an installation keeps its files.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct LegacyFiles {
    pub database: PathBuf,
    /// It stays in the default data folder even when the database was put elsewhere.
    pub journals: Option<PathBuf>,
    pub policy: Option<PathBuf>,
    pub config: Option<PathBuf>,
}

impl LegacyFiles {
    /// `path` is the database, its folder, or the checkout or package around that.
    pub fn locate(path: &Path) -> Result<Self> {
        let candidates = [path.to_owned(), path.join("data"), path.join("bridge").join("data")]
            .map(|folder| folder.join(DATABASE));
        let database = [path.to_owned()]
            .into_iter()
            .chain(candidates)
            .find(|file| file.is_file())
            .ok_or_else(|| {
                Error::not_found(format!(
                    "there is no {DATABASE} at {}. Name that file, or harness-courier's folder.",
                    path.display()
                ))
            })?;
        let data = database.parent().unwrap_or(path);
        let checkout = data.ancestors().nth(2).filter(|_| data.ends_with("bridge/data"));
        let existing = |path: PathBuf| path.exists().then_some(path);
        Ok(Self {
            journals: existing(data.join("background-delivery")),
            policy: existing(data.join("delivery-policy.json")),
            config: [Some(path), checkout]
                .into_iter()
                .flatten()
                .find_map(|folder| existing(folder.join("apps.toml"))),
            database: database.clone(),
        })
    }
}

/// What a journal proves about a wake.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Journal {
    Submitted,
    /// Typing began; an unreadable journal proves no less.
    Begun,
}

/// A private copy of the database, and the journals. SQLite writes beside a file even to read it.
pub struct LegacySnapshot {
    pub(super) connection: Connection,
    pub(super) journals: HashMap<String, Journal>,
    _copy: TempDir,
}

impl LegacySnapshot {
    pub fn take(files: &LegacyFiles, mailbox: &MailboxPaths) -> Result<Self> {
        let copy = staging_folder(mailbox)
            .and_then(TempDir::new_in)
            .map_err(|cause| Error::file("write to", mailbox.folder(), cause))?;
        let database = copy.path().join(DATABASE);
        copy_at_rest(&files.database, &database)?;
        let connection = Connection::open(database)?;
        let sql = "SELECT count(*) = 3 AND (SELECT * FROM pragma_quick_check(1)) = 'ok' FROM sqlite_schema
                   WHERE name IN ('peers', 'bindings', 'messages')";
        if !connection.query_row(sql, [], |row| row.get(0)).unwrap_or(false) {
            let path = files.database.display();
            return Err(Error::invalid(format!(
                "{path} is damaged, or is not harness-courier's database. Nothing was imported."
            )));
        }
        let journals =
            files.journals.as_deref().map(read_journals).transpose()?.unwrap_or_default();
        Ok(Self { connection, journals, _copy: copy })
    }

    pub(super) fn has_table(&self, name: &str) -> Result<bool> {
        Ok(self.connection.table_exists(None, name)?)
    }
}

/// Copies the file and its log, and again if a running harness-courier wrote to either meanwhile.
fn copy_at_rest(from: &Path, to: &Path) -> Result<()> {
    let (from, to) = (MailboxPaths::new(from)?, MailboxPaths::new(to)?);
    let pairs = [
        (from.database().to_owned(), to.database().to_owned()),
        (from.write_ahead_log(), to.write_ahead_log()),
    ];
    let stamp = |path: &Path| -> Option<(u64, SystemTime)> {
        fs::metadata(path).ok().and_then(|file| Some((file.len(), file.modified().ok()?)))
    };
    let stamps = || pairs.each_ref().map(|(source, _)| stamp(source));
    for _ in 0..COPY_ATTEMPTS {
        let before = stamps();
        for (source, copy) in &pairs {
            // Not `fs::copy`, which would carry over a read-only mode.
            let copied = fs::File::create(copy).and_then(|mut copy| match source.exists() {
                true => std::io::copy(&mut open_unless_locked(source)?, &mut copy),
                false => Ok(0),
            });
            copied.map_err(|cause| Error::file("copy", source, cause))?;
        }
        if stamps() == before {
            return Ok(());
        }
    }
    Err(Error::refused(
        "harness-courier keeps writing to its database. Quit the agents that use it, and import again.",
    ))
}

/// A message has `<id>.json`, and `<id>.recovery-1.json` after a manual re-send.
fn read_journals(folder: &Path) -> Result<HashMap<String, Journal>> {
    let mut journals = HashMap::new();
    for file in fs::read_dir(folder).map_err(|cause| Error::file("read", folder, cause))? {
        let path = file.map_err(|cause| Error::file("read", folder, cause))?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let Some((id, _)) = name.split_once('.').filter(|_| name.ends_with(".json")) else {
            continue;
        };
        let record = text::read_file(&path, JOURNAL_BYTES)
            .ok()
            .and_then(|text| serde_json::from_str::<Value>(&text).ok());
        let known = journals.entry(id.to_owned()).or_insert(Journal::Submitted);
        if record.is_none_or(|record| record["phase"] != "submitted") {
            *known = Journal::Begun;
        }
    }
    Ok(journals)
}
