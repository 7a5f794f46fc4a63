//! What the integration tests share: a throw-away home, an MCP client, a pretend Kimi server and a hub.

// Each test binary uses a part of this, and a failed set-up should simply panic.
#![allow(dead_code, unused_imports, clippy::unwrap_used)]

#[cfg(unix)]
mod host;
mod hub;
mod kimi;
mod mcp;
mod sandbox;
mod shop;
mod toy_model;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use courier_core::platform;

#[cfg(unix)]
pub use host::Staffed;
pub use hub::{Line, Script, free_address, hub_with, join, nats_server, server_pid};
pub use kimi::{FakeKimi, Submit};
pub use mcp::Mcp;
pub use sandbox::{Run, Running, Sandbox, kill};
pub use shop::{Shop, git};
pub use toy_model::toy_model;

pub const DEADLINE: Duration = Duration::from_secs(60);

/// Polls until `found` yields a value.
#[track_caller]
pub fn eventually<T>(what: &str, mut found: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(value) = found() {
            return value;
        }
        assert!(began.elapsed() < DEADLINE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}

#[track_caller]
pub fn assert_contains(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

pub fn text(value: &serde_json::Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string")).to_owned()
}

#[track_caller]
pub fn assert_silent(run: Run) {
    assert_eq!((run.code, run.stdout.as_str(), run.stderr.as_str()), (Some(0), "", ""));
}

/// As PowerShell saves it: little-endian, with a byte-order mark.
pub fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

/// What a folder holds, with each file's bytes. Those of a -shm are left out: Windows does not let
/// a file be read where SQLite has locked it.
pub fn contents(folder: &Path) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
    let read = |path: &Path| {
        std::fs::read(path).ok().filter(|_| !path.to_string_lossy().ends_with("-shm"))
    };
    let paths = folder.read_dir().unwrap().map(|file| file.unwrap().path());
    paths.map(|path| (path.clone(), read(&path))).collect()
}

pub fn is_running(pid: u64) -> bool {
    platform::process_of(pid as u32).is_some_and(|process| platform::is_running(&process))
}
