//! The parts of the worker that differ between systems.

#[cfg(target_os = "linux")]
#[path = "landlock.rs"]
mod confinement;
mod fence;
mod inspect;
#[cfg(unix)]
#[path = "unix.rs"]
mod system;
#[cfg(windows)]
#[path = "windows.rs"]
mod system;

pub use confinement::{can_confine, spawn_confined};
pub use fence::Fence;
pub use inspect::{connections_at, is_in_front};
pub use system::{
    LocalStream, NOT_RUN_CODES, adopt_descendants, can_connect_to, connect_local, end_descendants,
    exit_code, never_block, prepare_guard, private_address, remember_file_mask, standard_path,
    termination, usual_file_permissions, usual_folder_permissions, with_execute,
};

#[cfg(not(target_os = "linux"))]
mod confinement {
    use std::io;
    use std::process::{Child, Command};

    use super::Fence;

    pub fn can_confine() -> Result<(), &'static str> {
        Err("Courier can do that on Linux only")
    }

    pub fn spawn_confined(_command: &mut Command, _fence: &Fence) -> io::Result<Child> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
