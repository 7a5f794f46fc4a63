//! What each key means outside a dialog.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use crate::pane::Pane;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Command {
    Move(Motion),
    ScrollDetail(isize),
    Show(Pane),
    Neighbour(isize),
    Open,
    Back,
    Search,
    Filter,
    Sort,
    Copy,
    Mark,
    Help,
    Quit,
    /// The key of an action, if the pane offers one with that key.
    Act(char),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Motion {
    Lines(isize),
    HalfPages(isize),
    Top,
    Bottom,
}

pub const HELP: &[(&str, &str)] = &[
    ("↑ ↓  k j", "move; so do the wheel and a click"),
    ("PgUp PgDn", "a page (ctrl-u, ctrl-d: half of one)"),
    ("g G", "first and last row (Home, End)"),
    ("← →  h l", "change pane (Tab, or its digit)"),
    ("Enter", "read the detail in full (J K scroll it)"),
    ("/", "search; Esc clears marks, search and filter"),
    ("f  s", "next filter, next sort order"),
    ("Space", "mark a row, to act on several at once"),
    ("y", "copy the id"),
    ("q", "quit (ctrl-c)"),
];

/// Whether Control or Alt is held. Windows reports AltGr, which types ordinary text, as both.
pub fn is_chord(key: KeyEvent) -> bool {
    key.modifiers.contains(KeyModifiers::CONTROL) != key.modifiers.contains(KeyModifiers::ALT)
}

pub fn is_control(key: KeyEvent, letter: char) -> bool {
    key.modifiers == KeyModifiers::CONTROL && key.code == KeyCode::Char(letter)
}

pub fn command(key: KeyEvent) -> Option<Command> {
    if is_chord(key) {
        let pages = [('u', -1), ('d', 1), ('b', -2), ('f', 2)];
        let (_, halves) = pages.into_iter().find(|(letter, _)| is_control(key, *letter))?;
        return Some(Command::Move(Motion::HalfPages(halves)));
    }
    Some(match key.code {
        KeyCode::Up | KeyCode::Char('k') => Command::Move(Motion::Lines(-1)),
        KeyCode::Down | KeyCode::Char('j') => Command::Move(Motion::Lines(1)),
        KeyCode::PageUp => Command::Move(Motion::HalfPages(-2)),
        KeyCode::PageDown => Command::Move(Motion::HalfPages(2)),
        KeyCode::Home | KeyCode::Char('g') => Command::Move(Motion::Top),
        KeyCode::End | KeyCode::Char('G') => Command::Move(Motion::Bottom),
        KeyCode::Char('K') => Command::ScrollDetail(-2),
        KeyCode::Char('J') => Command::ScrollDetail(2),
        KeyCode::Left | KeyCode::BackTab | KeyCode::Char('h') => Command::Neighbour(-1),
        KeyCode::Right | KeyCode::Tab | KeyCode::Char('l') => Command::Neighbour(1),
        KeyCode::Char(digit @ '1'..='9') => {
            Command::Show(*Pane::ALL.get(digit as usize - '1' as usize)?)
        }
        KeyCode::Enter => Command::Open,
        KeyCode::Esc => Command::Back,
        KeyCode::Char('/') => Command::Search,
        KeyCode::Char('f') => Command::Filter,
        KeyCode::Char('s') => Command::Sort,
        KeyCode::Char(' ') => Command::Mark,
        KeyCode::Char('y') => Command::Copy,
        KeyCode::Char('?') => Command::Help,
        KeyCode::Char('q') => Command::Quit,
        KeyCode::Char(letter) => Command::Act(letter),
        _ => return None,
    })
}

impl Motion {
    /// How many lines it moves in a view of this height.
    pub fn lines(self, height: u16) -> isize {
        match self {
            Self::Lines(lines) => lines,
            Self::HalfPages(halves) => halves * (height as isize).max(2) / 2,
            Self::Top => isize::MIN,
            Self::Bottom => isize::MAX,
        }
    }
}
