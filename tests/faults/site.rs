//! The folder of one round: its mailbox, its false clock, and the orders that its processes take.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use courier_core::mailbox::{Reader, View};
use courier_core::{MailboxPaths, Result, fault};

use crate::journal::{Journal, Record, Victim};
use crate::machine;

/// The limits on chains and wakes are lifted, since the agents do talk in circles. The grace
/// period is how long a turn seems to go on after its `Stop` hook was killed.
const CONFIG: &str = "policy = { max_hops = 1000000, max_wakes_per_hour = 1000000 }
dispatch = { grace_seconds = 3 }";

pub struct Site {
    pub home: PathBuf,
    pub mailbox: MailboxPaths,
    pub journal: Journal,
}

impl Site {
    pub fn at(home: impl Into<PathBuf>) -> Self {
        let home = home.into();
        let mailbox = MailboxPaths::new(&home.join("disk/mail/box.sqlite3")).unwrap();
        Self { mailbox, journal: Journal::at(home.join("journal")), home }
    }

    pub fn prepare(&self) {
        fs::create_dir(self.disk()).unwrap();
        fs::create_dir(self.home.join("orders")).unwrap();
        fs::write(self.home.join("apps.toml"), CONFIG).unwrap();
        machine::run(Command::new("mount").args(["-t", "tmpfs", "tmpfs"]).arg(self.disk()));
        self.set_clock(0);
    }

    /// A file system that holds the mailbox and nothing else.
    pub fn disk(&self) -> PathBuf {
        self.home.join("disk")
    }

    pub fn host_home(&self) -> PathBuf {
        self.home.join("hosts")
    }

    /// Moves the time of day for Courier's processes alone.
    pub fn set_clock(&self, offset_seconds: i64) {
        let next = self.home.join("clock.next");
        fs::write(&next, format!("{offset_seconds:+}\n")).unwrap();
        fs::rename(next, self.home.join("clock")).unwrap();
    }

    pub fn courier(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_courier"));
        command.args(args).current_dir(&self.home).env_clear();
        command.envs(["HOME", "PATH", "TMPDIR"].map(|name| (name, &self.home)));
        command.envs(["CODEX_HOME", "KIMI_CODE_HOME"].map(|name| (name, self.host_home())));
        command.envs([
            ("COURIER_DB", self.mailbox.database().to_owned()),
            ("HARNESS_COURIER_APPS", self.home.join("apps.toml")),
            (fault::VARIABLE, self.home.join("orders")),
            ("LD_PRELOAD", machine::faketime().unwrap()),
            ("FAKETIME_TIMESTAMP_FILE", self.home.join("clock")),
        ]);
        command.envs([("FAKETIME_CACHE_DURATION", "1"), ("FAKETIME_DONT_FAKE_MONOTONIC", "1")]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Runs a short-lived client. If there is an order to, it kills it within `lifetime`.
    pub fn run(&self, victim: Victim, args: &[&str], input: &str, lifetime: Duration) -> Output {
        let mut child = self.courier(args).spawn().unwrap();
        let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
        let is_doomed = self.is_ordered(victim.order());
        if is_doomed {
            std::thread::sleep(lifetime);
            child.kill().unwrap();
        }
        let output = child.wait_with_output().unwrap();
        if is_doomed && output.status.code().is_none() && self.claim(victim.order()) {
            self.journal.add(Record::Killed(victim));
        }
        output
    }

    pub fn read<T>(&self, queries: impl FnOnce(&View) -> Result<T>) -> Result<T> {
        Reader::open(&self.mailbox)?.read(queries)
    }

    pub fn order(&self, name: &str) {
        fs::write(self.home.join("orders").join(name), "").unwrap();
    }

    pub fn is_ordered(&self, name: &str) -> bool {
        self.home.join("orders").join(name).exists()
    }

    /// True for exactly one of the processes that try.
    pub fn claim(&self, name: &str) -> bool {
        fs::remove_file(self.home.join("orders").join(name)).is_ok()
    }
}
