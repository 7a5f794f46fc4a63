//! Looks at a process through Linux's /proc, which tells an absent process from a failed look.
#![allow(unsafe_code)]

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use super::process::PidState;

/// Where `starttime` stands among the fields that follow the program's name. The state is first.
const START_FIELD: usize = 19;

/// The start is in seconds since the boot.
pub(super) fn state_of(pid: u32) -> PidState {
    match fs::read(format!("/proc/{pid}/stat")) {
        Ok(stat) => parse(&String::from_utf8_lossy(&stat)).unwrap_or(PidState::Unknown),
        // It ended between the opening of the file and the read.
        Err(cause) if cause.raw_os_error() == Some(libc::ESRCH) => PidState::Gone,
        Err(cause) if cause.kind() == ErrorKind::NotFound && Path::new("/proc/self").exists() => {
            PidState::Gone
        }
        Err(_) => PidState::Unknown,
    }
}

fn parse(stat: &str) -> Option<PidState> {
    // The program's name is in brackets, and may itself hold brackets and spaces.
    let fields: Vec<_> = stat.rsplit_once(')')?.1.split_whitespace().collect();
    if matches!(*fields.first()?, "Z" | "X") {
        return Some(PidState::Gone);
    }
    let ticks: u64 = fields.get(START_FIELD)?.parse().ok()?;
    // SAFETY: only reads a constant of the system.
    let ticks_per_second = u64::try_from(unsafe { libc::sysconf(libc::_SC_CLK_TCK) }).ok()?;
    Some(PidState::Running { started: ticks.checked_div(ticks_per_second)? })
}
