//! What the harness needs of the machine, and the namespaces that keep a round's faults to itself.

use std::path::{Path, PathBuf};
use std::process::Command;

#[derive(Clone, Copy)]
pub enum Need {
    Rounds,
    Strace,
    Root,
}

impl Need {
    pub fn is_met(self) -> bool {
        match self {
            Self::Rounds => faketime().is_some() && succeeds(&mut isolated(Path::new("true"))),
            Self::Strace => succeeds(Command::new("strace").arg("true")),
            Self::Root => succeeds(as_nobody().arg("true")),
        }
    }

    pub fn description(self) -> &'static str {
        match self {
            Self::Rounds => "Linux namespaces and libfaketime",
            Self::Strace => "strace",
            Self::Root => "root and setpriv",
        }
    }
}

fn succeeds(command: &mut Command) -> bool {
    command.output().is_ok_and(|output| output.status.success())
}

#[track_caller]
pub fn run(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {output:?}");
}

pub fn faketime() -> Option<PathBuf> {
    let debian = format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
    [debian.as_str(), "/usr/lib64", "/usr/lib"]
        .map(|folder| Path::new(folder).join("faketime/libfaketimeMT.so.1"))
        .into_iter()
        .find(|library| library.exists())
}

/// The program with mounts and process ids of its own: it can signal only what it has started,
/// and all of that ends with it. The shell stays, to reap the workers.
pub fn isolated(program: &Path) -> Command {
    // libfaketime leaves a file in /dev/shm for each process that is killed.
    let script = r#"ulimit -c 0 && mount -t tmpfs tmpfs /dev/shm && "$@"; exit $?"#;
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]);
    command.args(["sh", "-c", script, "sh"]).arg(program);
    command
}

pub fn as_nobody() -> Command {
    let mut command = Command::new("setpriv");
    command.args(["--reuid=65534", "--regid=65534", "--clear-groups"]);
    command
}

/// Whether the process was there to get the signal.
pub fn signal(pid: u32, signal: &str) -> bool {
    succeeds(Command::new("/bin/sh").args(["-c", &format!("kill -{signal} {pid}")]))
}

/// Whether the process runs with this argument. One that has ended has none.
pub fn runs_with(pid: u32, argument: &str) -> bool {
    let line = std::fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    line.split('\0').any(|word| word == argument)
}
