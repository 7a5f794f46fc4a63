#![allow(unsafe_code)]

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::sync::OnceLock;
use std::time::{Duration, Instant};
use std::{io, ptr, thread};

use cap_std::fs::{OpenOptions, OpenOptionsExt, Permissions, PermissionsExt};
use courier_core::platform::descendants;
use tokio::signal::unix::{SignalKind, signal};

/// A process in an uninterruptible call can outlast its kill.
const KILL_PATIENCE: Duration = Duration::from_secs(5);
const PRIVATE: libc::mode_t = 0o077;

static USERS_MASK: OnceLock<libc::mode_t> = OnceLock::new();

/// What a shell exits with for a program that it cannot start, or cannot find.
pub const NOT_RUN_CODES: &[i32] = &[126, 127];

/// The PATH of a check while the operator's is not known.
pub fn standard_path() -> std::ffi::OsString {
    "/usr/local/bin:/usr/bin:/bin".into()
}

pub type LocalStream = tokio::net::UnixStream;

/// Whether the address is of a kind that `connect_local` takes.
pub fn can_connect_to(_path: &Path) -> bool {
    true
}

/// An address for a socket of our own, given a folder that only this user can enter.
pub fn private_address(folder: &Path) -> std::path::PathBuf {
    folder.join("courier.sock")
}

/// Connects to another program's socket, and says which process listens on it.
pub async fn connect_local(path: &Path) -> io::Result<(LocalStream, Option<u32>)> {
    // The link may be longer than a socket address can be; its target is not.
    let stream = LocalStream::connect(std::fs::canonicalize(path)?).await?;
    let pid = stream.peer_cred()?.pid().and_then(|pid| pid.try_into().ok());
    Ok((stream, pid))
}

/// Listens from the call on, and completes at the first request to end.
pub fn termination() -> io::Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut hang_up = signal(SignalKind::hangup())?;
    Ok(async move {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {}, _ = hang_up.recv() => {} }
    })
}

/// The worker's files are private, and a project's must not become so. Call it before the mask is changed.
pub fn remember_file_mask() {
    // SAFETY: only sets this process's file mode mask, which is the one way to read it.
    USERS_MASK.get_or_init(|| unsafe { libc::umask(PRIVATE) });
}

fn users_mask() -> libc::mode_t {
    USERS_MASK.get().copied().unwrap_or(PRIVATE)
}

// `mode_t` is narrower on macOS.
#[allow(clippy::useless_conversion)]
fn masked(mode: libc::mode_t) -> Option<Permissions> {
    Some(Permissions::from_mode(u32::from(mode & !users_mask())))
}

pub fn usual_file_permissions() -> Option<Permissions> {
    masked(0o666)
}

/// A file's permissions with or without the right to run it, for all who may read it.
pub fn with_execute(present: Option<Permissions>, is_executable: bool) -> Option<Permissions> {
    let plain = present.or_else(usual_file_permissions)?.mode() & !0o111;
    Some(Permissions::from_mode(if is_executable { plain | (plain & 0o444) >> 2 } else { plain }))
}

pub fn usual_folder_permissions() -> Option<Permissions> {
    masked(0o777)
}

/// Opening a FIFO would wait for its writer.
pub fn never_block(options: &mut OpenOptions) {
    options.custom_flags(libc::O_NONBLOCK);
}

/// A session of its own keeps the worker's terminal, and its Ctrl+C, from the guard and its program.
pub fn prepare_guard(command: &mut Command) {
    let mask = users_mask();
    // SAFETY: both calls are async-signal-safe.
    unsafe {
        command.pre_exec(move || {
            libc::umask(mask);
            libc::setsid();
            Ok(())
        });
    }
}

/// On Linux, a process that leaves its group and its parent still ends up as this one's child.
pub fn adopt_descendants(command: &mut Command) -> io::Result<()> {
    command.process_group(0);
    // SAFETY: sets a flag of this process.
    #[cfg(target_os = "linux")]
    if unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1 as libc::c_ulong) } != 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(())
}

pub fn end_descendants(group: u32) {
    let began = Instant::now();
    while has_children() && began.elapsed() < KILL_PATIENCE {
        for pid in descendants() {
            // SAFETY: sends a signal, to a process that descends from this one.
            unsafe { libc::kill(pid as libc::pid_t, libc::SIGKILL) };
        }
        thread::sleep(Duration::from_millis(2));
    }
    // SAFETY: sends a signal, to the group that the program led.
    unsafe { libc::killpg(group as libc::pid_t, libc::SIGKILL) };
}

/// Reaps those that have ended.
fn has_children() -> bool {
    loop {
        // SAFETY: a null status is allowed.
        match unsafe { libc::waitpid(-1, ptr::null_mut(), libc::WNOHANG) } {
            0 => return true,
            -1 => return false,
            _ => {}
        }
    }
}

/// As a shell reports it.
pub fn exit_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0))
}
