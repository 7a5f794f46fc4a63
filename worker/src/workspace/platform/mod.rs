//! The parts of a workspace that differ between systems.

#[cfg(target_os = "linux")]
#[path = "landlock.rs"]
mod confinement;
#[cfg(unix)]
#[path = "unix.rs"]
mod system;
#[cfg(windows)]
#[path = "windows.rs"]
mod system;

use ureq::tls::TlsConfig;

pub use confinement::{can_confine, spawn_confined};
pub use system::{
    adopt_descendants, end_descendants, exit_code, never_block, prepare_guard, remember_file_mask,
    shell, usual_file_permissions, usual_folder_permissions,
};

#[cfg(not(target_os = "linux"))]
mod confinement {
    use std::io;
    use std::process::{Child, Command};

    use crate::workspace::fence::Fence;

    pub fn can_confine() -> Result<(), &'static str> {
        Err("Courier can do that on Linux only")
    }

    pub fn spawn_confined(_command: &mut Command, _fence: &Fence) -> io::Result<Child> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

#[cfg(target_os = "macos")]
pub fn tls() -> TlsConfig {
    use ureq::tls::{RootCerts, TlsProvider};
    TlsConfig::builder()
        .provider(TlsProvider::NativeTls)
        .root_certs(RootCerts::PlatformVerifier)
        .build()
}

#[cfg(not(target_os = "macos"))]
pub fn tls() -> TlsConfig {
    // Its successor adds post-quantum key exchange, at the price of a large C build.
    #[allow(deprecated)]
    let ring = rustls::crypto::ring::default_provider();
    TlsConfig::builder().unversioned_rustls_crypto_provider(ring.into()).build()
}
