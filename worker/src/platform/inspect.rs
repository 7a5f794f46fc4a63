//! What /proc, or else `ps`, says of another process.

use std::fs;
use std::path::Path;
use std::process::Stdio;

use courier_core::command::clean_command;

/// A socket's state in Linux's table.
const CONNECTED: &str = "03";

/// How many clients the process has at this Unix socket. Only Linux says, by listing each under the address.
pub fn connections_at(pid: u32, address: &Path) -> Option<usize> {
    let table = fs::read(format!("/proc/{pid}/net/unix")).ok()?;
    let address = format!(" {}", address.display());
    let is_client =
        |row: &&str| row.ends_with(&address) && row.split_whitespace().nth(5) == Some(CONNECTED);
    Some(String::from_utf8_lossy(&table).lines().filter(is_client).count())
}

/// Whether the process is known to be awake and in the terminal's foreground.
pub fn is_in_front(pid: u32, tty: &str) -> bool {
    by_proc(pid, tty).or_else(|| by_ps(pid, tty)) == Some(true)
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
