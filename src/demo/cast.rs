//! The stand-in agents and their scripts.

use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use courier_core::wake::{ACKNOWLEDGE_TOOL, RECEIVE_TOOL, RESULT_TOOL};
use courier_core::{Error, Harness, Result, SessionKey, Setup};
use courier_hooks::StandIn;
use courier_worker::stand_in::Door;
use serde_json::json;

pub struct Part {
    pub alias: &'static str,
    pub harness: Harness,
    pub tasks: &'static [Task],
}

pub struct Task {
    pub body: &'static str,
    /// `Err` for a task that the stand-in reports as failed.
    pub result: Result<&'static str, &'static str>,
}

/// How a stand-in behaves, beyond doing its tasks.
#[derive(Clone, Copy, Default)]
pub struct Manner {
    /// Its user is typing for this long after it opens.
    pub draft: Duration,
    pub work: Duration,
}

pub const LEAD: Part = Part { alias: "lead", harness: Harness::Codex, tasks: &[] };
pub const REVIEWER: Part = Part {
    alias: "reviewer",
    harness: Harness::Kimi,
    tasks: &[Task {
        body: "Review the retry logic in src/upload.rs.",
        result: Ok("One bug: the delay is never reset after a success."),
    }],
};
pub const WRITER: Part = Part {
    alias: "writer",
    harness: Harness::Kimi,
    tasks: &[Task {
        body: "Translate the quick start into Chinese (快速开始).",
        result: Ok("Done: docs/快速开始.md"),
    }],
};
pub const TESTER: Part = Part {
    alias: "tester",
    harness: Harness::Codex,
    tasks: &[Task {
        body: "Run the migration tests against PostgreSQL.",
        result: Err("No database is listening on port 5432."),
    }],
};

impl Part {
    pub fn session(&self) -> Result<SessionKey> {
        Ok(SessionKey::new(self.harness, format!("stand-in-{}", self.alias).parse()?))
    }

    pub fn open(&self, setup: &Setup, home: &Path) -> Result<StandIn> {
        StandIn::open(setup, home, self.session()?, &format!("{} (stand-in)", self.alias))
    }

    /// Opens the session, and answers its wakes on a thread of its own.
    pub fn play(&'static self, setup: &Setup, home: &Path, manner: Manner) -> Result<()> {
        let door = Door::open(home, &self.session()?.session_id)
            .map_err(|cause| Error::file("open a port in", home, cause))?;
        let (mut host, opened) = (self.open(setup, home)?, Instant::now());
        thread::spawn(move || {
            while let Ok(wake) =
                door.next_wake(|| opened.elapsed() < manner.draft).and_then(|knock| knock.take())
            {
                if self.take_turn(&mut host, &wake, manner).is_err() {
                    return;
                }
            }
        });
        Ok(())
    }

    fn take_turn(&self, host: &mut StandIn, wake: &str, manner: Manner) -> Result<()> {
        host.begin_turn(wake)?;
        let own_id = self.session()?.session_id;
        for message in host
            .call(RECEIVE_TOOL, json!({"caller_session_id": own_id}))?
            .as_array()
            .into_iter()
            .flatten()
        {
            host.call(ACKNOWLEDGE_TOOL, json!({"message_id": message["id"]}))?;
            thread::sleep(manner.work);
            let scripted =
                self.tasks.iter().find(|task| message["body"] == task.body).map(|task| task.result);
            let (kind, body) = match scripted
                .unwrap_or(Ok("This stand-in has no script for that task, and did nothing."))
            {
                Ok(body) => ("completed", body),
                Err(body) => ("failed", body),
            };
            host.call(
                RESULT_TOOL,
                json!({"message_id": message["id"], "body": body, "result_kind": kind}),
            )?;
        }
        host.end_turn()
    }
}
