use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use rusqlite::types::{Assign, FromSql, FromSqlResult, ToSql, ValueRef};
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// A smaller number is seconds from now. No deadline is thirty years ahead, and none is before 2001.
const EARLIEST_UNIX_TIME: f64 = 1e9;

/// Unix seconds. For records and display only: timers run on the monotonic clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct Timestamp(pub f64);

impl Timestamp {
    /// The one place where Courier reads the time of day.
    pub fn now() -> Self {
        let elapsed = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        Self(elapsed.as_micros() as f64 / 1e6 + crate::fault::clock_offset())
    }

    /// From a time such as `2026-12-25T09:30:00.120Z`.
    pub fn parse(text: &str) -> Option<Self> {
        let elapsed = humantime::parse_rfc3339(text).ok()?.duration_since(UNIX_EPOCH).ok()?;
        Some(Self(elapsed.as_secs_f64()))
    }

    /// Zero if the clock has been set back since.
    pub fn seconds_since(self, earlier: Self) -> f64 {
        (self.0 - earlier.0).max(0.0)
    }

    pub fn after(self, delay: Duration) -> Self {
        Self(self.0 + delay.as_secs_f64())
    }

    /// The deadline that is `given` at this time, as seconds from now or as a Unix time.
    pub fn deadline(self, given: f64) -> Result<Self> {
        let deadline = Self(if given < EARLIEST_UNIX_TIME { self.0 + given } else { given });
        if deadline > self {
            return Ok(deadline);
        }
        Err(Error::invalid(
            "the deadline has already passed. Give seconds from now, or a later Unix time.",
        ))
    }
}

/// UTC, as in `2026-12-25T09:30:00Z`.
impl std::fmt::Display for Timestamp {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        // The crate formats years up to 9999.
        let elapsed = Duration::from_secs((self.0 as u64).min(253_402_300_799));
        humantime::format_rfc3339_seconds(UNIX_EPOCH + elapsed).fmt(formatter)
    }
}

impl ToSql for Timestamp {
    fn to_sql(&self, target: Assign) -> rusqlite::Result<()> {
        self.0.to_sql(target)
    }
}

impl FromSql for Timestamp {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        f64::column_result(value).map(Self)
    }
}

/// Time that has really passed, whatever is done to the time of day. A test's clock moves it too.
#[derive(Clone, Copy, Debug)]
pub struct Stopwatch {
    started: Instant,
    test_offset: f64,
}

impl Stopwatch {
    pub fn start() -> Self {
        Self { started: Instant::now(), test_offset: crate::fault::clock_offset() }
    }

    pub fn elapsed(&self) -> Duration {
        let skipped = crate::fault::clock_offset() - self.test_offset;
        self.started.elapsed() + Duration::try_from_secs_f64(skipped).unwrap_or_default()
    }
}

/// The seconds in a bare number, or in a duration such as `90s`, `10m`, `12h` or `1h30m`.
pub fn seconds_in(text: &str) -> Option<f64> {
    let seconds = text
        .trim()
        .parse()
        .ok()
        .or_else(|| Some(humantime::parse_duration(text).ok()?.as_secs_f64()));
    seconds.filter(|seconds| (0.0..1e11).contains(seconds))
}

/// `40ms`, `7s`, `12m`, `3h` or `5d`.
pub fn short_duration(seconds: f64) -> String {
    let (size, unit) = match seconds {
        ..1.0 => (0.001, "ms"),
        ..60.0 => (1.0, "s"),
        ..3_600.0 => (60.0, "m"),
        ..86_400.0 => (3_600.0, "h"),
        _ => (86_400.0, "d"),
    };
    format!("{}{unit}", (seconds / size).floor())
}
