//! Taking the terminal, and giving it back however the console ends.

use std::io::{self, BufWriter, IsTerminal, Stdout};
use std::mem::ManuallyDrop;
use std::sync::mpsc::{self, Receiver};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;
use std::{env, panic};

use courier_core::{Error, Result, locked};
use crossterm::clipboard::CopyToClipboard;
use crossterm::event::{
    self, DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste, EnableMouseCapture,
    Event as Input,
};
use crossterm::style::Print;
use crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen, SetTitle};
use crossterm::{cursor, execute};
use ratatui::backend::CrosstermBackend;
use ratatui::layout::Size;
use ratatui::style::Color;
use ratatui::{Frame, Terminal};

/// How long the keyboard's reader takes at most to let another program have it.
const LISTENING: Duration = Duration::from_millis(200);
const SAVE_TITLE: &str = "\x1b[22;0t";
const RESTORE_TITLE: &str = "\x1b[23;0t";

/// Whoever holds `KEYBOARD` reads the keys. Taking `QUEUE` first keeps the reader from taking it straight back.
static KEYBOARD: Mutex<()> = Mutex::new(());
static QUEUE: Mutex<()> = Mutex::new(());

fn take_keyboard() -> MutexGuard<'static, ()> {
    let _next = locked(&QUEUE);
    locked(&KEYBOARD)
}

/// Waits for a key, a click, a paste or a resize, and leaves the keys to a program that has been lent the terminal.
pub fn next_input() -> io::Result<Input> {
    loop {
        let _keyboard = take_keyboard();
        if event::poll(LISTENING)? {
            return event::read();
        }
    }
}

pub fn has_terminal() -> bool {
    let is_dumb = env::var_os("TERM").is_some_and(|name| name == "dumb");
    io::stdin().is_terminal() && io::stdout().is_terminal() && !is_dumb
}

/// Requests to end the program. Once they are caught they no longer kill it, so it can clean up.
pub struct Signals(pub(crate) Receiver<()>);

impl Signals {
    pub fn catch() -> Result<Self> {
        let (sender, receiver) = mpsc::channel();
        ctrlc::set_handler(move || sender.send(()).unwrap_or_default())
            .map_err(|cause| Error::other(format!("cannot listen for signals: {cause}")))?;
        Ok(Self(receiver))
    }

    pub fn have_arrived(&self) -> bool {
        self.0.try_recv().is_ok()
    }
}

pub struct Screen {
    /// Its own `drop` prints, which panics once the terminal has hung up.
    terminal: ManuallyDrop<Terminal<CrosstermBackend<BufWriter<Stdout>>>>,
    has_colour: bool,
    title: String,
}

impl Screen {
    /// `on_panic` runs after any thread's panic has been reported on the restored terminal.
    pub fn take(on_panic: impl Fn() + Send + Sync + 'static) -> io::Result<Self> {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            restore();
            report(panic);
            on_panic();
        }));
        let backend = CrosstermBackend::new(BufWriter::new(io::stdout()));
        let screen = Self {
            terminal: ManuallyDrop::new(Terminal::new(backend)?),
            has_colour: env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()),
            title: String::new(),
        };
        enter().map(|()| screen)
    }

    /// Gives the terminal back for as long as `other_program` runs.
    pub fn lend<T>(&mut self, other_program: impl FnOnce() -> T) -> io::Result<T> {
        let _keyboard = take_keyboard();
        restore();
        let outcome = other_program();
        enter()?;
        // The screen is empty now, and the next frame must be drawn whole.
        self.terminal.swap_buffers();
        self.title.clear();
        Ok(outcome)
    }

    pub fn set_title(&mut self, title: String) -> io::Result<()> {
        if title != self.title {
            execute!(io::stdout(), SetTitle(&title))?;
            self.title = title;
        }
        Ok(())
    }

    pub fn ring(&mut self) -> io::Result<()> {
        execute!(io::stdout(), Print('\x07'))
    }

    pub fn draw(&mut self, draw: impl FnOnce(&mut Frame)) -> io::Result<()> {
        // Another thread's panic restores the terminal, and no frame may follow that.
        let _alone = io::stdout().lock();
        if !is_taken() {
            return Ok(());
        }
        let has_colour = self.has_colour;
        let drawn = self.terminal.draw(|frame| {
            draw(frame);
            // crossterm's own NO_COLOR turns a colour into a full reset, which also drops bold and reverse.
            if !has_colour {
                frame.buffer_mut().content.iter_mut().for_each(|cell| cell.fg = Color::Reset);
            }
        });
        drawn.map(drop)
    }

    pub fn size(&self) -> io::Result<Size> {
        self.terminal.size()
    }

    /// Only a panic gives the terminal back while the screen lives.
    pub fn has_panicked(&self) -> bool {
        !is_taken()
    }

    pub fn copy(&mut self, text: &str) -> io::Result<()> {
        execute!(io::stdout(), CopyToClipboard::to_clipboard_from(text))
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        restore();
    }
}

fn enter() -> io::Result<()> {
    terminal::enable_raw_mode()?;
    execute!(io::stdout(), EnterAlternateScreen, EnableMouseCapture)?;
    // Keeps pasted text from running as keys. The old Windows console lacks it, and all escape codes.
    let _ = execute!(io::stdout(), EnableBracketedPaste, Print(SAVE_TITLE));
    Ok(())
}

fn is_taken() -> bool {
    terminal::is_raw_mode_enabled().unwrap_or(true)
}

/// Tries every step, since the terminal may be gone. A second call does nothing: leaving the
/// alternate screen again would move the cursor back over a panic's report.
fn restore() {
    let _alone = io::stdout().lock();
    if is_taken() {
        let _ = execute!(io::stdout(), DisableBracketedPaste, SetTitle(""), Print(RESTORE_TITLE));
        let _ = execute!(io::stdout(), DisableMouseCapture, LeaveAlternateScreen, cursor::Show);
        let _ = terminal::disable_raw_mode();
    }
}
