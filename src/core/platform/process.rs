use std::path::Path;

use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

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

pub fn is_running(process: &Process) -> bool {
    let Ok(mut system) = System::new() else { return false };
    look_up(&mut system, Pid::from_u32(process.pid)).is_some_and(|found| {
        found.status() != ProcessStatus::Zombie && start_time(found).abs_diff(process.started) <= 1
    })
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

pub(super) fn look_up(system: &mut System, pid: Pid) -> Option<&sysinfo::Process> {
    let details = ProcessRefreshKind::nothing().without_tasks().with_exe(UpdateKind::OnlyIfNotSet);
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, details);
    system.process(pid)
}

pub(super) fn identify(process: &sysinfo::Process) -> Process {
    let executable = process.exe().map(Path::to_owned);
    Process { pid: process.pid().as_u32(), started: start_time(process), executable }
}

/// Linux derives start times from the boot time, which moves when the clock is set.
fn start_time(process: &sysinfo::Process) -> u64 {
    let origin = if cfg!(target_os = "linux") { System::boot_time().unwrap_or(0) } else { 0 };
    process.start_time().saturating_sub(origin)
}
