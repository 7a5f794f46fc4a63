//! The memory outbox, against a fixture of the service. tests/oracle/ compares it with musubi-harness.

mod capture;
mod delivery;
mod musubi;

use serde_json::{Value, json};

use self::musubi::{Musubi, TOKEN};
use crate::support::{Sandbox, eventually};

/// `more` goes under [memory].
fn seated(more: &str) -> (Sandbox, Musubi) {
    let (sandbox, musubi) = (Sandbox::new(), Musubi::start());
    // As Notepad saves it.
    let token = sandbox.write("token", format!("\u{feff}{TOKEN}\r\n"));
    let seat = "actor = 'ada'\npresence = 'ada/main'\nzone = 'work'";
    sandbox.configure(&format!("[dispatch]\nretry_seconds = [0.05]\n[memory]\n{seat}\nurl = '{}'\ntoken_file = '{}'\n{more}", musubi.url(), token.display()));
    (sandbox, musubi)
}

const VERIFIED_MODE: &str = "delivery_mode = 'verified'\n";

fn envelope() -> Value {
    json!({
        "event_id": "e1", "actor": "ada", "presence": "ada/main", "plane": "episodic", "context": "primary", "source": "codex", "zone": "work",
        "user_text": "hi", "assistant_text": "héllo", "captured_at": "2026-01-31T09:30:00Z", "metadata": {},
    })
}

fn newest(sandbox: &Sandbox) -> Value {
    sandbox.json(&["memory", "inspect"])[0].clone()
}

#[track_caller]
fn await_record(sandbox: &Sandbox, holds: impl Fn(&Value) -> bool) -> Value {
    eventually("the record has got there", || Some(newest(sandbox)).filter(&holds))
}

/// Whether the text is in any file beside the mailbox.
fn is_on_disk(sandbox: &Sandbox, text: &str) -> bool {
    let files = std::fs::read_dir(sandbox.db.parent().unwrap()).unwrap().flatten();
    files
        .filter_map(|file| std::fs::read(file.path()).ok())
        .any(|bytes| String::from_utf8_lossy(&bytes).contains(text))
}
