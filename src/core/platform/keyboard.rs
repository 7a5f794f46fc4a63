//! Reading keys as a terminal's escape codes, which Windows does only when asked.

/// Lasts until it is dropped.
pub struct EscapeCodes(Option<u32>);

impl EscapeCodes {
    pub fn enable() -> Self {
        const VIRTUAL_TERMINAL_INPUT: u32 = 0x200;
        Self(change_mode(|mode| mode | VIRTUAL_TERMINAL_INPUT))
    }
}

impl Drop for EscapeCodes {
    fn drop(&mut self) {
        self.0.and_then(|former| change_mode(|_| former));
    }
}

/// Returns the console's former input mode.
#[cfg(windows)]
#[allow(unsafe_code)]
fn change_mode(change: impl FnOnce(u32) -> u32) -> Option<u32> {
    use std::os::windows::io::AsRawHandle;

    use windows_sys::Win32::System::Console::{GetConsoleMode, SetConsoleMode};

    let (console, mut mode) = (std::io::stdin().as_raw_handle(), 0);
    // SAFETY: the pointer is to a live local, and a handle that is no console only makes the calls fail.
    let changed = unsafe {
        GetConsoleMode(console, &mut mode) != 0 && SetConsoleMode(console, change(mode)) != 0
    };
    changed.then_some(mode)
}

#[cfg(unix)]
fn change_mode(_: impl FnOnce(u32) -> u32) -> Option<u32> {
    None
}
