//! The dialogs. They know nothing of any one action.

use std::path::PathBuf;

use courier_core::{Alias, SessionKey};

use crate::intent::{Decision, Draft, Intent};
use crate::prose::Prose;
use crate::theme;

#[derive(Clone, Debug)]
pub struct Dialog {
    pub title: String,
    pub prose: Prose,
    pub ask: Ask,
}

#[derive(Clone, Debug)]
pub enum Ask {
    Nothing,
    Pick(Picker),
    Write(Draft),
    Confirm(Guard, Vec<Decision>),
}

/// What stands between a dialog and its decision. Each guard starts with the answer "no".
#[derive(Clone, Debug)]
pub enum Guard {
    /// With `must_be_read`, a yes counts only once the end of the text has been on screen.
    YesNo {
        is_yes: bool,
        must_be_read: bool,
    },
    Typed {
        word: &'static str,
        typed: String,
    },
}

#[derive(Clone, Debug, Default)]
pub struct Picker {
    pub choices: Vec<Choice>,
    pub typed: String,
    pub selected: usize,
    pub novelty: Novelty,
}

/// What a typed text is offered as, if it is none of the choices.
#[derive(Clone, Debug, Default)]
pub enum Novelty {
    #[default]
    Nothing,
    /// A new alias for the session, unless it is one of these taken ones.
    Alias(SessionKey, Vec<Alias>),
    Folder,
}

#[derive(Clone, Debug)]
pub struct Choice {
    pub label: String,
    /// What the typed text is looked for in.
    pub keywords: String,
    pub intent: Intent,
}

impl Dialog {
    pub fn confirm(title: String, prose: Prose, guard: Guard, decision: Decision) -> Self {
        Self { title, prose, ask: Ask::Confirm(guard, vec![decision]) }
    }

    pub fn refusal(title: impl Into<String>, reason: &str) -> Self {
        let mut prose = Prose::default();
        prose.say(reason, theme::PLAIN);
        Self { title: title.into(), prose, ask: Ask::Nothing }
    }
}

impl Choice {
    pub fn of_folder(folder: PathBuf) -> Self {
        let label = folder.display().to_string();
        Self { keywords: label.clone(), label, intent: Intent::OpenProject(folder) }
    }
}

impl Guard {
    pub fn yes_or_no() -> Self {
        Self::YesNo { is_yes: false, must_be_read: false }
    }

    pub fn yes_after_reading() -> Self {
        Self::YesNo { is_yes: false, must_be_read: true }
    }

    pub fn typed(word: &'static str) -> Self {
        Self::Typed { word, typed: String::new() }
    }
}

impl Picker {
    /// The choices that hold the typed text, with an exact match first.
    pub fn offered(&self) -> Vec<Choice> {
        let typed = self.typed.to_lowercase();
        let known =
            self.choices.iter().filter(|choice| choice.keywords.to_lowercase().contains(&typed));
        let mut offered: Vec<_> = known.cloned().chain(self.new_choice()).collect();
        offered.sort_by_key(|choice| choice.keywords != self.typed);
        offered
    }

    fn new_choice(&self) -> Option<Choice> {
        match &self.novelty {
            Novelty::Nothing => None,
            Novelty::Alias(session, taken) => self.new_alias(session, taken),
            Novelty::Folder => {
                let is_new = self.choices.iter().all(|choice| choice.keywords != self.typed);
                let folder = PathBuf::from(&self.typed);
                (is_new && folder.is_absolute()).then(|| Choice::of_folder(folder))
            }
        }
    }

    fn new_alias(&self, session: &SessionKey, taken: &[Alias]) -> Option<Choice> {
        let alias: Alias = self.typed.parse().ok().filter(|alias| !taken.contains(alias))?;
        let label = format!("{alias} (a new alias)");
        Some(Choice {
            label,
            keywords: alias.to_string(),
            intent: Intent::Bind { alias, former: None, session: session.clone() },
        })
    }
}
