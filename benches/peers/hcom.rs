use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::peer::{Peer, SESSION, body, event, run};
use crate::support::assert_contains;

pub struct Hcom {
    program: PathBuf,
    home: TempDir,
}

impl Hcom {
    pub fn fresh() -> Self {
        let program = std::env::var_os("HCOM").expect("start this with benches/run").into();
        let hcom = Self { program, home: TempDir::new().unwrap() };
        let flags = hcom.home.path().join(".hcom/.tmp/flags");
        std::fs::create_dir_all(&flags).unwrap();
        std::fs::write(flags.join("update_check"), "").unwrap();
        run(&mut hcom.command(&["start", "--as", "lead"]), "");
        run(&mut hcom.command(&["start", "--as", "recv"]), "");
        run(&mut hcom.in_session(&["start", "--as", "hook"]), "");
        run(&mut hcom.in_session(&["sessionstart"]), &event("SessionStart").to_string());
        hcom
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(&self.program);
        command.args(args).env_clear().current_dir(self.home.path());
        command.env("HOME", self.home.path()).env("HCOM_RELAY_ENABLED", "0");
        command
    }

    fn in_session(&self, args: &[&str]) -> Command {
        let mut command = self.command(args);
        command.envs([
            ("CLAUDECODE", "1"),
            ("CLAUDE_CODE_SESSION_ID", SESSION),
            ("HCOM_PROCESS_ID", "p1"),
        ]);
        command
    }
}

impl Peer for Hcom {
    fn send(&self, to: &str, body: &str) -> Duration {
        let (took, reply) = run(
            &mut self.command(&["send", "--name", "lead", &format!("@{to}"), "--json", "--", body]),
            "",
        );
        assert_eq!(serde_json::from_str::<Value>(&reply).unwrap()["delivered_to"], json!([to]));
        took
    }

    fn hook(&self) -> (Duration, String) {
        run(&mut self.in_session(&["post"]), &event("PostToolUse").to_string())
    }

    fn prove_hook(&self) {
        self.send("hook", &body(0));
        assert_contains(&self.hook().1, &[&body(0)]);
        assert_eq!(self.hook().1, "");
    }

    fn listener(&self) -> Command {
        self.command(&["listen", "20", "--name", "recv", "--json"])
    }

    /// Printing a message is the end of it here.
    fn settle(&self, _printed: &str) {}

    fn stored(&self) -> u64 {
        let database = rusqlite::Connection::open(self.home.path().join(".hcom/hcom.db")).unwrap();
        database
            .query_row("SELECT count(*) FROM events WHERE type = 'message'", [], |row| row.get(0))
            .unwrap()
    }
}
