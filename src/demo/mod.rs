//! `courier demo`: stand-in agents on the real worker, hooks and MCP, all inside one temporary folder.

mod actor;
mod cast;

use std::ops::ControlFlow;
use std::path::Path;
use std::time::Duration;
use std::{fs, thread};

use courier_core::client::{self, Client};
use courier_core::launch::Start;
use courier_core::mailbox::Reader;
use courier_core::model::Milestone;
use courier_core::plan::{Plan, PlanName};
use courier_core::protocol::{Goal, PlanRequest, Request, WorkerInfo};
use courier_core::wake::RECEIVE_TOOL;
use courier_core::wire::{Event, PlanStatus, Pool, Status};
use courier_core::{Error, MailboxPaths, MessageId, Result, Setup, poll};
use serde_json::json;
use tempfile::TempDir;

use self::actor::Actor;
use self::cast::{
    BUILDERS, CODER, DEPLOYER, DESIGNER, LEAD, MIGRATOR, Manner, POOL, PROFILER, Part, REVIEWER,
    SPARE, Snag, TESTER, WRITER,
};

/// Stand-ins finish in seconds what takes an agent minutes.
const CONFIG: &str = "[policy]\nmax_wakes_per_hour = 10000\n";
const PLAN: &str = include_str!("plan.toml");
const PATIENCE_SECONDS: f64 = 60.0;
const EXIT_PATIENCE: Duration = Duration::from_secs(10);
/// Long enough to look at the hold and try a retry on it.
const LONG_DRAFT: Duration = Duration::from_secs(600);
/// Uneven, as real work is.
const PAUSES_MS: [u64; 11] = [300, 500, 900, 1_400, 700, 2_600, 3_800, 1_100, 600, 4_500, 2_000];

