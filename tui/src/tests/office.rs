//! A mailbox with something of everything in it.

use std::cell::RefCell;
use std::time::Duration;

use courier_core::mailbox::{
    Durability, Mailbox, NewMessage, Outcome, Reader, Sighting, Tx, View, WakeOutcome,
};
use courier_core::model::{
    Caller, Endpoint, HoldReason, Identity, Party, ResultKind, Route, Signal, WakeOptions,
};
use courier_core::protocol::{BindRequest, Folder, Offer, Version, WorkerInfo};
use courier_core::{Harness, MailboxPaths, MessageId, RequestKey, Result, SessionKey, Timestamp};
use tempfile::TempDir;

const HOSTILE: &str = "\x1b]0;owned\x07\x1b[2J \u{202e}gpj.exe";

pub struct Office {
    mailbox: RefCell<Mailbox>,
    paths: MailboxPaths,
    ids: RefCell<Vec<MessageId>>,
    opened: Timestamp,
    _folder: TempDir,
}

pub fn session(name: &str) -> SessionKey {
    let harness = if name.len().is_multiple_of(2) { Harness::Codex } else { Harness::Kimi };
    SessionKey::new(harness, format!("s-{name}").parse().unwrap())
}

impl Office {
    pub fn empty() -> Self {
        let folder = TempDir::new().unwrap();
        let paths = MailboxPaths::new(&folder.path().join("mailbox")).unwrap();
        let mailbox = Mailbox::open(&paths).unwrap().into();
        Self { mailbox, paths, ids: RefCell::default(), opened: Timestamp::now(), _folder: folder }
    }

    pub fn busy() -> Self {
        let mut office = Self::empty();
        office.write(|tx| {
            let titles = [
                ("lead", "Ship uploads"),
                ("reviewer", "Code review"),
                ("writer", "文档 📚"),
                ("deploy", HOSTILE),
                ("tester", "Test runs"),
                ("flaky", "Benchmarks"),
                ("quiet", "Release notes"),
            ];
            for (name, title) in titles {
                open(tx, name, title)?;
                bind(tx, name, name)?;
            }
            open(tx, "spare", "A fresh session")?;
            office.finished_work(tx)?;
            office.stuck_work(tx)?;
            office.ids.borrow().iter().try_for_each(|id| tx.mark_read(&session("lead").into(), id))
        });
        office.opened = office.read(|view| view.events_after(0, 1))[0].at;
        office
    }

    /// A stalled task with progress and a question, and a task that comes after it.
    pub fn delegating() -> Self {
        let mut office = Self::empty();
        office.write(|tx| {
            for name in ["lead", "coder", "tester"] {
                open(tx, name, name)?;
                bind(tx, name, name)?;
            }
            let coder = Caller::asserted(session("coder"));
            let task = office.send(tx, "coder", "Stream the chunks.")?;
            finish(tx, "coder", &task, None)?;
            tx.report_progress(&RequestKey::generate(), &coder, &task, "Half of it is done.")?;
            office.send_with(tx, "tester", "Test the streaming.", |message| NewMessage {
                after: vec![task.clone()],
                ..message
            })?;
            let question = |message| NewMessage {
                reply_to: Some(task.clone()),
                sender: coder,
                wake: None,
                ..message
            };
            office.send_with(tx, "lead", "Which chunk size?", question)?;
            tx.record_signal(&session("coder"), Signal::Ended, "SessionEnd", None)?;
            tx.mark_read(&session("lead").into(), &task)
        });
        office.opened = office.read(|view| view.events_after(0, 1))[0].at;
        office
    }

    fn finished_work(&self, tx: &Tx) -> Result<()> {
        let id = self.send(tx, "reviewer", "Review src/upload.rs.\nMind the retry loop. 👩‍💻")?;
        finish(tx, "reviewer", &id, Some((ResultKind::Completed, "延迟从未重置。One bug.")))?;
        let id = self.send(tx, "tester", HOSTILE)?;
        finish(tx, "tester", &id, Some((ResultKind::Failed, HOSTILE)))?;
        let id = self.send(tx, "reviewer", "Check 100% of the chunk index.")?;
        finish(tx, "reviewer", &id, None)?;
        tx.record_signal(&session("tester"), Signal::Stopped, "Stop", None)
    }

