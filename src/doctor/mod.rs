//! `courier doctor`: each check says what it found and, if that is bad, what to do.

mod hub;
mod round_trip;
mod set_up;

use serde::Serialize;

pub use round_trip::round_trip;
pub use set_up::check_set_up;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Ok,
    Warn,
    Fail,
}

impl Verdict {
    pub fn label(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Warn => "warn",
            Self::Fail => "FAIL",
        }
    }
}

#[derive(Serialize)]
pub struct Check {
    pub name: String,
    pub status: Verdict,
    pub detail: String,
    pub remedy: Option<String>,
}

impl Check {
    fn ok(name: &str, detail: impl ToString) -> Self {
        Self { name: name.into(), status: Verdict::Ok, detail: detail.to_string(), remedy: None }
    }

    fn bad(status: Verdict, name: &str, detail: impl ToString, remedy: impl ToString) -> Self {
        Self { status, remedy: Some(remedy.to_string()), ..Self::ok(name, detail) }
    }

    /// An error's message holds its own remedy.
    fn failed(name: &str, error: &courier_core::Error) -> Self {
        Self { status: Verdict::Fail, ..Self::ok(name, error) }
    }
}
