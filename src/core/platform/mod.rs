//! Everything that differs between systems. Both halves offer the same functions.

#[cfg(windows)]
mod console;
mod family;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod glibc;
mod keyboard;
#[cfg(target_os = "linux")]
mod proc_stat;
mod process;
mod replace;
mod shell;

#[cfg(unix)]
#[path = "unix.rs"]
mod system;
#[cfg(windows)]
#[path = "windows.rs"]
mod system;

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::limits;

#[cfg(unix)]
pub use family::descendants;
pub use family::{end_family, find_processes, generations_below, parent_of, process_of};
pub use keyboard::EscapeCodes;
pub use process::{
    ancestors_of, arguments_of, has_ended, host_name, host_of, is_running, variable_of,
};
pub use replace::replace_file;
pub use shell::command_line;
pub(crate) use system::{KEPT_VARIABLES, hide_window, is_at, socket_file, try_lock_beside_sqlite};
pub use system::{
    USUAL_EDITOR, Watchdog, connect, create_private_folder, file_identity, is_in_foreground,
    is_own_user, keep_files_private, keep_signals_ignored, listener_options, make_folder_writable,
    private_file, set_read_only, shell, spawn_detached, start_minimized, sync_folder,
};

#[cfg(windows)]
pub use console::console_of;

/// Only on Windows can a program join another's console.
#[cfg(unix)]
pub fn console_of(
    _host: &crate::model::Process,
) -> Option<crate::Result<Box<dyn crate::agents::Console>>> {
    None
}

/// For hooks. Only the worker rotates the log, so they stop adding to one that has grown too large.
pub fn append_to_log(log: &Path, line: &str) -> io::Result<()> {
    let mut file = private_file().append(true).create(true).open(log)?;
    if file.metadata()?.len() >= limits::HOOK_LOG_BYTES {
        return Ok(());
    }
    file.write_all(line.as_bytes())
}

/// Resolves links as far as the path exists, so that a file has one name before and after it is made.
pub fn canonical(path: &Path) -> PathBuf {
    const MOST_LINKS: u32 = 40;
    resolve(path, MOST_LINKS)
}

fn resolve(path: &Path, links_left: u32) -> PathBuf {
    if let Ok(resolved) = dunce::canonicalize(path) {
        return resolved;
    }
    let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
        return path.to_owned();
    };
    match fs::read_link(path) {
        Ok(target) if links_left > 0 => resolve(&parent.join(target), links_left - 1),
        _ => resolve(parent, links_left).join(name),
    }
}

/// Whether the worker can connect to a socket that a host listens on.
pub const HAS_UNIX_SOCKETS: bool = cfg!(unix);
/// Whether Ctrl-Z suspends a program.
pub const HAS_JOB_CONTROL: bool = cfg!(unix);
