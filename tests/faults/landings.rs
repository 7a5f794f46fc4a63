//! Kills the worker in checks and landings, and holds the mailbox against the repository.
//!
//! The audit trusts neither alone: git's reflog says what has landed, and the check itself writes down what it has passed.

use std::collections::HashSet;
use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use courier_core::MailboxPaths;
use courier_core::fault::{self, Step};
use courier_core::lock::Lock;
use fastrand::Rng;
use serde_json::Value;

use crate::audit::{KILLS, Tally, Violation};
use crate::machine;
use crate::support::{Run, Running, Shop, git, text};

/// The steps that only a task with gates comes by.
pub const STEPS: [Step; 5] =
    [Step::CheckBegun, Step::CheckRan, Step::MergeCheckedOut, Step::MoveBegun, Step::BranchMoved];
const AUTHORS: [&str; 3] = ["ada", "bo", "cy"];
const PATIENCE: Duration = Duration::from_secs(300);
const PAUSE: Duration = Duration::from_millis(30);
/// It fails on a file named `bad`. A merged tree that it passes is written down.
const CHECK: &str = r#"sleep 0.05; ! test -e bad && { test "$PWD" = "$COURIER_WORK_FOLDER" || git rev-parse HEAD >> ~/checked; }"#;

#[derive(clap::Parser)]
pub struct Long {
    #[arg(long, default_value_t = 1)]
    seed: u64,
    #[arg(long, default_value_t = 500)]
    kills: usize,
}

impl Long {
    pub fn run(self) {
        let site = Site::new();
        let began = Instant::now();
        let (tasks, mut tally) = site.play(self.seed, self.kills);
        site.audit(&tasks, &mut tally);
        println!("After {:.0?}:\n{tally}", began.elapsed());
        assert!(tally.violations.is_empty());
    }
}

/// Every step three times. Then it plants a fault of each kind, to show that the audit finds it.
pub fn short() {
    let site = Site::new();
    let (tasks, mut tally) = site.play(1, 3 * (STEPS.len() + 3));
    site.audit(&tasks, &mut tally);
    assert!(tally.violations.is_empty() && tally.of("tasks completed") > 0, "{tally}");

    let landed =
        tasks.iter().find(|task| site.shop.status(&task.id)["state"] == "completed").unwrap();
    let unchecked = git(&site.shop, "shop", "commit-tree -m planted -p next next^{tree}");
    let update = [
        "update-ref",
        "-m",
        &format!("courier: land {}", landed.id),
        "refs/heads/next",
        unchecked.trim(),
    ];
    machine::run(site.shop.program("/usr/bin/git").args(["-C", "shop"]).args(update));
    let forgetful =
        Task { id: landed.id.clone(), reports: vec!["a report that was never stored".into()] };
    site.audit(&[forgetful], &mut tally);
    for planted in [
        Violation::UncheckedLanding,
        Violation::DoubleLanding,
        Violation::FalseLanding,
        Violation::LostReport,
    ] {
        assert!(
            tally.violations.iter().any(|(found, _)| *found == planted),
            "the audit missed {planted:?}"
        );
    }
}

/// What an author knows of its task.
struct Task {
    id: String,
    /// Those that `courier reply` has said were stored.
    reports: Vec<String>,
}

struct Site {
    shop: Shop,
    is_ending: AtomicBool,
}

impl Site {
    fn new() -> Self {
        let shop = Shop::with(&[&AUTHORS[..], &["critic"]].concat());
        shop.write("orders/none", "");
        shop.write("checked", "");
        shop.ok(&["worker", "--stop"]);
        Self { shop, is_ending: AtomicBool::new(false) }
    }

    /// Any of these commands may start the next worker, which must then heed the armed steps.
    fn run(&self, words: &[&str]) -> Run {
        Running::start(
            self.shop
                .command(words)
                .arg("--json")
                .env(fault::VARIABLE, self.shop.home.join("orders")),
        )
        .finish()
    }

    fn json(&self, words: &[&str]) -> Value {
        serde_json::from_str(&self.run(words).stdout).unwrap_or_default()
    }

    fn play(&self, seed: u64, kills: usize) -> (Vec<Task>, Tally) {
        let mut rng = Rng::with_seed(seed);
        let is_over = AtomicBool::new(false);
        thread::scope(|scope| {
            let authors = AUTHORS
                .map(|name| (name, rng.fork()))
                .map(|(name, rng)| scope.spawn(move || self.author(name, rng)));
            let (reviewing, is_over) = (rng.fork(), &is_over);
            scope.spawn(move || self.review(reviewing, is_over));
            let tally = self.kill_workers(&mut rng, kills);
            self.is_ending.store(true, Ordering::Relaxed);
            let tasks = authors.map(|author| author.join());
            is_over.store(true, Ordering::Relaxed);
            (tasks.into_iter().flat_map(Result::unwrap).collect(), tally)
        })
    }

