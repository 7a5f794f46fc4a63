//! Keys inside a dialog.

use crossterm::event::{Event as Input, KeyCode};

use super::{Effect, edit, scrolled, type_into};
use crate::dialog::{Ask, Guard, Picker};
use crate::intent::{Decision, Intent};
use crate::state::{App, Mode};
use crate::{draw, keys};

const PAGE_LINES: isize = 8;

enum Answer {
    None,
    Move(isize),
    Cancel,
    Picked(Intent),
    Confirmed(Box<Decision>),
}

impl App {
    pub(super) fn answer(&mut self, input: &Input) -> Option<Effect> {
        let Mode::Dialog { dialog, .. } = &mut self.mode else { return None };
        match interpret(&mut dialog.ask, input) {
            Answer::None => {}
            Answer::Move(lines) => self.move_in_dialog(lines),
            Answer::Cancel => self.mode = Mode::Browsing,
            Answer::Picked(intent) => return Some(self.prepare(intent)),
            Answer::Confirmed(decision) => {
                self.mode = Mode::Browsing;
                return Some(Effect::Perform(decision));
            }
        }
        None
    }

    pub(super) fn move_in_dialog(&mut self, lines: isize) {
        let Mode::Dialog { dialog, .. } = &self.mode else { return };
        let hidden = draw::hidden_dialog_lines(self, dialog);
        let Mode::Dialog { dialog, scroll } = &mut self.mode else { return };
        match &mut dialog.ask {
            Ask::Pick(picker) => {
                let last = picker.offered().len().saturating_sub(1);
                picker.selected = scrolled(picker.selected, lines, last);
            }
            _ => *scroll = scrolled(*scroll, lines, hidden),
        }
    }
}

fn interpret(ask: &mut Ask, input: &Input) -> Answer {
    let key = input.as_key_event().filter(|key| !keys::is_chord(*key)).map(|key| key.code);
    let takes_text =
        matches!(ask, Ask::Pick(_) | Ask::Write(_) | Ask::Confirm(Guard::Typed { .. }, _));
    match (key, ask) {
        (Some(KeyCode::Esc), _) => Answer::Cancel,
        (Some(KeyCode::Up), _) => Answer::Move(-1),
        (Some(KeyCode::Down), _) => Answer::Move(1),
        (Some(KeyCode::PageUp), _) => Answer::Move(-PAGE_LINES),
        (Some(KeyCode::PageDown), _) => Answer::Move(PAGE_LINES),
        (Some(KeyCode::Char('k')), _) if !takes_text => Answer::Move(-1),
        (Some(KeyCode::Char('j')), _) if !takes_text => Answer::Move(1),
        (Some(KeyCode::Char('q')), _) if !takes_text => Answer::Cancel,
        (Some(KeyCode::Enter | KeyCode::Char('?')), Ask::Nothing) => Answer::Cancel,
        (_, Ask::Nothing) => Answer::None,
        (_, Ask::Pick(picker)) => pick(picker, key, input),
        (Some(KeyCode::Enter), Ask::Write(draft)) => {
            draft.intent().map_or(Answer::None, Answer::Picked)
        }
        (_, Ask::Write(draft)) => write(&mut draft.text, input),
        (_, Ask::Confirm(guard, decision)) => match decide(guard, key, input) {
            Some(true) => Answer::Confirmed(decision.clone()),
            Some(false) => Answer::Cancel,
            None => Answer::None,
        },
    }
}

/// Unlike a name, a task keeps all that is pasted, line breaks too.
fn write(text: &mut String, input: &Input) -> Answer {
    match input {
        Input::Paste(pasted) => text.push_str(&pasted.replace("\r\n", "\n").replace('\r', "\n")),
        _ => type_into(text, input),
    }
    Answer::None
}

fn pick(picker: &mut Picker, key: Option<KeyCode>, input: &Input) -> Answer {
    if edit(&mut picker.typed, input) {
        picker.selected = 0;
    }
    let choice = picker.offered().into_iter().nth(picker.selected);
    choice
        .filter(|_| key == Some(KeyCode::Enter))
        .map_or(Answer::None, |choice| Answer::Picked(choice.intent))
}

/// The operator's yes or no, once there is one.
fn decide(guard: &mut Guard, key: Option<KeyCode>, input: &Input) -> Option<bool> {
    match guard {
        Guard::Typed { word, typed } => match key {
            Some(KeyCode::Enter) if typed.is_empty() => return Some(false),
            Some(KeyCode::Enter) if typed == word => return Some(true),
            Some(KeyCode::Enter) => typed.clear(),
            _ => _ = edit(typed, input),
        },
        Guard::YesNo { is_yes } => match key? {
            KeyCode::Enter => return Some(*is_yes),
            KeyCode::Char('y' | 'Y') => return Some(true),
            KeyCode::Char('n' | 'N') => return Some(false),
            KeyCode::Left | KeyCode::Char('h') => *is_yes = false,
            KeyCode::Right | KeyCode::Char('l') => *is_yes = true,
            KeyCode::Tab | KeyCode::BackTab => *is_yes = !*is_yes,
            _ => {}
        },
    }
    None
}
