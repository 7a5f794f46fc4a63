#![allow(unsafe_code)]

use std::ffi::OsStr;
use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::windows::io::{AsHandle, AsRawHandle, FromRawHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::ptr;

use interprocess::local_socket::{
    GenericNamespaced, ListenerOptions, Name, PeerCreds, Stream, prelude::*,
};
use interprocess::os::windows::local_socket::ListenerOptionsExt;
use interprocess::os::windows::security_descriptor::SecurityDescriptor;
use widestring::{U16CStr, U16CString};
use windows_sys::Win32::Foundation::{HANDLE_FLAG_INHERIT, LocalFree, SetHandleInformation};
use windows_sys::Win32::Security::Authorization::{
    ConvertSidToStringSidW, GetSecurityInfo, SE_KERNEL_OBJECT,
};
use windows_sys::Win32::Security::{
    GetTokenInformation, OWNER_SECURITY_INFORMATION, PSID, TOKEN_QUERY, TOKEN_USER, TokenUser,
};
use windows_sys::Win32::System::Threading::{
    CREATE_BREAKAWAY_FROM_JOB, CREATE_NEW_PROCESS_GROUP, CREATE_NO_WINDOW, CreateProcessW,
    GetCurrentProcess, OpenProcessToken, PROCESS_INFORMATION, STARTF_USESHOWWINDOW, STARTUPINFOW,
};
use windows_sys::Win32::UI::WindowsAndMessaging::SW_SHOWMINNOACTIVE;

use crate::{MailboxPaths, digest};

/// For a user who has named no editor.
pub const USUAL_EDITOR: &str = "notepad";

/// What a program that Courier starts keeps of the environment.
pub(crate) const KEPT_VARIABLES: &[&str] = &[
    "APPDATA",
    "COMSPEC",
    "LOCALAPPDATA",
    "PATH",
    "PATHEXT",
    "ProgramFiles",
    "ProgramFiles(x86)",
    "SystemDrive",
    "SystemRoot",
    "TEMP",
    "TMP",
    "USERNAME",
    "USERPROFILE",
];

pub(super) fn succeeded(result: i32) -> io::Result<()> {
    if result == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// The user's security id, as `S-1-5-…`.
fn user_id() -> io::Result<String> {
    let mut token = ptr::null_mut();
    let mut buffer = [0_u64; 32];
    let mut written = 0;
    // SAFETY: every pointer is to a live local; the buffer is aligned for TOKEN_USER and larger than
    // it and the longest SID together.
    unsafe {
        succeeded(OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &mut token))?;
        let token = OwnedHandle::from_raw_handle(token);
        let (start, size) = (buffer.as_mut_ptr(), size_of_val(&buffer) as u32);
        succeeded(GetTokenInformation(
            token.as_raw_handle(),
            TokenUser,
            start.cast(),
            size,
            &mut written,
        ))?;
        spell((*start.cast::<TOKEN_USER>()).User.Sid)
    }
}

fn owner_id(object: &impl AsHandle) -> io::Result<String> {
    let (mut owner, mut descriptor) = (ptr::null_mut(), ptr::null_mut());
    // SAFETY: every pointer is null or to a live local; the owner lies within the descriptor, which
    // is freed after it has been read.
    unsafe {
        let failure = GetSecurityInfo(
            object.as_handle().as_raw_handle(),
            SE_KERNEL_OBJECT,
            OWNER_SECURITY_INFORMATION,
            &mut owner,
            ptr::null_mut(),
            ptr::null_mut(),
            ptr::null_mut(),
            &mut descriptor,
        );
        if failure != 0 {
            return Err(io::Error::from_raw_os_error(failure as i32));
        }
        let id = if owner.is_null() { Ok(String::new()) } else { spell(owner) };
        LocalFree(descriptor);
        id
    }
}

/// # Safety
/// `id` must point to a security id.
unsafe fn spell(id: PSID) -> io::Result<String> {
    let mut text = ptr::null_mut();
    // SAFETY: the caller vouches for the id, and the text is copied before it is freed.
    unsafe {
        succeeded(ConvertSidToStringSidW(id, &mut text))?;
        let spelt = U16CStr::from_ptr_str(text).to_string_lossy();
        LocalFree(text.cast());
        Ok(spelt)
    }
}

fn pipe_name(mailbox: &MailboxPaths) -> io::Result<Name<'static>> {
    let path = mailbox.database().to_string_lossy().to_lowercase();
    format!("courier-{}", digest(format!("{}\n{path}", user_id()?)))
        .to_ns_name::<GenericNamespaced>()
}