pub struct Demo {
    pub setup: Setup,
    actors: Vec<Actor>,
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
        let config = setup.config_path();
        std::fs::write(&config, CONFIG).map_err(|cause| Error::file("write", &config, cause))?;
        let demo = Self { setup, actors: Vec::new(), folder };
        Client::new(&demo.setup, Start::Typed).request::<WorkerInfo>(&Request::Ping)?;
        Ok(demo)
    }

    /// One task to each stand-in: a plain one, one that waits for a draft, and one that fails.
    pub fn run_once(&mut self) -> Result<Vec<(Status, Vec<Event>)>> {
        let lead = self.enter(&LEAD, Manner::default())?;
        let typing = Manner { draft: Duration::from_secs(1), ..Manner::default() };
        let sent = [
            self.enlist(&lead, &REVIEWER, Manner::default())?,
            self.enlist(&lead, &WRITER, typing)?,
            self.enlist(&lead, &TESTER, Manner::default())?,
        ];
        sent.iter().try_for_each(|id| self.await_result(id, ControlFlow::Continue(())))?;
        Reader::open(&self.setup.mailbox)?.read(|view| {
            sent.iter().map(|id| Ok((view.status(id)?, view.events_of(id)?))).collect()
        })
    }

    /// A pool of two works through a small plan.
    pub fn run_plan(&mut self) -> Result<PlanStatus> {
        let name = self.start_plan(Manner::default())?;
        let mut reader = Reader::open(&self.setup.mailbox)?;
        let ended = poll::until(
            Duration::from_secs_f64(PATIENCE_SECONDS),
            Duration::from_millis(20),
            || {
                let status = reader.read(|view| view.plan_status(&view.plan(&name)?));
                Some(status).filter(|status| !status.as_ref().is_ok_and(|it| it.state.is_open()))
            },
        );
        ended.ok_or_else(|| Error::other("the demo's plan did not finish. Please report this."))?
    }

    fn start_plan(&mut self, manner: Manner) -> Result<PlanName> {
        for part in &BUILDERS {
            let builder = self.enter(part, manner)?;
            builder.bind(part)?;
            builder.rest()?;
        }
        let mut client = Client::new(&self.setup, Start::Never);
        let members = BUILDERS.iter().map(|part| part.alias.parse()).collect::<Result<_>>()?;
        client.request::<Pool>(&Request::AddToPool { pool: POOL.parse()?, members })?;
        let (folder, file) = (self.folder.path().to_owned(), self.folder.path().join("plan.toml"));
        fs::write(&file, PLAN).map_err(|cause| Error::file("write", &file, cause))?;
        client.request::<()>(&Request::StartPlan(PlanRequest { file, folder, shell: None }))?;
        Ok(Plan::parse(PLAN)?.0.name)
    }

    /// Returns once there is an uncertain wake and a draft hold. A failure, a permission dialog, a
    /// usage limit and a question follow, a plan runs, and other work goes on for as long as the demo lives.
    pub fn run_lively(&mut self) -> Result<()> {
        let working = |millis| Manner { work: Duration::from_millis(millis), ..Manner::default() };
        let lead = self.enter(&LEAD, Manner::default())?;
        lead.bind(&LEAD)?;
        self.enter(&SPARE, working(1_500))?;
        let stuck = [
            self.enlist(&lead, &DEPLOYER, Manner { drops_a_wake: true, ..working(1_500) })?,
            self.enlist(&lead, &WRITER, Manner { draft: LONG_DRAFT, ..working(1_500) })?,
        ];
        for (part, snag) in [
            (&MIGRATOR, Snag::Permission("psql staging -f migrations/0007_chunks.sql")),
            (&PROFILER, Snag::UsageLimit),
            (&DESIGNER, Snag::Question("May a client resume an upload that another client began?")),
        ] {
            self.enlist(&lead, part, Manner { snag: Some(snag), ..working(1_500) })?;
        }
        for (part, millis) in [(&TESTER, 400), (&REVIEWER, 1_800), (&CODER, 3_200)] {
            self.enlist(&lead, part, working(millis))?;
        }
        stuck.iter().try_for_each(|id| self.await_result(id, ControlFlow::Break(())))?;
        self.start_plan(working(9_000))?;
        thread::spawn(move || keep_sending(&lead));
        Ok(())
    }

    fn enter(&mut self, part: &Part, manner: Manner) -> Result<Actor> {
        let actor = Actor::enter(part, manner, &self.setup, self.folder.path())?;
        self.actors.push(actor.clone());
        Ok(actor)
    }

    /// Opens the part's session, binds its alias, and sends it its first task.
    fn enlist(&mut self, lead: &Actor, part: &Part, manner: Manner) -> Result<MessageId> {
        self.enter(part, manner)?;
        lead.bind(part)?;
        lead.send(part, &part.tasks[0])
    }

    /// `at_a_hold` says whether a hold ends the wait too.
    fn await_result(&self, id: &MessageId, at_a_hold: ControlFlow<()>) -> Result<()> {
        let mut client = Client::new(&self.setup, Start::Never);
        let goal = Goal { messages: vec![id.clone()], until: Milestone::Completed, any: false };
        let statuses = client.wait(&goal, Some(PATIENCE_SECONDS), |_| at_a_hold)?;
        if !goal.is_met_by(&statuses) && at_a_hold.is_continue() {
            return Err(Error::other(format!(
                "the demo's task {id} did not finish. Please report this."
            )));
        }
        Ok(())
    }
}

impl Drop for Demo {
    fn drop(&mut self) {
        self.actors.iter().for_each(Actor::dismiss);
        let _ = client::stop_worker(&self.setup);
        // Windows keeps the folder until the worker's process has ended, a moment after its lock is free.
        let folder = self.folder.path();
        poll::until(EXIT_PATIENCE, Duration::from_millis(20), || {
            (fs::remove_dir_all(folder).is_ok() || !folder.exists()).then_some(())
        });
    }
}

/// Ends when the lead is dismissed.
fn keep_sending(lead: &Actor) -> Result<()> {
    let parts = [&REVIEWER, &CODER, &TESTER];
    for (turn, pause) in PAUSES_MS.into_iter().cycle().enumerate() {
        thread::sleep(Duration::from_millis(pause));
        let part = parts[turn % parts.len()];
        let sound = part.tasks.iter().cycle().filter(|task| task.result.is_ok());
        if let Some(task) = sound.skip(1).nth(turn / parts.len()) {
            lead.call(RECEIVE_TOOL, json!({}))?;
            lead.send(part, task)?;
            lead.rest()?;
        }
    }
    Ok(())
}
