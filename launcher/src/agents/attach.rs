//! Showing a keeper's terminal in this one.

use std::io::{self, BufRead, IsTerminal, Read, Write};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use courier_core::agents::{Address, KeeperRequest, Link, Size};
use courier_core::platform::EscapeCodes;
use courier_core::{Error, Result};
use crossterm::terminal;

/// Ctrl-], plain and in the two encodings that a host may have switched on.
const DETACH: [&[u8]; 3] = [b"\x1d", b"\x1b[93;5u", b"\x1b[27;5;93~"];
/// Switches off what a host may have left on, without moving the cursor.
const RESET: &str = "\x1b[?1047l\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1004l\x1b[?1006l\x1b[?2004l\x1b[?1l\x1b>\x1b[<u\x1b[>4m\x1b[m\x1b[?25h";
const RESIZE_INTERVAL: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, PartialEq)]
pub enum Leave {
    ByKey,
    /// Every key is the host's.
    WithHost,
}

/// The size of this terminal, if there is one.
pub fn own_size() -> Result<Size> {
    let size =
        terminal::size().ok().filter(|_| io::stdin().is_terminal() && io::stdout().is_terminal());
    size.map(|(columns, rows)| Size { rows, columns }).ok_or_else(|| {
        Error::refused(
            "this needs a terminal. `courier spawn --headless`, `courier screen` and `courier type` need none.",
        )
    })
}

pub struct Attachment {
    over: mpsc::Receiver<bool>,
    _raw: RawMode,
}

impl Attachment {
    pub fn open(address: &Address, leave: Leave) -> Result<Self> {
        let (size, mut screen) = (own_size()?, address.connect()?);
        // A connection each, because a named pipe cannot be read and written at once.
        let (keyboard, window) = (address.connect()?, address.connect()?);
        let raw = RawMode::enter()?;
        screen.ask::<()>(&KeeperRequest::Watch(size))?;
        let (shown, over) = mpsc::channel();
        let typed = shown.clone();
        thread::spawn(move || shown.send(show(screen.into_output()).is_ok()));
        thread::spawn(move || pass_keys(keyboard, leave).map(|()| typed.send(true)));
        thread::spawn(move || follow_size(window, size));
        Ok(Self { over, _raw: raw })
    }

    /// Returns when the host ends, another viewer takes over, or the user leaves.
    pub fn wait(self) {
        let _ = self.over.recv();
    }
}

fn show(mut output: impl BufRead) -> io::Result<()> {
    loop {
        let chunk = output.fill_buf()?;
        let length = chunk.len();
        if length == 0 {
            return Ok(());
        }
        let mut stdout = io::stdout().lock();
        stdout.write_all(chunk).and_then(|()| stdout.flush())?;
        output.consume(length);
    }
}

fn pass_keys(mut link: Link, leave: Leave) -> Result<()> {
    let mut buffer = [0; 4_096];
    while let Ok(length @ 1..) = io::stdin().read(&mut buffer) {
        let keys = &buffer[..length];
        let detach = (0..length).find(|at| DETACH.iter().any(|key| keys[*at..].starts_with(key)));
        let detach = detach.filter(|_| leave == Leave::ByKey);
        link.ask::<()>(&KeeperRequest::Keys { bytes: keys[..detach.unwrap_or(length)].to_vec() })?;
        if detach.is_some() {
            break;
        }
    }
    Ok(())
}

/// It polls, since crossterm reports a resize only to a reader that also takes the keys.
fn follow_size(mut link: Link, mut known: Size) -> Result<()> {
    loop {
        thread::sleep(RESIZE_INTERVAL);
        let size = own_size()?;
        if std::mem::replace(&mut known, size) != size {
            link.ask::<()>(&KeeperRequest::Resize(size))?;
        }
    }
}

struct RawMode {
    _codes: EscapeCodes,
}

impl RawMode {
    fn enter() -> Result<Self> {
        let codes = EscapeCodes::enable();
        terminal::enable_raw_mode()
            .map_err(|cause| Error::other(format!("cannot use the terminal: {cause}")))?;
        // As a command, so that crossterm has a Windows console interpret escape codes.
        let _ = crossterm::execute!(io::stdout(), crossterm::cursor::Show);
        Ok(Self { _codes: codes })
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        let _ = write!(io::stdout(), "{RESET}\r\n").and_then(|()| io::stdout().flush());
        let _ = terminal::disable_raw_mode();
    }
}
