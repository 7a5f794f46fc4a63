//! A stand-in at work.

use std::cell::LazyCell;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use courier_core::wake::{ACKNOWLEDGE_TOOL, RECEIVE_TOOL, RESULT_TOOL};
use courier_core::{Error, MessageId, Result, SessionKey, Setup, locked};
use courier_hooks::StandIn;
use courier_worker::stand_in::Door;
use serde_json::{Value, json};

use super::cast::{self, Manner, Part, Snag, Task};

const SEND_TOOL: &str = "courier_send_message";
/// A stand-in reports its progress on work that takes this long.
const WORTH_A_REPORT: Duration = Duration::from_secs(3);

/// Once dismissed, it starts no more processes, whichever thread holds it. One that started later
/// would bring back the demo's folder, or its worker.
#[derive(Clone)]
pub struct Actor {
    session: SessionKey,
    host: Arc<Mutex<Option<StandIn>>>,
}

impl Actor {
    /// Opens the session, and answers its wakes on a thread of its own.
    pub fn enter(part: &Part, manner: Manner, setup: &Setup, home: &Path) -> Result<Self> {
        let session = part.session()?;
        let door = Door::open(home, &session.session_id)
            .map_err(|cause| Error::file("open a port in", home, cause))?;
        let host = StandIn::open(setup, home, session.clone(), part.title)?;
        let actor = Self { session, host: Arc::new(Mutex::new(Some(host))) };
        let answering = actor.clone();
        thread::spawn(move || answering.answer_wakes(&door, manner));
        Ok(actor)
    }

    pub fn dismiss(&self) {
        locked(&self.host).take();
    }

    pub fn call(&self, tool: &str, arguments: Value) -> Result<Value> {
        self.with_host(|host| host.call(tool, arguments))
    }

    pub fn bind(&self, part: &Part) -> Result<()> {
        let SessionKey { harness, session_id } = part.session()?;
        let target = json!({"alias": part.alias, "harness": harness, "session_id": session_id});
        self.call("courier_bind_target", target).map(drop)
    }

    pub fn send(&self, part: &Part, task: &Task) -> Result<MessageId> {
        let status = self.call(SEND_TOOL, json!({"alias": part.alias, "body": task.body}))?;
        Ok(serde_json::from_value(status["id"].clone())?)
    }

    pub fn rest(&self) -> Result<()> {
        self.with_host(|host| host.end_turn())
    }

    fn with_host<T>(&self, act: impl FnOnce(&mut StandIn) -> Result<T>) -> Result<T> {
        let mut host = locked(&self.host);
        act(host.as_mut().ok_or_else(|| Error::other("the demo has ended"))?)
    }

    fn answer_wakes(&self, door: &Door, mut manner: Manner) {
        let first_knock = LazyCell::new(Instant::now);
        let draft = manner.draft;
        let has_draft = || first_knock.elapsed() < draft;
        let knocks = std::iter::from_fn(|| door.next_wake(has_draft).ok());
        for wake in knocks.skip(manner.drops_a_wake.into()).filter_map(|knock| knock.take().ok()) {
            // A turn that fails shows in the mailbox as a task with no result.
            let _ = self.take_turn(&wake, manner.work, manner.snag.take());
        }
    }

    fn take_turn(&self, wake: &str, work: Duration, mut snag: Option<Snag>) -> Result<()> {
        self.with_host(|host| host.begin_turn(wake))?;
        let mail =
            self.call(RECEIVE_TOOL, json!({"caller_session_id": self.session.session_id}))?;
        // Results and notices need no answer.
        for message in mail.as_array().into_iter().flatten().filter(|mail| mail["kind"] == "task") {
            let id = &message["id"];
            self.call(ACKNOWLEDGE_TOOL, json!({"message_id": id}))?;
            let mut result = cast::scripted_result(message["body"].as_str().unwrap_or_default());
            match snag.take() {
                Some(Snag::UsageLimit) => return self.with_host(|host| host.meet_limit()),
                Some(Snag::Question(question)) => {
                    let question = json!({"alias": "operator", "body": question, "reply_to": id});
                    return self.call(SEND_TOOL, question).and_then(|_| self.rest());
                }
                Some(Snag::Permission(command)) if !self.is_permitted(command)? => {
                    result = Err("The permission to run the command was denied.");
                }
                Some(Snag::Permission(_)) | None => {}
            }
            self.work_on(id, work)?;
            let (kind, body) = match result {
                Ok(body) => ("completed", body),
                Err(body) => ("failed", body),
            };
            self.call(RESULT_TOOL, json!({"message_id": id, "body": body, "result_kind": kind}))?;
        }
        self.rest()
    }

    /// The wait is outside the host's lock, so that the demo can end meanwhile.
    fn is_permitted(&self, command: &str) -> Result<bool> {
        Ok(self.with_host(|host| host.ask_permission(command))?.await_grant())
    }

    fn work_on(&self, task: &Value, time: Duration) -> Result<()> {
        if time >= WORTH_A_REPORT {
            self.call(
                "courier_report_progress",
                json!({"message_id": task, "body": "2 of 3 files"}),
            )?;
        }
        thread::sleep(time);
        Ok(())
    }
}
