#![allow(unsafe_code)]

use std::ffi::CString;
use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use interprocess::local_socket::{GenericFilePath, ListenerOptions, PeerCreds, Stream, prelude::*};

use crate::{MailboxPaths, digest, limits};

/// For a user who has named no editor.
pub const USUAL_EDITOR: &str = "vi";

/// What a program that Courier starts keeps of the environment.
pub(crate) const KEPT_VARIABLES: &[&str] = &["HOME", "PATH", "LANG", "USER", "XDG_CONFIG_HOME"];

/// `sun_path` holds 104 bytes on macOS.
const LONGEST_SOCKET_PATH: usize = 100;

fn user_id() -> u32 {
    // SAFETY: takes no argument and cannot fail.
    unsafe { libc::geteuid() }
}

/// Beside the mailbox where that fits, since sandboxes hide /tmp and cleaners empty it.
fn socket_path(mailbox: &MailboxPaths) -> PathBuf {
    let beside = mailbox.beside(".sock");
    if beside.as_os_str().len() <= LONGEST_SOCKET_PATH {
        return beside;
    }
    let name = digest(mailbox.database().as_os_str().as_encoded_bytes());
    PathBuf::from(format!("/tmp/courier-{}-{}.sock", user_id(), &name[..32]))
}

pub(crate) fn socket_file(mailbox: &MailboxPaths) -> Option<PathBuf> {
    Some(socket_path(mailbox))
}

pub fn connect(mailbox: &MailboxPaths) -> io::Result<Stream> {
    let path = socket_path(mailbox);
    if fs::symlink_metadata(&path)?.uid() != user_id() {
        let cause = format!("{} belongs to another user", path.display());
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, cause));
    }
    Stream::connect(path.to_fs_name::<GenericFilePath>()?)
}

/// The caller holds the mailbox's lock, so a socket that is already there is a dead worker's.
pub fn listener_options(mailbox: &MailboxPaths) -> io::Result<ListenerOptions<'static>> {
    Ok(ListenerOptions::new()
        .name(socket_path(mailbox).to_fs_name::<GenericFilePath>()?)
        .try_overwrite(true))
}

pub fn is_own_user(peer: io::Result<PeerCreds>) -> bool {
    peer.is_ok_and(|peer| peer.euid() == Some(user_id()))
}

/// Covers the files that SQLite, the log and the socket create for themselves.
pub fn keep_files_private() {
    // SAFETY: only sets this process's file mode mask.
    unsafe { libc::umask(0o077) };
}

/// Runs `catch`, and then ignores again the signals that were ignored before, as under `nohup`.
pub fn keep_signals_ignored(catch: impl FnOnce()) {
    // SAFETY: only reads a signal's action, into a struct for which zeroes are valid.
    let is_ignored = |signal: &i32| unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(*signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    };
    let ignored: Vec<_> =
        [libc::SIGHUP, libc::SIGINT, libc::SIGTERM].into_iter().filter(is_ignored).collect();
    catch();
    for signal in ignored {
        // SAFETY: sets no handler.
        unsafe { libc::signal(signal, libc::SIG_IGN) };
    }
}

pub fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.mode(0o600);
    options
}

pub fn set_read_only(path: &Path, is_read_only: bool) -> io::Result<()> {
    fs::set_permissions(path, fs::Permissions::from_mode(if is_read_only { 0o400 } else { 0o600 }))
}

pub fn make_folder_writable(path: &Path) -> io::Result<()> {
    fs::set_permissions(path, fs::Permissions::from_mode(0o700))
}

pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// False for a job that a shell runs in the background of stderr's terminal.
pub fn is_in_foreground() -> bool {
    // SAFETY: both only read an id.
    unsafe { libc::tcgetpgrp(libc::STDERR_FILENO) == libc::getpgrp() }
}

/// Makes a new or renamed entry of the folder survive a power cut.
pub fn sync_folder(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

/// Starts a program in a session of its own, as nobody's child and with none of our descriptors:
/// hosts end their hooks' process trees, and wait for their pipes to close.
pub fn spawn_detached(command: &mut Command) -> io::Result<()> {
    for entry in fs::read_dir("/dev/fd").into_iter().flatten().flatten() {
        if let Some(descriptor @ 3..) =
            entry.file_name().to_str().and_then(|name| name.parse::<i32>().ok())
        {
            // SAFETY: sets a flag; a descriptor that has closed meanwhile only yields EBADF.
            unsafe { libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC) };
        }
    }
    // SAFETY: setsid, fork and _exit are async-signal-safe, and nothing here allocates.
    unsafe {
        command.pre_exec(|| {
            libc::setsid();
            match libc::fork() {
                -1 => Err(io::Error::last_os_error()),
                0 => Ok(()),
                _ => libc::_exit(0),
            }
        });
    }
    command.spawn()?.wait().map(drop)
}

