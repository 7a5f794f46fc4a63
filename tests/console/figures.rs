//! Measures the figures in docs/console.md. It checks what is on screen, and never a speed.

use std::ops::Range;
use std::thread;
use std::time::{Duration, Instant};

use courier_core::client::Client;
use courier_core::launch::Start;
use courier_core::mailbox::{Durability, Mailbox, NewMessage, Outcome, Tx};
use courier_core::model::{Caller, JobOptions, ResultKind};
use courier_core::protocol::{Offer, Request, SendRequest, Sent};
use courier_core::{
    Alias, MailboxPaths, RequestKey, Result, SessionKey, Setup, Timestamp, platform,
};
use sysinfo::{Pid, ProcessesToUpdate, System};

use crate::support::Sandbox;
use crate::terminal::Terminal;

const MESSAGES: usize = 100_000;
const AGENTS: usize = 20;
const RUNS: usize = 20;
const IDLE: Duration = Duration::from_secs(60);

#[test]
#[ignore = "takes minutes, and means something only with --release"]
fn figures() {
    let sandbox = Sandbox::new();
    let mailbox = MailboxPaths::new(&sandbox.db).unwrap();
    fill(&mailbox).unwrap();
    sandbox.start_worker();
    let open = || Terminal::start(Terminal::command(&sandbox, &[]), 200, 60);
    report("first frame", |_| {
        let began = Instant::now();
        let console = open();
        console.shows(&["99,000 completed", "q quit"]);
        began.elapsed()
    });

    let console = open();
    console.shows(&["worker running"]).press("3").shows(&["1 of 100,000"]);
    report("last row, or first", |run| {
        let (key, position) = [("G", "100,000 of 100,000"), ("g", " 1 of 100,000")][run % 2];
        timed(|| console.press(key).shows(&[position]))
    });
    report("search of every message", |run| {
        let search = format!("number {}.", 50_000 + run);
        let took =
            timed(|| console.press(&format!("/\x1b[200~{search}\x1b[201~\r")).shows(&["1 of 1 "]));
        console.press("/\x15\r").shows(&["1 of 100,000"]);
        took
    });
    let setup =
        Setup { mailbox, named_config: Some(sandbox.apps.clone()), program: "unused".into() };
    let mut client = Client::new(&setup, Start::Never);
    // Out of focus, Receipts stays on its newest rows.
    console.press("1");
    report("send to on screen", |run| {
        let body = format!("fresh message {run}.");
        let request = Request::Send(SendRequest::new(vec![agent(run)], body.clone()));
        timed(|| (client.request::<Sent>(&request).unwrap(), console.shows(&[&body])))
    });
    report_idle_use(Pid::from_u32(console.pid()));
}

fn agent(number: usize) -> Alias {
    format!("agent-{}", number % AGENTS).parse().unwrap()
}

fn fill(paths: &MailboxPaths) -> Result<()> {
    platform::create_private_folder(paths.folder()).unwrap();
    let mut mailbox = Mailbox::open(paths)?;
    // A savepoint for each change, as in the worker: one around thousands makes SQLite crawl.
    let mut write = |numbers: Range<usize>, change: fn(&Tx, usize) -> Result<()>| {
        mailbox.commit(Durability::Unsynced, |batch| {
            numbers.for_each(|number| batch.apply(|tx| change(tx, number)).unwrap())
        })
    };
    write(0..AGENTS, |tx, number| {
        tx.join(&RequestKey::generate(), &agent(number), "/project").map(drop)
    })?;
    for first in (0..MESSAGES).step_by(1_000) {
        write(first..first + 1_000, exchange)?;
    }
    mailbox.close()
}

/// One message in a hundred stays open, and is held.
fn exchange(tx: &Tx, number: usize) -> Result<()> {
    let alias = agent(number / 100);
    let caller = Caller::asserted(SessionKey::shell(&alias));
    let body = format!("Task number {number}. {}", "Review the retry logic. ".repeat(12));
    let message = NewMessage {
        wake: Some(JobOptions { priority: true, allow_busy_navigation: true }),
        ..NewMessage::task(alias, body, Caller::asserted(SessionKey::operator()))
    };
    let id = tx.send(&RequestKey::generate(), message)?.remove(0).message.id;
    if number.is_multiple_of(100) {
        return Ok(());
    }
    let session = caller.session.clone();
    tx.confirm(&Offer { session, messages: vec![id.clone()], at: Timestamp::now() }, None)?;
    let text = "The delay is never reset. ".repeat(12);
    tx.finish(&caller, &id, Outcome { kind: ResultKind::Completed, text, attachments: Vec::new() })
        .map(drop)
}

fn timed<T>(work: impl FnOnce() -> T) -> Duration {
    let began = Instant::now();
    work();
    began.elapsed()
}

fn report(name: &str, mut measure: impl FnMut(usize) -> Duration) {
    let rested = |run| {
        thread::sleep(Duration::from_millis(100));
        measure(run)
    };
    let mut times: Vec<_> = (0..RUNS).map(rested).collect();
    times.sort();
    println!("{name}: median {:.1?}, worst {:.1?}", times[RUNS / 2], times[RUNS - 1]);
}

fn report_idle_use(pid: Pid) {
    let mut system = System::new().unwrap();
    let mut sample = || {
        system.refresh_processes(ProcessesToUpdate::Some(&[pid]), true);
        let process = system.process(pid).unwrap();
        (process.accumulated_cpu_time(), process.memory())
    };
    let (before, _) = sample();
    thread::sleep(IDLE);
    let (after, bytes) = sample();
    let share = (after - before) as f64 / IDLE.as_millis() as f64;
    println!("idle CPU: {:.2}%\nresident memory: {:.1} MB", share * 100.0, bytes as f64 / 1e6);
}
