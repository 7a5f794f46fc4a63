#![allow(unsafe_code)]

use std::path::Path;
use std::process::{Command, ExitStatus};
use std::{io, mem, ptr};

use cap_std::fs::{OpenOptions, Permissions};
use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close};
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectExtendedLimitInformation,
    SetInformationJobObject,
};
use windows_sys::Win32::System::Threading::GetCurrentProcess;

pub type LocalStream = tokio::net::TcpStream;

/// tokio has no Unix sockets on Windows, so the routes that need one give way to the next.
pub async fn connect_local(_path: &Path) -> io::Result<(LocalStream, Option<u32>)> {
    Err(io::ErrorKind::Unsupported.into())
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