/// A pipe is not a file, so nobody can remove it.
pub(crate) fn socket_file(_mailbox: &MailboxPaths) -> Option<PathBuf> {
    None
}

/// Pipe names are shared by all users, so another could take this one first and be sent our mail.
pub fn connect(mailbox: &MailboxPaths) -> io::Result<Stream> {
    let stream = Stream::connect(pipe_name(mailbox)?)?;
    let Stream::NamedPipe(pipe) = &stream;
    if owner_id(pipe)? != user_id()? {
        let cause = "the mailbox's pipe belongs to another user";
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, cause));
    }
    Ok(stream)
}

pub fn listener_options(mailbox: &MailboxPaths) -> io::Result<ListenerOptions<'static>> {
    // The owner is named, because an elevated worker's pipe would belong to the administrators.
    let owner_only = format!("O:{0}D:P(A;;GA;;;{0})", user_id()?);
    let owner_only = U16CString::from_str(owner_only).map_err(io::Error::other)?;
    let descriptor = SecurityDescriptor::deserialize(&owner_only)?;
    Ok(ListenerOptions::new().name(pipe_name(mailbox)?).security_descriptor(descriptor))
}

/// The pipe's access list has already turned everyone else away.
pub fn is_own_user(_peer: io::Result<PeerCreds>) -> bool {
    true
}

/// Files inherit the access list of their folder, by default the user's profile.
pub fn keep_files_private() {}

/// A process that inherits the ignoring of Ctrl+C keeps it, whatever handlers it has.
pub fn keep_signals_ignored(catch: impl FnOnce()) {
    catch();
}

pub fn private_file() -> OpenOptions {
    OpenOptions::new()
}

pub fn set_read_only(path: &Path, is_read_only: bool) -> io::Result<()> {
    let mut permissions = std::fs::metadata(path)?.permissions();
    permissions.set_readonly(is_read_only);
    std::fs::set_permissions(path, permissions)
}

pub fn make_folder_writable(path: &Path) -> io::Result<()> {
    set_read_only(path, false)
}

pub fn create_private_folder(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path)
}

/// A console has no background jobs.
pub fn is_in_foreground() -> bool {
    true
}

/// NTFS journals its folders, and std cannot open one.
pub fn sync_folder(_path: &Path) -> io::Result<()> {
    Ok(())
}

/// Starts a program outside our job and without our pipes: hosts end their hooks' jobs, and wait
/// for their pipes to close.
pub fn spawn_detached(command: &mut Command) -> io::Result<()> {
    keep_handles_to_ourselves();
    outside_job(|flags| command.creation_flags(flags).spawn().map(drop))
}

/// `Command` passes on every handle that may be inherited, and a host hands its hooks more than their
/// three streams. Windows lists none, but handles are small multiples of four, so the first 4,095 are tried.
fn keep_handles_to_ourselves() {
    const HIGHEST: usize = 1 << 14;
    for number in (4..HIGHEST).step_by(4) {
        // SAFETY: clears a flag; a number that is no handle only makes the call fail.
        unsafe {
            SetHandleInformation(ptr::without_provenance_mut(number), HANDLE_FLAG_INHERIT, 0)
        };
    }
}

/// A job may forbid leaving it. A program that ends with the job is still better than none.
fn outside_job(mut start: impl FnMut(u32) -> io::Result<()>) -> io::Result<()> {
    let flags = CREATE_NO_WINDOW | CREATE_NEW_PROCESS_GROUP;
    start(flags | CREATE_BREAKAWAY_FROM_JOB).or_else(|_| start(flags))
}

pub(crate) fn hide_window(command: &mut Command) {
    command.creation_flags(CREATE_NO_WINDOW);
}

