//! What every verb is given besides its arguments.

use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use courier_core::agents::{NewAgent, Recipe, Record, Starting};
use courier_core::config::Config;
use courier_core::mailbox::{Staged, View};
use courier_core::model::Attachment;
use courier_core::{ErrorCode, MessageId, RequestKey, Result, Setup};

use super::Who;
use crate::memory::Outbox;
use crate::runtime::presence::Present;
use crate::runtime::{Attendance, Worker, blocking};

/// The length of an id that Courier has made: `msg_` and 32 hex digits.
const WHOLE_ID_BYTES: usize = MessageId::PREFIX.len() + 32;

/// The launcher's functions of these names. The binary hands them in, since this crate may not depend on the launcher.
#[derive(Clone, Copy)]
pub struct Launcher {
    pub spawn: Spawn,
    pub staff: fn(&Setup, Vec<Recipe>, Starting) -> Result<Vec<Record>>,
}

type Spawn = fn(&Setup, NewAgent, Command, fn(&str)) -> Result<Record>;

/// What the verbs work with.
pub struct Services {
    pub worker: Arc<Worker>,
    pub(super) outbox: Arc<Outbox>,
    pub(super) launcher: Launcher,
    /// Held to stop the agents of a plan that has ended, and to open a plan again, so that the one cannot undo the other.
    pub plans_turn: tokio::sync::Mutex<()>,
}

impl Services {
    pub fn new(worker: Arc<Worker>, outbox: Arc<Outbox>, launcher: Launcher) -> Arc<Self> {
        Arc::new(Self { worker, outbox, launcher, plans_turn: Default::default() })
    }
}

/// One request, as its door has understood it.
#[derive(Clone)]
pub struct Call {
    pub services: Arc<Services>,
    pub who: Who,
    /// The same for every repeat of the request, so that a repeat has no second effect.
    pub key: RequestKey,
    /// The config file that the client has named, if any.
    pub named_config: Option<PathBuf>,
}

/// What a verb keeps for its client after the reply. The socket keeps it until the client's next
/// request has been served, or the client has gone.
#[derive(Default)]
pub struct Reserved {
    /// Messages that no other hook may pass on meanwhile.
    pub _leased: Vec<Present<MessageId>>,
    /// Messages that no prune may remove meanwhile.
    pub awaited: Vec<Present<MessageId>>,
    pub attendance: Option<Attendance>,
}

impl Call {
    /// A call with a new key, for something that no client will repeat.
    pub fn unrepeated(services: &Arc<Services>, who: Who, named_config: Option<PathBuf>) -> Self {
        Self { services: services.clone(), who, key: RequestKey::generate(), named_config }
    }

    pub fn worker(&self) -> &Arc<Worker> {
        &self.services.worker
    }

    /// The config that judges this call.
    pub fn config(&self) -> Result<Arc<Config>> {
        self.worker().settings.of_client(self.named_config.as_deref())
    }

    pub fn config_file(&self) -> PathBuf {
        self.worker().settings.file_of_client(self.named_config.as_deref())
    }

    /// The whole id of the message that `start` begins. An unknown one is returned as it is: the
    /// verb's effect refuses it, unless this is a repeat whose outcome is stored.
    pub(super) fn whole_id(&self, start: MessageId) -> Result<MessageId> {
        if start.as_str().len() == WHOLE_ID_BYTES {
            return Ok(start);
        }
        self.worker().read(|view| match view.resolve_message(&start) {
            // An imported id may be whole, and yet be the start of another.
            Err(error)
                if error.code == ErrorCode::NotFound || view.find_status(&start)?.is_some() =>
            {
                Ok(start)
            }
            resolved => resolved,
        })
    }

    pub(super) fn whole_ids(&self, starts: Vec<MessageId>) -> Result<Vec<MessageId>> {
        starts.into_iter().map(|start| self.whole_id(start)).collect()
    }

    /// The same for a message that the caller has received. A person is told that an id is unknown.
    /// An agent is not told whether it is unknown or another session's.
    pub(super) fn received_id(&self, start: MessageId) -> Result<MessageId> {
        match self.who {
            Who::Tool(_) => self.whole_id(start),
            Who::Operator | Who::Script(_) => {
                self.worker().read(|view| view.resolve_message(&start))
            }
        }
    }

    /// Copies files to where the mailbox can take them over as attachments.
    ///
    /// A client may repeat a request after deleting its files. `first_time` then gives what the
    /// first request attached, and the mailbox's own copy stands in for each file that is gone. So
    /// the mailbox still judges whether the content is the same.
    pub(super) async fn stage(
        &self,
        mut sources: Vec<PathBuf>,
        first_time: impl FnOnce(&View) -> Result<Vec<Attachment>>,
    ) -> Result<Vec<Staged>> {
        if sources.is_empty() {
            return Ok(Vec::new());
        }
        let kept = self.worker().read(first_time)?;
        let paths = self.worker().paths.clone();
        blocking(move || {
            for (source, copy) in sources.iter_mut().zip(kept) {
                if !source.exists() && source.file_name() == copy.path.file_name() {
                    *source = copy.path;
                }
            }
            Staged::copy_all(&paths, &sources)
        })
        .await?
    }
}