    fn stuck_work(&self, tx: &Tx) -> Result<()> {
        let held = |reason, cause: &str| WakeOutcome::Held(reason, cause.into());
        let refused = WakeOutcome::Failed("the connection was refused".into());
        self.send(
            tx,
            "writer",
            "把快速开始翻译成中文，保留所有命令和链接，并更新目录与截图说明。",
        )?;
        let draft = held(HoldReason::Draft, "the user has an unsent draft in the composer");
        tx.skip_wake(&session("writer").into(), &draft, &[])?;
        self.send(tx, "deploy", "Deploy to staging.")?;
        let unsure =
            held(HoldReason::Uncertain, "the wake may or may not have reached the session");
        wake(tx, "deploy", &unsure, &[])?;
        self.send(tx, "quiet", "Draft the release notes.")?;
        wake(tx, "quiet", &WakeOutcome::Submitted { priority_action: None }, &[])?;
        tx.flag_unfetched(&session("quiet").into())?;
        self.send(tx, "flaky", "Run the benchmarks.")?;
        wake(tx, "flaky", &refused, &[])?;
        self.send(tx, "tester", "Run the upload tests.")?;
        wake(tx, "tester", &refused, &[Duration::from_millis(130_500)])
    }

    pub fn send(&self, tx: &Tx, alias: &str, body: &str) -> Result<MessageId> {
        self.send_with(tx, alias, body, |message| message)
    }

    pub fn send_with(
        &self,
        tx: &Tx,
        alias: &str,
        body: &str,
        adjust: impl FnOnce(NewMessage) -> NewMessage,
    ) -> Result<MessageId> {
        let sender = Caller { party: session("lead").into(), identity: Identity::Verified };
        let wake = Some(WakeOptions::with_priority(!body.contains("later")));
        let message = NewMessage { wake, ..NewMessage::task(alias.parse()?, body.into(), sender) };
        let id = tx.send(&RequestKey::generate(), adjust(message))?.remove(0).message.id;
        self.ids.borrow_mut().push(id.clone());
        Ok(id)
    }

    pub fn write(&self, change: impl FnOnce(&Tx) -> Result<()>) {
        let mut mailbox = self.mailbox.borrow_mut();
        mailbox
            .commit(Durability::Unsynced, |batch| {
                batch.apply(change).unwrap();
                batch.apply(index).unwrap()
            })
            .unwrap();
    }

    pub fn read<T>(&self, queries: impl FnOnce(&View) -> Result<T>) -> T {
        Reader::open(&self.paths).unwrap().read(queries).unwrap()
    }

    /// The id of the message that was sent after `earlier` others.
    pub fn id(&self, earlier: usize) -> String {
        self.ids.borrow()[earlier].to_string()
    }

    /// A whole number of the sparkline's slots after everything happened.
    pub fn now(&self) -> Timestamp {
        self.opened.after(Duration::from_secs(100))
    }

    pub fn worker(&self) -> WorkerInfo {
        let (version, started_at) = (Version::current(), self.opened);
        WorkerInfo { pid: 4242, version, started_at, config: "apps.toml".into(), supervised: false }
    }

    pub fn with_steady_ids(&self, screen: String) -> String {
        let events = self.read(|view| view.events_after(0, 1_000));
        let notices = events.iter().filter_map(|event| event.message_id.as_ref());
        self.ids.borrow().iter().chain(notices).zip(1..).fold(screen, |screen, (id, number)| {
            let steady = format!("msg_{number:08}{:024}", 0);
            screen.replace(id.as_str(), &steady).replace(id.short(), &steady[..id.short().len()])
        })
    }
}

fn index(tx: &Tx) -> Result<()> {
    while tx.index_is_behind()? {
        tx.index_step()?;
    }
    Ok(())
}

fn open(tx: &Tx, name: &str, title: &str) -> Result<()> {
    let sighting = Sighting {
        title: Some(title.into()),
        folder: Some(Folder::Project(format!("/projects/{name}"))),
        endpoint: Some(Endpoint::default()),
    };
    tx.see_session(&session(name), &sighting)
}

pub fn bind(tx: &Tx, alias: &str, name: &str) -> Result<()> {
    let (alias, session) = (alias.parse()?, session(name));
    let request = BindRequest { alias, session, title: None, replace: true, expect_revision: None };
    tx.bind(&RequestKey::generate(), &request, &Party::Operator).map(drop)
}

pub fn wake(tx: &Tx, name: &str, outcome: &WakeOutcome, pauses: &[Duration]) -> Result<()> {
    tx.begin_wake(&session(name).into(), Route::KimiRest, false)?;
    tx.end_wake(&session(name).into(), outcome, pauses).map(drop)
}

/// Wakes, delivers and acknowledges; and returns the result, if one is given.
pub fn finish(
    tx: &Tx,
    name: &str,
    id: &MessageId,
    result: Option<(ResultKind, &str)>,
) -> Result<()> {
    wake(tx, name, &WakeOutcome::Submitted { priority_action: None }, &[])?;
    let caller = Caller::asserted(session(name));
    let offer =
        Offer { party: session(name).into(), messages: vec![id.clone()], at: Timestamp::now() };
    tx.confirm(&offer, None)?;
    tx.acknowledge(&caller, id)?;
    let Some((kind, text)) = result else { return Ok(()) };
    tx.finish(&caller, id, Outcome { kind, text: text.into(), attachments: Vec::new() }).map(drop)
}