/// Starts a desktop app minimized, without taking the focus. `Command` cannot ask for that.
pub fn start_minimized(program: &Path, arguments: &[String]) -> io::Result<()> {
    let wide = |text: &OsStr| U16CString::from_os_str(text).map_err(io::Error::other);
    let (name, folder) =
        (wide(program.as_os_str())?, wide(program.parent().unwrap_or(program).as_os_str())?);
    let words = [format!("\"{}\"", program.display())]
        .into_iter()
        .chain(arguments.iter().map(|argument| quote_argument(argument)));
    let line = wide(words.collect::<Vec<_>>().join(" ").as_ref())?;
    let start = |flags| {
        let (mut line, mut started) =
            (line.clone().into_vec_with_nul(), PROCESS_INFORMATION::default());
        let size = size_of::<STARTUPINFOW>() as u32;
        let startup = STARTUPINFOW {
            cb: size,
            dwFlags: STARTF_USESHOWWINDOW,
            wShowWindow: SW_SHOWMINNOACTIVE as u16,
            ..Default::default()
        };
        let (no_attributes, own_environment) = (ptr::null(), ptr::null());
        // SAFETY: the strings end in a null and outlive the call; on success both handles are ours to close.
        unsafe {
            succeeded(CreateProcessW(
                name.as_ptr(),
                line.as_mut_ptr(),
                no_attributes,
                no_attributes,
                0,
                flags,
                own_environment,
                folder.as_ptr(),
                &startup,
                &mut started,
            ))?;
            drop(
                [started.hProcess, started.hThread]
                    .map(|handle| OwnedHandle::from_raw_handle(handle)),
            );
        }
        Ok(())
    };
    outside_job(start)
}

/// Backslashes count double only before a quote.
fn quote_argument(argument: &str) -> String {
    let doubled = |part: &str| format!("{part}{}", &part[part.trim_end_matches('\\').len()..]);
    format!("\"{}\"", argument.split('"').map(doubled).collect::<Vec<_>>().join("\\\""))
}

/// Git Bash takes a backslash for an escape.
pub(super) fn with_forward_slashes(word: &str) -> String {
    word.replace('\\', "/")
}

/// No quoting of `$`, `%`, `!` or a backtick suits all three shells.
pub(super) fn quote_awkward(word: &str) -> io::Result<String> {
    Err(io::Error::other(format!(
        "{word} has a character that a shell would expand. Use a folder whose path has none of $ % ! `"
    )))
}

/// A file that SQLite has open can be neither removed nor renamed, so its name is enough.
pub fn file_identity(_path: &Path) -> Option<(u64, u64)> {
    None
}

/// Without an identity for files, a name that exists is taken to be the same file.
pub(crate) fn is_at(_file: &File, path: &Path) -> bool {
    path.exists()
}

/// No lock is needed: the worker's pipe cannot be removed, so a second worker always finds the first.
pub(crate) fn try_lock_beside_sqlite(_file: &File) -> bool {
    true
}

/// Until it is dropped, the process ends with code 0 after `seconds`, having added `line` to the log.
pub struct Watchdog {
    _armed: std::sync::mpsc::Sender<()>,
}

impl Watchdog {
    pub fn set(seconds: u32, log: &Path, line: String) -> Self {
        let ((armed, disarmed), log) = (std::sync::mpsc::channel(), log.to_owned());
        std::thread::spawn(move || {
            let waited = disarmed.recv_timeout(std::time::Duration::from_secs(seconds.into()));
            if waited == Err(std::sync::mpsc::RecvTimeoutError::Timeout) {
                let _ = super::append_to_log(&log, &line);
                std::process::exit(0);
            }
        });
        Self { _armed: armed }
    }
}

pub fn shell(line: &str) -> Command {
    let mut command = Command::new(std::env::var_os("COMSPEC").unwrap_or_else(|| "cmd.exe".into()));
    // With /S, cmd takes off the outer quotes and leaves the rest as it was written.
    command.args(["/D", "/S", "/C"]).raw_arg(format!("\"{line}\""));
    command
}
