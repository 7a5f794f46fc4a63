//! `courier demo`: stand-in agents on the real worker, hooks and MCP, all inside one temporary folder.

mod cast;

use std::path::Path;
use std::time::{Duration, Instant};

use courier_core::client::{self, Client};
use courier_core::launch::Start;
use courier_core::mailbox::Reader;
use courier_core::model::{Event, Status};
use courier_core::protocol::{Request, WorkerInfo};
use courier_core::{Error, MailboxPaths, MessageId, Result, Setup};
use courier_hooks::StandIn;
use serde_json::json;
use tempfile::TempDir;

use self::cast::{LEAD, Manner, Part, REVIEWER, TESTER, Task, WRITER};

const PATIENCE: Duration = Duration::from_secs(60);

pub struct Demo {
    pub setup: Setup,
    folder: TempDir,
}

impl Demo {
    pub fn start(program: &Path) -> Result<Self> {
        let folder = TempDir::with_prefix("courier-demo-")
            .map_err(|cause| Error::file("create a folder in", &std::env::temp_dir(), cause))?;
        let mailbox = MailboxPaths::new(&folder.path().join("mailbox.sqlite3"))?;
        let setup = Setup {
            mailbox,
            named_config: Some(folder.path().join("apps.toml")),
            program: program.to_owned(),
        };
        let demo = Self { setup, folder };
        Client::new(&demo.setup, Start::Typed).request::<WorkerInfo>(&Request::Ping)?;
        Ok(demo)
    }

    /// One task to each stand-in: a plain one, one that waits for a draft, and one that fails.
    pub fn run_once(&self) -> Result<Vec<(Status, Vec<Event>)>> {
        let mut lead = LEAD.open(&self.setup, self.folder.path())?;
        let typing = Manner { draft: Duration::from_secs(1), ..Manner::default() };
        let mut sent = Vec::new();
        for (part, manner) in
            [(&REVIEWER, Manner::default()), (&WRITER, typing), (&TESTER, Manner::default())]
        {
            self.enlist(&mut lead, part, manner)?;
            sent.push(send(&mut lead, part, &part.tasks[0])?);
        }
        sent.iter().try_for_each(|id| await_result(&mut lead, id))?;
        Reader::open(&self.setup.mailbox)?.read(|view| {
            sent.iter().map(|id| Ok((view.status(id)?, view.events_of(id)?))).collect()
        })
    }

    fn enlist(&self, lead: &mut StandIn, part: &'static Part, manner: Manner) -> Result<()> {
        part.play(&self.setup, self.folder.path(), manner)?;
        let session = part.session()?;
        lead.call("courier_bind_target", json!({"alias": part.alias, "harness": session.harness, "session_id": session.session_id})).map(drop)
    }
}

impl Drop for Demo {
    fn drop(&mut self) {
        let _ = client::stop_worker(&self.setup);
    }
}

fn send(lead: &mut StandIn, part: &Part, task: &Task) -> Result<MessageId> {
    let status =
        lead.call("courier_send_message", json!({"alias": part.alias, "body": task.body}))?;
    Ok(serde_json::from_value(status["id"].clone())?)
}

fn await_result(lead: &mut StandIn, id: &MessageId) -> Result<()> {
    let began = Instant::now();
    while lead.call("courier_wait_for_receipt", json!({"message_id": id, "timeout": 5}))?["wait_reason"]
        != "receipt"
    {
        if began.elapsed() > PATIENCE {
            return Err(Error::other(format!(
                "the demo's task {id} did not finish. Please report this."
            )));
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    Ok(())
}
