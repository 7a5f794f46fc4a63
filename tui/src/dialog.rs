//! The dialogs. They know nothing of any one action.

use courier_core::model::Binding;
use courier_core::{Alias, SessionKey, limits};

use crate::action::{Intent, Order};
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
    Confirm(Guard, Box<Order>),
}

/// What stands between a dialog and its order. Each starts at no.
#[derive(Clone, Debug)]
pub enum Guard {
    YesNo { is_yes: bool },
    Typed { word: &'static str, typed: String },
}

#[derive(Clone, Debug, Default)]
pub struct Picker {
    pub choices: Vec<Choice>,
    pub typed: String,
    pub selected: usize,
    /// If set, a typed name that is none of the taken ones is offered as a new alias for the session.
    pub new_alias: Option<(SessionKey, Vec<Alias>)>,
}

/// A task that the operator is typing.
#[derive(Clone, Debug)]
pub struct Draft {
    pub to: Binding,
    pub text: String,
}

impl Draft {
    /// `None` while it is empty or over the limit.
    pub fn intent(&self) -> Option<Intent> {
        limits::check_body(&self.text).ok().map(|()| Intent::Send(self.clone()))
    }
}

#[derive(Clone, Debug)]
pub struct Choice {
    pub label: String,
    /// What the typed text is looked for in.
    pub keywords: String,
    pub intent: Intent,
}

impl Dialog {
    pub fn confirm(title: String, prose: Prose, guard: Guard, order: Order) -> Self {
        Self { title, prose, ask: Ask::Confirm(guard, order.into()) }
    }

    pub fn refusal(title: impl Into<String>, reason: &str) -> Self {
        let mut prose = Prose::default();
        prose.say(reason, theme::PLAIN);
        Self { title: title.into(), prose, ask: Ask::Nothing }
    }
}

impl Guard {
    pub fn yes_or_no() -> Self {
        Self::YesNo { is_yes: false }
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
        let (session, taken) = self.new_alias.as_ref()?;
        let alias: Alias = self.typed.parse().ok().filter(|alias| !taken.contains(alias))?;
        let label = format!("{alias} (a new alias)");
        Some(Choice {
            label,
            keywords: alias.to_string(),
            intent: Intent::Bind { alias, former: None, session: session.clone() },
        })
    }
}
