use std::path::Path;

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use crate::model::Process;

/// Programs that only stand between a host and the command that it runs.
const WRAPPERS: &[&str] = &[
    "sh",
    "bash",
    "dash",
    "zsh",
    "ksh",
    "fish",
    "nu",
    "env",
    "timeout",
    "cmd",
    "powershell",
    "pwsh",
];

/// The nearest ancestor that is not a shell. A farther one may be another agent that started this host.
pub fn host_of(pid: u32) -> Option<Process> {
    let mut system = System::new().ok()?;
    let mut pid = look_up(&mut system, Pid::from_u32(pid))?.parent()?;
    for _ in 0..WRAPPERS.len() {
        let process = look_up(&mut system, pid)?;
        let name = Path::new(process.name()).file_stem()?.to_string_lossy().to_lowercase();
        if !WRAPPERS.contains(&name.as_str()) {
            return Some(identify(process));
        }
        pid = process.parent()?;
    }
    None
}

/// This machine's name in its network.
pub fn host_name() -> Option<String> {
    System::host_name().ok()
}

/// The processes above `pid`, the nearest first.
pub fn ancestors_of(pid: u32) -> Vec<Process> {
    const MOST: usize = 64;
    let Ok(mut system) = System::new() else { return Vec::new() };
    let mut ancestors = Vec::new();
    let mut parent = look_up(&mut system, Pid::from_u32(pid)).and_then(sysinfo::Process::parent);
    while let Some(process) =
        parent.filter(|_| ancestors.len() < MOST).and_then(|pid| look_up(&mut system, pid))
    {
        ancestors.push(identify(process));
        parent = process.parent();
    }
    ancestors
}

/// What a look at a pid has found.
pub(super) enum PidState {
    Running {
        started: u64,
    },
    /// No process has the pid, or only a zombie.
    Gone,
    /// The look itself failed, as it does when this process is out of file descriptors.
    Unknown,
}

/// Whether the process is known to run. Ask this before acting on it.
pub fn is_running(process: &Process) -> bool {
    matches!(state_of(process.pid), PidState::Running { started } if is_same_start(process, started))
}

/// Whether the process is known to have ended. Ask this before giving up on it: after a failed
/// look, a process neither runs nor has ended.
pub fn has_ended(process: &Process) -> bool {
    match state_of(process.pid) {
        PidState::Running { started } => !is_same_start(process, started),
        PidState::Gone => true,
        PidState::Unknown => false,
    }
}

fn is_same_start(process: &Process, started: u64) -> bool {
    started.abs_diff(process.started) <= 1
}

#[cfg(target_os = "linux")]
use super::proc_stat::state_of;

/// sysinfo reports a failed look as an absent process. If it cannot find this one either, it failed.
#[cfg(not(target_os = "linux"))]
fn state_of(pid: u32) -> PidState {
    let Ok(mut system) = System::new() else { return PidState::Unknown };
    if let Some(found) = look_up(&mut system, Pid::from_u32(pid)) {
        return match found.status() {
            sysinfo::ProcessStatus::Zombie => PidState::Gone,
            _ => PidState::Running { started: found.start_time() },
        };
    }
    match look_up(&mut system, Pid::from_u32(std::process::id())) {
        Some(_) => PidState::Gone,
        None => PidState::Unknown,
    }
}

/// The process's command line, without the program. Empty if it cannot be read.
pub fn arguments_of(process: &Process) -> Vec<String> {
    let Ok(mut system) = System::new() else { return Vec::new() };
    let pid = Pid::from_u32(process.pid);
    let details = ProcessRefreshKind::nothing().without_tasks().with_cmd(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, details);
    let words = system.process(pid).map(sysinfo::Process::cmd).unwrap_or_default();
    words.iter().skip(1).map(|word| word.to_string_lossy().into_owned()).collect()
}

/// A variable that one of this user's processes was started with.
pub fn variable_of(process: &Process, name: &str) -> Option<String> {
    let (mut system, pid) = (System::new().ok()?, Pid::from_u32(process.pid));
    let details = ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, details);
    let mut entries =
        system.process(pid)?.environ().iter().filter_map(|entry| entry.to_str()?.split_once('='));
    entries.find(|(key, _)| *key == name).map(|(_, value)| value.to_owned())
}

pub(super) fn look_up(system: &mut System, pid: Pid) -> Option<&sysinfo::Process> {
    let details = ProcessRefreshKind::nothing().without_tasks().with_exe(UpdateKind::OnlyIfNotSet);
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, details);
    system.process(pid)
}

pub(super) fn identify(process: &sysinfo::Process) -> Process {
    let executable = process.exe().map(Path::to_owned);
    Process { pid: process.pid().as_u32(), started: start_time(process), executable }
}

/// On Linux it counts from the boot, whose time of day moves when the clock is set.
fn start_time(process: &sysinfo::Process) -> u64 {
    if !cfg!(target_os = "linux") {
        return process.start_time();
    }
    match state_of(process.pid().as_u32()) {
        PidState::Running { started } => started,
        _ => process.start_time().saturating_sub(System::boot_time().unwrap_or(0)),
    }
}
