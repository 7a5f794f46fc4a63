//! The memory outbox, against a fixture of the service. tests/oracle/ compares it with musubi-harness.

mod capture;
mod delivery;
mod musubi;

use serde_json::{Value, json};

use self::musubi::{Call, Musubi, Quirk, TOKEN};
use crate::support::{Sandbox, assert_contains, eventually};

pub const SEAT: &str = "actor = 'ada'\npresence = 'ada/main'\nzone = 'work'";

/// `more` goes under [memory].
pub fn seated(more: &str) -> (Sandbox, Musubi) {
    let (sandbox, musubi) = (Sandbox::new(), Musubi::start());
    // As Notepad saves it.
    let token = sandbox.write("token", format!("\u{feff}{TOKEN}\r\n"));
    sandbox.configure(&format!("[dispatch]\nretry_seconds = [0.05]\n[memory]\n{SEAT}\nurl = '{}'\ntoken_file = '{}'\n{more}", musubi.url(), token.display()));
    (sandbox, musubi)
}

/// With a shadow record, a verified one and a parked one.
pub fn with_memories() -> Sandbox {
    let (sandbox, musubi) = seated("");
    assert_eq!(sandbox.run_with(&["memory", "enqueue"], envelope().to_string()).code, Some(0));
    sandbox.ok(&["memory", "remember", "Uploads go in chunks."]);
    sandbox.ok(&["memory", "drain"]);
    musubi.set(Call::Post, Quirk::Status(503));
    sandbox.ok(&["memory", "remember", "The limit is 8 MiB."]);
    sandbox.ok(&["memory", "drain"]);
    assert_contains(&sandbox.ok(&["memory", "drain"]), &["parked"]);
    sandbox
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
