//! Keys inside a dialog.

use crossterm::event::{Event as Input, KeyCode, KeyModifiers};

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
    Edit(String),
    Confirmed(Vec<Decision>),
}

impl App {
    pub(super) fn answer(&mut self, input: &Input) -> Option<Effect> {
        let is_unread = self.has_unread_text();
        let Mode::Dialog { dialog, .. } = &mut self.mode else { return None };
        let answer = interpret(&mut dialog.ask, input);
        if let Ask::Write(draft) = &dialog.ask {
            self.unsent = Some(draft.clone());
        }
        match answer {
            Answer::None => {}
            Answer::Move(lines) => self.move_in_dialog(lines),
            Answer::Cancel => self.mode = Mode::Browsing,
            Answer::Picked(intent) => return Some(self.prepare(intent)),
            Answer::Edit(text) => return Some(Effect::Edit(text)),
            Answer::Confirmed(_) if is_unread => self.move_in_dialog(PAGE_LINES),
            Answer::Confirmed(decisions) => {
                self.mode = Mode::Browsing;
                self.marked.clear();
                return Some(Effect::Perform(decisions));
            }
        }
        None
    }

    /// Whether a yes would be given to text that has not been on screen, in a dialog that does not allow that.
    fn has_unread_text(&self) -> bool {
        let Mode::Dialog { dialog, scroll } = &self.mode else { return false };
        matches!(dialog.ask, Ask::Confirm(Guard::YesNo { must_be_read: true, .. }, _))
            && *scroll < draw::hidden_dialog_lines(self, dialog)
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
        (Some(KeyCode::Tab), Ask::Write(draft)) => {
            draft.next_field();
            Answer::None
        }
        (_, Ask::Write(draft)) => match draft.field {
            Some(field) => {
                type_into(&mut draft.gates[field], input);
                Answer::None
            }
            None => write(&mut draft.text, input),
        },
        (_, Ask::Confirm(guard, decisions)) => match decide(guard, key, input) {
            Some(true) => Answer::Confirmed(decisions.clone()),
            Some(false) => Answer::Cancel,
            None => Answer::None,
        },
    }
}

/// Unlike a name, a task or an answer keeps all that is pasted, line breaks too.
fn write(text: &mut String, input: &Input) -> Answer {
    match input {
        Input::Paste(pasted) => text.push_str(&pasted.replace("\r\n", "\n").replace('\r', "\n")),
        Input::Key(key) if keys::is_control(*key, 'e') => return Answer::Edit(text.clone()),
        Input::Key(key) if keys::is_control(*key, 'j') => text.push('\n'),
        Input::Key(key) if (key.code, key.modifiers) == (KeyCode::Enter, KeyModifiers::ALT) => {
            text.push('\n')
        }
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
        Guard::YesNo { is_yes, .. } => match key? {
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
