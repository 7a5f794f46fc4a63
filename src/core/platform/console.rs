//! Another program's console on Windows. A process has one console at a time, so this one leaves its own
//! for as long as it reads and types there. No clipboard and no focus are involved.
#![allow(unsafe_code)]

use std::fs::{File, OpenOptions};
use std::io;
use std::os::windows::io::AsRawHandle;

use windows_sys::Win32::System::Console::{
    ATTACH_PARENT_PROCESS, AttachConsole, CONSOLE_SCREEN_BUFFER_INFO, COORD, FreeConsole,
    GetConsoleScreenBufferInfo, INPUT_RECORD, INPUT_RECORD_0, KEY_EVENT, KEY_EVENT_RECORD,
    KEY_EVENT_RECORD_0, LEFT_CTRL_PRESSED, ReadConsoleOutputCharacterW, SHIFT_PRESSED,
    WriteConsoleInputW,
};

use super::system::succeeded;
use crate::agents::{Console, Picture, Size};
use crate::model::Process;
use crate::{Error, Result};

/// Each key's escape code, with its virtual key, its character and its modifiers.
const KEYS: &[(&str, u16, u8, u32)] = &[
    ("\r", 0x0d, b'\r', 0),
    ("\x1b", 0x1b, 0x1b, 0),
    ("\t", 0x09, b'\t', 0),
    ("\x1b[Z", 0x09, b'\t', SHIFT_PRESSED),
    (" ", 0x20, b' ', 0),
    ("\x7f", 0x08, 0x08, 0),
    ("\x1b[A", 0x26, 0, 0),
    ("\x1b[B", 0x28, 0, 0),
    ("\x1b[C", 0x27, 0, 0),
    ("\x1b[D", 0x25, 0, 0),
    ("\x03", b'C' as u16, 0x03, LEFT_CTRL_PRESSED),
    ("\x04", b'D' as u16, 0x04, LEFT_CTRL_PRESSED),
    ("\x15", b'U' as u16, 0x15, LEFT_CTRL_PRESSED),
];

struct Joined {
    screen: File,
    keyboard: File,
    /// Last, so that the files are closed first.
    _visit: Visit,
}

/// Goes back to the console of the shell that started this process, when it is dropped.
struct Visit;

impl Drop for Visit {
    fn drop(&mut self) {
        // SAFETY: neither call takes a pointer.
        unsafe {
            FreeConsole();
            AttachConsole(ATTACH_PARENT_PROCESS);
        }
    }
}

/// Nothing must be printed until the console has been dropped.
pub fn console_of(host: &Process) -> Option<Result<Box<dyn Console>>> {
    let join = || {
        let _visit = Visit;
        // SAFETY: neither call takes a pointer.
        unsafe {
            FreeConsole();
            succeeded(AttachConsole(host.pid))?;
        }
        let open = |name| OpenOptions::new().read(true).write(true).open(name);
        Ok(Box::new(Joined { screen: open("CONOUT$")?, keyboard: open("CONIN$")?, _visit })
            as Box<dyn Console>)
    };
    Some(join().map_err(out_of_reach))
}

fn out_of_reach(cause: io::Error) -> Error {
    Error::refused(format!("cannot use the session's console: {cause}. Go to its window."))
}

impl Console for Joined {
    fn look(&mut self) -> Result<Picture> {
        let (handle, mut buffer) =
            (self.screen.as_raw_handle(), CONSOLE_SCREEN_BUFFER_INFO::default());
        // SAFETY: the handle is open, and the pointer is to a live local.
        succeeded(unsafe { GetConsoleScreenBufferInfo(handle, &mut buffer) })
            .map_err(out_of_reach)?;
        let window = buffer.srWindow;
        let size = Size {
            rows: (window.Bottom - window.Top + 1) as u16,
            columns: (window.Right - window.Left + 1) as u16,
        };
        let read_row = |row| {
            let (mut units, mut length) = (vec![0_u16; size.columns.into()], 0);
            let start = COORD { X: window.Left, Y: row };
            // SAFETY: the handle is open, and the buffer has room for as many units as are asked for.
            succeeded(unsafe {
                ReadConsoleOutputCharacterW(
                    handle,
                    units.as_mut_ptr(),
                    size.columns.into(),
                    start,
                    &mut length,
                )
            })?;
            units.truncate(length as usize);
            Ok(String::from_utf16_lossy(&units))
        };
        let rows: io::Result<Vec<_>> = (window.Top..=window.Bottom).map(read_row).collect();
        Ok(Picture::of_rows(size, rows.map_err(out_of_reach)?, String::new()))
    }

    fn paste(&mut self, text: &str) -> Result<()> {
        if text.contains('\n') {
            return Err(Error::invalid(
                "this console would take a line end for Enter. Type one line, or use `courier send`.",
            ));
        }
        text.encode_utf16().try_for_each(|unit| self.strike(0, unit, 0))
    }

    fn press(&mut self, keys: &str) -> Result<()> {
        match KEYS.iter().find(|(code, ..)| *code == keys) {
            Some(&(_, key, character, modifiers)) => self.strike(key, character.into(), modifiers),
            None => self.paste(keys),
        }
    }
}

impl Joined {
    /// Presses a key and lets it go.
    fn strike(&self, key: u16, character: u16, modifiers: u32) -> Result<()> {
        let records = [1, 0].map(|is_down| INPUT_RECORD {
            EventType: KEY_EVENT as u16,
            Event: INPUT_RECORD_0 {
                KeyEvent: KEY_EVENT_RECORD {
                    bKeyDown: is_down,
                    wRepeatCount: 1,
                    wVirtualKeyCode: key,
                    wVirtualScanCode: 0,
                    uChar: KEY_EVENT_RECORD_0 { UnicodeChar: character },
                    dwControlKeyState: modifiers,
                },
            },
        });
        let mut written = 0;
        // SAFETY: the handle is open, and the pointers are to live locals of the stated length.
        succeeded(unsafe {
            WriteConsoleInputW(self.keyboard.as_raw_handle(), records.as_ptr(), 2, &mut written)
        })
        .map_err(out_of_reach)
    }
}
