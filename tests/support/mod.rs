//! What the integration tests share: a throw-away home, an MCP client and a pretend Kimi server.

// Each test binary uses a part of this, and a failed set-up should simply panic.
#![allow(dead_code, unused_imports, clippy::unwrap_used)]

#[cfg(unix)]
mod host;
mod kimi;
mod mcp;
mod sandbox;

use std::time::{Duration, Instant};

#[cfg(unix)]
pub use host::Staffed;
pub use kimi::{FakeKimi, Submit};
pub use mcp::Mcp;
pub use sandbox::{Run, Running, Sandbox, kill};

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
