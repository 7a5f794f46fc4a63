//! Whether keys sent to a terminal would go to a given process.

use std::fs;
use std::path::Path;
use std::process::Stdio;

use courier_core::command::clean_command;
use courier_core::model::Process;
use courier_core::platform;

use crate::worker::blocking;

/// A host that has been suspended, or that runs under another program, leaves the keys to that one.
pub async fn owns(host: &Process, tty: &str) -> bool {
    let (host, tty) = (host.clone(), tty.to_owned());
    let check = move || {
        let in_front = || by_proc(host.pid, &tty).or_else(|| by_ps(host.pid, &tty));
        platform::is_running(&host) && in_front() == Some(true)
    };
    blocking(check).await.unwrap_or(false)
}

fn by_proc(pid: u32, tty: &str) -> Option<bool> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    // The program's name comes first, in parentheses, and may hold anything.
    let fields: Vec<_> = stat.rsplit_once(')')?.1.split_whitespace().collect();
    let [state, _parent, group, _session, _tty, front_group, ..] = fields[..] else { return None };
    let input = fs::read_link(format!("/proc/{pid}/fd/0")).ok()?;
    Some(!state.eq_ignore_ascii_case("t") && group == front_group && input == Path::new(tty))
}

fn by_ps(pid: u32, tty: &str) -> Option<bool> {
    let mut ps = clean_command(Path::new("ps"));
    ps.args(["-o", "state=", "-o", "pgid=", "-o", "tpgid=", "-o", "tty=", "-p", &pid.to_string()]);
    let output = String::from_utf8(ps.stdout(Stdio::piped()).output().ok()?.stdout).ok()?;
    let fields: Vec<_> = output.split_whitespace().collect();
    let [state, group, front_group, name] = fields[..] else { return None };
    Some(!state.starts_with('T') && group == front_group && tty.strip_prefix("/dev/") == Some(name))
}
