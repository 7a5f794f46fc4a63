//! The keepers' records. Once a keeper runs, only it writes its own.

use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{fs, thread};

use super::{Address, AgentId, KEEPER_VARIABLE, KeeperRequest, Record, State};
use crate::lock::{HeldLock, Lock};
use crate::mailbox::{Durability, View};
use crate::model::Session;
use crate::{Alias, Error, MailboxPaths, Result, Timestamp, platform, text};

/// How long a record may be without a keeper before that counts as a failure.
const START_SECONDS: f64 = 30.0;
const STOP_PATIENCE: Duration = Duration::from_secs(20);
/// The holder may have to stop a failed agent first.
const LOCK_PATIENCE: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

#[derive(Clone)]
pub struct Roster {
    mailbox: MailboxPaths,
}

impl Roster {
    pub fn of(mailbox: &MailboxPaths) -> Self {
        Self { mailbox: mailbox.clone() }
    }

    pub fn folder(&self) -> PathBuf {
        self.mailbox.beside(".agents")
    }

    pub fn address(&self, id: &AgentId) -> Result<Address> {
        Address::at(&self.folder().join(id.as_str()))
    }

    /// Held from counting the agents to adding one.
    pub fn lock(&self) -> Result<HeldLock> {
        Lock::Roster.acquire_within(&self.mailbox, LOCK_PATIENCE)?.ok_or_else(|| {
            let holder = Lock::Roster.holder(&self.mailbox);
            let pid = holder.map(|pid| format!(" (process {pid})")).unwrap_or_default();
            Error::other(format!(
                "another Courier{pid} has been adding an agent for {LOCK_PATIENCE:?}. End it, then try again."
            ))
        })
    }

    pub fn store(&self, record: &Record) -> Result<()> {
        let (path, bytes) = (self.file(&record.id), serde_json::to_vec(record)?);
        platform::create_private_folder(&self.folder())
            .and_then(|()| platform::replace_file(&path, &bytes, Durability::Unsynced))
            .map_err(|cause| Error::file("write", &path, cause))
    }

    pub fn has_record(&self, id: &AgentId) -> bool {
        self.file(id).exists()
    }

    pub fn forget(&self, id: &AgentId) -> Result<()> {
        self.address(id).map(|address| address.remove_files())
    }

    /// A keeper that was killed could not say so in its record.
    pub fn get(&self, id: &AgentId) -> Result<Option<Record>> {
        // The lock comes first: a keeper writes its last word before it lets go.
        let is_kept = self.address(id)?.is_kept()?;
        let bytes = fs::read(self.file(id)).unwrap_or_default();
        let Ok(mut record) = serde_json::from_slice::<Record>(&bytes) else { return Ok(None) };
        let age = Timestamp::now().seconds_since(record.started_at);
        let awaits_keeper = record.state == State::Starting && age < START_SECONDS;
        if record.is_live() && !is_kept && !awaits_keeper {
            let cause = "the process that kept its terminal has ended".into();
            record.state = State::Failed { cause, screen: String::new() };
        }
        Ok(Some(record))
    }

    /// The oldest first.
    pub fn all(&self) -> Result<Vec<Record>> {
        let files = fs::read_dir(self.folder()).into_iter().flatten().flatten();
        let ids =
            files.filter_map(|file| file.file_name().to_str()?.strip_suffix(".json")?.parse().ok());
        let mut records =
            ids.filter_map(|id| self.get(&id).transpose()).collect::<Result<Vec<_>>>()?;
        records.sort_by(|one, other| one.started_at.0.total_cmp(&other.started_at.0));
        Ok(records)
    }

    /// The agent in which the session was last seen.
    pub fn hosting(&self, session: &Session) -> Result<Option<Record>> {
        let host = &session.endpoint.host;
        Ok(self.all()?.into_iter().find(|record| host.is_some() && record.host == *host))
    }

    /// By an alias or the name of its session, or else by what `courier agents` calls it.
    pub fn find(&self, view: &View, name: &Alias) -> Result<Record> {
        let bound = view.binding(name).ok().map(|binding| view.session(&binding.session()));
        if let Some(session) = bound.transpose()?.flatten() {
            if let Some(record) = self.hosting(&session)? {
                return Ok(record);
            }
            let is_its_own = |record: &Record| {
                record.recipe.session_id.as_ref().is_none_or(|id| *id == session.session_id)
            };
            if session.online
                && let Some(former) = self
                    .all()?
                    .iter()
                    .rfind(|record| record.label() == name.as_str())
                    .filter(|record| !is_its_own(record))
            {
                return Err(Error::refused(format!(
                    "`{name}` now names {}, which Courier did not start. The agent that had the alias is {}.",
                    session.key(),
                    former.id.as_str()
                )));
            }
        }
        let all = self.all()?;
        let is_named =
            |record: &&Record| [record.label(), record.id.as_str()].contains(&name.as_str());
        all.iter().rfind(is_named).cloned().ok_or_else(|| {
            let suggestion = text::suggestion(name.as_str(), all.iter().map(Record::label));
            Error::not_found(format!(
                "`{name}` is not an agent that Courier started.{suggestion} `courier agents` lists those."
            ))
        })
    }

    /// Ends the agent and all that it started, and removes its record.
    pub fn stop(&self, record: &Record) -> Result<()> {
        let (address, began) = (self.address(&record.id)?, Instant::now());
        while address.is_kept()? && began.elapsed() < STOP_PATIENCE {
            // A keeper that is starting or ending does not answer.
            let _ = address.ask::<()>(KeeperRequest::Stop);
            thread::sleep(POLL_INTERVAL);
        }
        // The keeper has done this, unless it hangs or was killed.
        platform::end_family(record.process.as_ref(), KEEPER_VARIABLE, address.path());
        self.forget(&record.id)
    }

    fn file(&self, id: &AgentId) -> PathBuf {
        self.folder().join(format!("{}.json", id.as_str()))
    }
}
