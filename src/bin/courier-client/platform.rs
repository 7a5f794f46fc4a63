//! With glibc, the program starts without Rust's runtime. That reads /proc/self/maps to guard the stack, which takes
//! a tenth of a hook's time. Elsewhere the runtime is needed for the arguments.

#![cfg(all(target_os = "linux", target_env = "gnu"))]
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::process::ExitCode;

// SAFETY: the crate is `no_main` here, so this is its only `main`, and it has C's signature.
#[unsafe(no_mangle)]
extern "C" fn main() -> c_int {
    // SAFETY: sets no handler. As under the runtime, a write to a closed pipe is then an error, and no kill.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
    let code = std::panic::catch_unwind(super::main).unwrap_or(ExitCode::FAILURE);
    // An ExitCode does not tell its number.
    (0..=u8::MAX).find(|number| ExitCode::from(*number) == code).map_or(1, c_int::from)
}