pub(crate) fn hide_window(_command: &mut Command) {}

/// Starts a desktop app with the user's environment. Only the window manager could minimize it.
pub fn start_minimized(program: &Path, arguments: &[String]) -> io::Result<()> {
    let mut command = Command::new(program);
    command.args(arguments).current_dir(program.parent().unwrap_or(program));
    spawn_detached(command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()))
}

pub(super) fn with_forward_slashes(word: &str) -> String {
    word.to_owned()
}

pub(super) fn quote_awkward(word: &str) -> io::Result<String> {
    shlex::try_quote(word).map(Into::into).map_err(io::Error::other)
}

/// Tells a file from another that has taken its name. It opens nothing: closing any descriptor of
/// the mailbox would drop SQLite's locks.
pub fn file_identity(path: &Path) -> Option<(u64, u64)> {
    fs::metadata(path).ok().map(|file| (file.dev(), file.ino()))
}

/// Whether `path` still names this open file.
pub(crate) fn is_at(file: &File, path: &Path) -> bool {
    file.metadata().is_ok_and(|open| file_identity(path) == Some((open.dev(), open.ino())))
}

/// Locks one of SQLite's files until it is closed. False if another process has done so.
///
/// The lock is on the first byte, which SQLite never locks, and belongs to this descriptor, so
/// SQLite cannot release it. `File::try_lock` would block SQLite on macOS and over NFS.
pub(crate) fn try_lock_beside_sqlite(file: &File) -> bool {
    // SAFETY: all zeroes is a valid `flock`, and the call only reads it.
    let outcome = unsafe {
        let mut first_byte: libc::flock = std::mem::zeroed();
        first_byte.l_type = libc::F_WRLCK as libc::c_short;
        first_byte.l_len = 1;
        libc::fcntl(file.as_raw_fd(), libc::F_OFD_SETLK, &first_byte)
    };
    // Any other failure means a system without such locks, where the lock file has to do.
    outcome == 0
        || !matches!(io::Error::last_os_error().raw_os_error(), Some(libc::EAGAIN | libc::EACCES))
}

/// What the alarm writes, and where. It is prepared beforehand, since a signal's handler may not allocate.
static LAST_WORDS: OnceLock<(CString, String)> = OnceLock::new();

/// Until it is dropped, the process ends with code 0 after `seconds`, having added `line` to the log.
/// A signal does it here: starting a thread would add a tenth to a hook's time.
pub struct Watchdog(());

impl Watchdog {
    pub fn set(seconds: u32, log: &Path, line: String) -> Self {
        LAST_WORDS.get_or_init(|| {
            (CString::new(log.as_os_str().as_encoded_bytes()).unwrap_or_default(), line)
        });
        // SAFETY: the set is initialised before use, and the handler is async-signal-safe.
        unsafe {
            let mut alarm = std::mem::zeroed();
            libc::sigemptyset(&mut alarm);
            libc::sigaddset(&mut alarm, libc::SIGALRM);
            libc::signal(libc::SIGALRM, give_up as extern "C" fn(_) as libc::sighandler_t);
            libc::pthread_sigmask(libc::SIG_UNBLOCK, &alarm, std::ptr::null_mut());
            libc::alarm(seconds);
        }
        Self(())
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        // SAFETY: only cancels the alarm.
        unsafe { libc::alarm(0) };
    }
}

extern "C" fn give_up(_signal: libc::c_int) {
    // SAFETY: open, lseek, write and _exit are async-signal-safe, and the texts live for ever.
    unsafe {
        if let Some((log, line)) = LAST_WORDS.get() {
            let file =
                libc::open(log.as_ptr(), libc::O_WRONLY | libc::O_APPEND | libc::O_CREAT, 0o600);
            if (0..limits::HOOK_LOG_BYTES as libc::off_t).contains(&libc::lseek(
                file,
                0,
                libc::SEEK_END,
            )) {
                libc::write(file, line.as_ptr().cast(), line.len());
            }
        }
        libc::_exit(0);
    }
}

pub fn shell(line: &str) -> Command {
    let mut command =
        Command::new(if Path::new("/bin/bash").exists() { "/bin/bash" } else { "/bin/sh" });
    command.arg("-c").arg(line);
    command
}
