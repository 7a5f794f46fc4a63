//! A process and those that it has started.

use std::ffi::OsString;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, Signal, System, UpdateKind};

use super::process::{identify, is_running, look_up};
use crate::model::Process;

const FAREWELL: Duration = Duration::from_secs(5);
const POLL_INTERVAL: Duration = Duration::from_millis(25);
/// Servers that start at their first use and then serve all of the user's programs. Linux cuts a name at 15 bytes.
const SHARED_SERVERS: [&str; 9] = [
    "tmux",
    "tmux: server",
    "screen",
    "zellij",
    "wezterm-mux-server",
    "wezterm-mux-ser",
    "emacs",
    "ssh-agent",
    "gpg-agent",
];
/// Windows keeps a dead parent's number, so a chain of parents can be a circle.
const MOST_GENERATIONS: usize = 32;

pub fn process_of(pid: u32) -> Option<Process> {
    look_up(&mut System::new().ok()?, Pid::from_u32(pid)).map(identify)
}

pub fn parent_of(pid: u32) -> Option<Process> {
    let mut system = System::new().ok()?;
    let parent = look_up(&mut system, Pid::from_u32(pid))?.parent()?;
    look_up(&mut system, parent).map(identify)
}

/// How many generations lie between the two: 0 if they are the same, `None` if they are unrelated.
pub fn generations_below(ancestor: u32, pid: u32) -> Option<usize> {
    let mut system = System::new().ok()?;
    std::iter::successors(Some(Pid::from_u32(pid)), |pid| look_up(&mut system, *pid)?.parent())
        .take(MOST_GENERATIONS)
        .position(|pid| pid.as_u32() == ancestor)
}

/// The processes of which `is_wanted` holds, given their command line and their folder.
pub fn find_processes(is_wanted: impl Fn(&[OsString], Option<&Path>) -> bool) -> Vec<Process> {
    let Ok(mut system) = System::new() else { return Vec::new() };
    let always = UpdateKind::Always;
    let details = ProcessRefreshKind::nothing()
        .without_tasks()
        .with_cmd(always)
        .with_cwd(always)
        .with_exe(always);
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, details);
    system
        .processes()
        .values()
        .filter(|process| is_wanted(process.cmd(), process.cwd()))
        .map(identify)
        .collect()
}

/// The pids of all that this process has started. Not for Windows, where parents can form a circle.
#[cfg(unix)]
pub fn descendants() -> Vec<u32> {
    let Ok(mut system) = System::new() else { return Vec::new() };
    let details = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, details);
    let (mut family, mut next) = (vec![Pid::from_u32(std::process::id())], 0);
    while let Some(&parent) = family.get(next) {
        let children =
            system.processes().values().filter(|process| process.parent() == Some(parent));
        family.extend(children.map(sysinfo::Process::pid));
        next += 1;
    }
    family.into_iter().skip(1).map(Pid::as_u32).collect()
}

/// Ends `head`, its descendants, and the orphans that inherited `variable` with this value from it or are
/// in the terminal session that it leads. macOS hides the variables of its own programs.
/// Courier's own processes are spared: a worker or another agent may have been started from there.
/// So is a shared server, such as tmux's, with all that runs in it.
pub fn end_family(head: Option<&Process>, variable: &str, value: &Path) {
    let Ok(mut system) = System::new() else { return };
    let details = ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, details);
    let mut mark = OsString::from(format!("{variable}="));
    mark.push(value);
    let family = members(&system, head.filter(|head| is_running(head)), &mark);
    for member in &family {
        member.kill_with(Signal::Term).unwrap_or_else(|| member.kill());
    }
    let lingers = |member: &&&sysinfo::Process| is_running(&identify(member));
    let began = Instant::now();
    while family.iter().any(|member| lingers(&member)) && began.elapsed() < 2 * FAREWELL {
        if began.elapsed() > FAREWELL {
            family.iter().filter(lingers).for_each(|member| _ = member.kill());
        }
        thread::sleep(POLL_INTERVAL);
    }
}

fn members<'a>(
    system: &'a System,
    head: Option<&Process>,
    mark: &OsString,
) -> Vec<&'a sysinfo::Process> {
    let own_name = system.process(Pid::from_u32(std::process::id())).map(sysinfo::Process::name);
    let is_spared = |process: &sysinfo::Process| {
        Some(process.name()) == own_name || is_in_shared_server(system, process, mark)
    };
    let others: Vec<_> =
        system.processes().values().filter(|process| !is_spared(process)).collect();
    let mut family: Vec<_> =
        head.and_then(|head| system.process(Pid::from_u32(head.pid))).into_iter().collect();
    // On Windows a session is a whole log-on.
    let session = head.filter(|_| cfg!(unix)).map(|head| Pid::from_u32(head.pid));
    loop {
        let is_child = |process: &sysinfo::Process, member: &sysinfo::Process| {
            process.parent() == Some(member.pid()) && process.start_time() >= member.start_time()
        };
        let next = others.iter().copied().find(|process| {
            family.iter().all(|member| member.pid() != process.pid())
                && (process.environ().contains(mark)
                    || (session.is_some() && process.session_id() == session)
                    || family.iter().any(|member| is_child(process, member)))
        });
        match next {
            Some(process) => family.push(process),
            None => return family,
        }
    }
}

/// Whether it is, or runs under, a shared server that has the mark. The one that the agent itself runs in has none.
fn is_in_shared_server(system: &System, process: &sysinfo::Process, mark: &OsString) -> bool {
    let is_server = |process: &sysinfo::Process| {
        let name = process.name().to_string_lossy().to_lowercase();
        SHARED_SERVERS.contains(&name.trim_end_matches(".exe"))
    };
    std::iter::successors(Some(process), |process| system.process(process.parent()?))
        .take(MOST_GENERATIONS)
        .any(|process| is_server(process) && process.environ().contains(mark))
}
