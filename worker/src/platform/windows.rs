#![allow(unsafe_code)]

use std::os::windows::io::AsRawHandle;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::time::Duration;
use std::{io, mem, ptr};

use cap_std::fs::{OpenOptions, Permissions};
use tokio::net::windows::named_pipe::{ClientOptions, NamedPipeClient};
use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close};
use windows_sys::Win32::Foundation::ERROR_PIPE_BUSY;
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectExtendedLimitInformation,
    SetInformationJobObject,
};
use windows_sys::Win32::System::Pipes::GetNamedPipeServerProcessId;
use windows_sys::Win32::System::Threading::GetCurrentProcess;

pub type LocalStream = NamedPipeClient;

const PIPES: &str = r"\\.\pipe\";
/// A pipe takes one client at a time, and its server needs a moment to offer the next.
const BUSY_TRIES: u32 = 40;
const BETWEEN_TRIES: Duration = Duration::from_millis(50);

/// Whether the address is a pipe of this machine. tokio has no Unix sockets on Windows.
pub fn can_connect_to(path: &Path) -> bool {
    path.to_string_lossy().to_lowercase().starts_with(PIPES)
}

/// An address for a pipe of our own. It has the random name of the folder, since pipes have no folders.
pub fn private_address(folder: &Path) -> PathBuf {
    format!("{PIPES}{}", folder.file_name().unwrap_or_default().display()).into()
}

/// Connects to another program's pipe, and says which process listens on it. All users share the names of
/// pipes, so one whose listener is unknown is an error. For any other address, the route gives way to the next.
pub async fn connect_local(path: &Path) -> io::Result<(LocalStream, Option<u32>)> {
    if !can_connect_to(path) {
        return Err(io::ErrorKind::Unsupported.into());
    }
    let mut tries = 0..BUSY_TRIES;
    let pipe = loop {
        match ClientOptions::new().open(path) {
            Err(busy)
                if busy.raw_os_error() == Some(ERROR_PIPE_BUSY as i32)
                    && tries.next().is_some() =>
            {
                tokio::time::sleep(BETWEEN_TRIES).await
            }
            opened => break opened?,
        }
    };
    let mut listener = 0;
    // SAFETY: the handle is an open pipe's, and the pointer is to a live local.
    match unsafe { GetNamedPipeServerProcessId(pipe.as_raw_handle(), &mut listener) } {
        0 => Err(io::Error::last_os_error()),
        _ => Ok((pipe, Some(listener))),
    }
}

/// Listens from the call on, and completes at the first request to end.
pub fn termination() -> io::Result<impl Future<Output = ()>> {
    let (mut interrupt, mut quit, mut close) = (ctrl_c()?, ctrl_break()?, ctrl_close()?);
    Ok(async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = quit.recv() => {}, _ = close.recv() => {} }
    })
}

pub fn remember_file_mask() {}

/// A new file inherits its folder's.
pub fn usual_file_permissions() -> Option<Permissions> {
    None
}

/// Windows has no such right.
pub fn with_execute(present: Option<Permissions>, _is_executable: bool) -> Option<Permissions> {
    present
}

pub fn usual_folder_permissions() -> Option<Permissions> {
    None
}

pub fn never_block(_options: &mut OpenOptions) {}

pub fn prepare_guard(_command: &mut Command) {}

/// Puts this process, and so all that it starts, in a job that ends with it.
pub fn adopt_descendants(_command: &mut Command) -> io::Result<()> {
    // SAFETY: the structure is plain data of the stated size. The handle is left open on purpose.
    let joined = unsafe {
        let job = CreateJobObjectW(ptr::null(), ptr::null());
        let mut limits: JOBOBJECT_EXTENDED_LIMIT_INFORMATION = mem::zeroed();
        limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
        let (class, size) = (JobObjectExtendedLimitInformation, size_of_val(&limits) as u32);
        !job.is_null()
            && SetInformationJobObject(job, class, (&raw const limits).cast(), size) != 0
            && AssignProcessToJobObject(job, GetCurrentProcess()) != 0
    };
    if joined { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// The job does it, when this process exits.
pub fn end_descendants(_group: u32) {}

pub fn exit_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or(1)
}

/// The guard's code for a program that it cannot start, Git Bash's for one that it cannot find, and cmd's.
pub const NOT_RUN_CODES: &[i32] = &[126, 127, 9009];

/// The PATH of a check while the operator's is not known.
pub fn standard_path() -> std::ffi::OsString {
    let windows = std::env::var("SystemRoot").unwrap_or_else(|_| r"C:\Windows".into());
    format!(r"{windows}\System32;{windows}").into()
}