    /// At each step in turn, around a commit, and at a random instant.
    fn kill_workers(&self, rng: &mut Rng, kills: usize) -> Tally {
        let (mut tally, mailbox) = (Tally::default(), MailboxPaths::new(&self.shop.db).unwrap());
        let steps = STEPS
            .into_iter()
            .chain([Step::BeforeCommit, Step::AfterCommit])
            .map(Some)
            .chain([None]);
        for step in steps.cycle().take(kills) {
            thread::sleep(Duration::from_millis(rng.u64(..400)));
            let order = step.map(|step| self.shop.write(format!("orders/{step}"), ""));
            let kill = || {
                Lock::Worker.holder(&mailbox).is_some_and(|pid| {
                    machine::runs_with(pid, "worker") && machine::signal(pid, "KILL")
                })
            };
            let began = Instant::now();
            while !order.as_ref().map_or_else(kill, |order| !order.exists())
                && began.elapsed() < PATIENCE
            {
                thread::sleep(PAUSE);
            }
            tally.require(began.elapsed() < PATIENCE, Violation::Undrained, step);
            tally.count(KILLS);
            tally.count(&format!("kills at {}", step.map_or("random", Step::as_str)));
        }
        tally
    }

    fn author(&self, name: &str, mut rng: Rng) -> Vec<Task> {
        let mut tasks = Vec::new();
        while !self.is_ending.load(Ordering::Relaxed) {
            let key = format!("{name}-{}", tasks.len());
            let send = [
                "send",
                name,
                "Add a file.",
                "--key",
                &key,
                "--check",
                CHECK,
                "--review",
                "critic",
                "--land",
                "next",
            ];
            if let Some(id) = self.json(&send)["id"].as_str() {
                tasks.push(self.work(name, id, &mut rng));
            }
        }
        tasks
    }

    /// Reports until the task has ended. Some reports are false, and some tasks are cancelled as they land.
    fn work(&self, name: &str, id: &str, rng: &mut Rng) -> Task {
        let (mut task, began) = (Task { id: id.to_owned(), reports: Vec::new() }, Instant::now());
        let is_doomed = rng.u8(..8) == 0;
        while began.elapsed() < PATIENCE {
            self.run(&["inbox", "--as", name]);
            let status = self.json(&["status", id]);
            match status["stage"].as_str() {
                None if status["state"].is_string() => break,
                Some("work" | "rework") => task.reports.extend(self.report(name, id, rng)),
                _ if status["gate_error"].is_string() => drop(self.run(&["retry", id])),
                Some("land") if is_doomed && rng.u8(..4) == 0 => drop(self.run(&["cancel", id])),
                _ => thread::sleep(PAUSE),
            }
        }
        task
    }

    fn report(&self, name: &str, id: &str, rng: &mut Rng) -> Option<String> {
        let _ = fs::remove_file(self.shop.home.join(name).join("bad"));
        if rng.u8(..5) == 0 {
            self.shop.write(format!("{name}/bad"), "");
        }
        let commit = self.shop.commit(name, name, &rng.u64(..).to_string());
        (self.run(&["reply", id, &commit, "--as", name]).code == Some(0)).then_some(commit)
    }

    fn review(&self, mut rng: Rng, is_over: &AtomicBool) {
        while !is_over.load(Ordering::Relaxed) {
            for letter in self
                .json(&["inbox", "--as", "critic", "--wait", "--timeout", "0.5"])
                .as_array()
                .into_iter()
                .flatten()
            {
                let verdict = if rng.u8(..6) == 0 { "reject" } else { "accept" };
                self.run(&[verdict, &text(&letter["id"]), "For a reason.", "--as", "critic"]);
            }
        }
    }

    fn audit(&self, tasks: &[Task], tally: &mut Tally) {
        let checked: HashSet<_> = self.shop.read("checked").lines().map(str::to_owned).collect();
        let reflog = git(&self.shop, "shop", "reflog show --format=%H,%gs next");
        let moves: Vec<_> =
            reflog.lines().map(|line| line.split_once(",courier: land ").unwrap()).collect();
        for (commit, id) in &moves {
            tally.require(checked.contains(*commit), Violation::UncheckedLanding, (commit, id));
        }
        for Task { id, reports } in tasks {
            let status = self.shop.status(id);
            let (rounds, state) =
                (status["rounds"].as_array().cloned().unwrap_or_default(), text(&status["state"]));
            let landings: Vec<_> = moves
                .iter()
                .filter(|(_, moved_for)| moved_for == id)
                .map(|(commit, _)| *commit)
                .collect();
            tally.require(landings.len() <= 1, Violation::DoubleLanding, (id, &landings));
            let agree = landings.first().copied() == status["landed"].as_str()
                && landings.is_empty() == (state != "completed");
            tally.require(agree, Violation::FalseLanding, (id, &state, &landings));
            let is_accepted =
                rounds.last().is_some_and(|round| round["review"]["verdict"] == "accept");
            tally.require(landings.is_empty() || is_accepted, Violation::UncheckedLanding, id);
            tally.require(status["stage"].is_null(), Violation::Undrained, &status);
            for report in reports {
                tally.count("reports");
                tally.require(
                    rounds.iter().any(|round| round["report"] == *report),
                    Violation::LostReport,
                    (id, report),
                );
            }
            tally.count(&format!("tasks {state}"));
        }
        tally.check_integrity(&self.shop.db);
    }
}
