//! The operator console.

mod terminal;

use std::time::Duration;

use courier_core::mailbox::{Reader, Scope};
use courier_core::model::MessageState;
use courier_core::{Error, Result, Setup};
use crossterm::event;
use ratatui::text::Text;

pub use terminal::{Screen, Signals, has_terminal};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Operator,
    ReadOnly,
}

pub struct Options {
    pub access: Access,
    pub banner: Option<&'static str>,
}

/// Shows the counts by state until a key or a signal arrives.
pub fn run(setup: &Setup, options: Options, signals: Signals) -> Result<()> {
    let failed = |cause| Error::other(format!("cannot use the terminal: {cause}"));
    let mut reader = Reader::open(&setup.mailbox)?;
    let mut screen = Screen::take(|| ()).map_err(failed)?;
    while !signals.have_arrived() {
        let counts = reader.read(|view| view.message_counts(Scope::All))?.filled(MessageState::ALL);
        let lines = counts.iter().map(|(state, count)| format!("{count} {state}"));
        let text: Text = options.banner.map(str::to_owned).into_iter().chain(lines).collect();
        screen.draw(|frame| frame.render_widget(text, frame.area())).map_err(failed)?;
        if event::poll(Duration::from_secs(1)).map_err(failed)?
            && event::read().map_err(failed)?.is_key_press()
        {
            break;
        }
    }
    Ok(())
}
