//! A line on a terminal that says what a long wait is for, and how long it has lasted.

use std::io::{self, IsTerminal, Write};
use std::sync::{Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use courier_core::{locked, platform, short_duration, text};
use unicode_width::UnicodeWidthStr;

const TICK: Duration = Duration::from_secs(1);
const USUAL_COLUMNS: usize = 80;

pub struct Line {
    label: Option<String>,
    columns_drawn: usize,
}

static LINE: Mutex<Line> = Mutex::new(Line { label: None, columns_drawn: 0 });

/// The line shows from the first second on, until this is dropped. A command has one at most.
pub struct Ticker(());

impl Ticker {
    /// `None` if stderr is not a terminal.
    pub fn start(label: &str) -> Option<Self> {
        if !io::stderr().is_terminal() {
            return None;
        }
        rub_out().label = Some(label.to_owned());
        let began = Instant::now();
        thread::spawn(move || {
            thread::sleep(TICK);
            while draw(began) {
                thread::sleep(TICK);
            }
        });
        Some(Self(()))
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        rub_out().label = None;
    }
}

/// Shows the line for as long as `work` takes.
pub fn during<T>(label: &str, work: impl FnOnce() -> T) -> T {
    let _ticker = Ticker::start(label);
    work()
}

/// Returns whether the ticker still runs.
pub fn relabel(label: String) -> bool {
    locked(&LINE).label.as_mut().map(|shown| *shown = label).is_some()
}

/// Makes room for other output. The line stays away for as long as the guard is held.
pub fn rub_out() -> MutexGuard<'static, Line> {
    let mut line = locked(&LINE);
    // Spaces, since an older Windows console would print an escape code.
    if let columns @ 1.. = std::mem::take(&mut line.columns_drawn) {
        let _ = write!(io::stderr(), "\r{:columns$}\r", "");
    }
    line
}

fn draw(began: Instant) -> bool {
    let mut line = rub_out();
    let Some(label) = &line.label else { return false };
    let time = format!(" ({})", short_duration(began.elapsed().as_secs_f64()));
    // A line that has wrapped cannot be rubbed out.
    let room = columns().saturating_sub(time.len() + 1);
    if room == 0 || !platform::is_in_foreground() {
        return true;
    }
    let shown = text::brief(label, room) + &time;
    line.columns_drawn = shown.width();
    write!(io::stderr(), "{shown}").is_ok()
}

fn columns() -> usize {
    terminal_size::terminal_size_of(io::stderr()).map_or(USUAL_COLUMNS, |(width, _)| width.0.into())
}
