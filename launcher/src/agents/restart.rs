//! What differs when an agent is started again in a session that it already has.

use std::collections::BTreeMap;
use std::path::Path;

use courier_core::agents::{Interface, Recipe};
use courier_core::hosts::{Grammar, HomeVariable};
use courier_core::model::{Endpoint, Session};
use courier_core::{Harness, variable};

/// The recipe without the arguments that belong to its first start.
pub fn again(recipe: Recipe) -> Recipe {
    // The grammar is that of the host's terminal interface.
    let program = recipe
        .harness
        .facts()
        .program
        .as_ref()
        .filter(|_| !matches!(recipe.interface, Interface::Acp { .. }));
    let Some(&Grammar { first_start, switches, lists, takes_prompt, .. }) =
        program.map(|it| &it.grammar)
    else {
        return recipe;
    };
    let has = |list: &str, option: &str| list.split_whitespace().any(|word| word == option);
    let (mut kept, mut words) = (Vec::new(), recipe.arguments.iter().peekable());
    while let Some(word) = words.next() {
        if takes_prompt && word == "--" {
            break;
        }
        let (option, inline_value) =
            word.split_once('=').map_or((word.as_str(), false), |(name, _)| (name, true));
        let is_option = option.starts_with('-');
        let most_values = match option {
            _ if !is_option || inline_value || has(switches, option) => 0,
            _ if has(lists, option) => usize::MAX,
            _ => 1,
        };
        let values =
            std::iter::from_fn(|| words.next_if(|next| !next.starts_with('-'))).take(most_values);
        let whole: Vec<_> = std::iter::once(word).chain(values).cloned().collect();
        let is_for_first_start = if is_option { has(first_start, option) } else { takes_prompt };
        // With no name, it would make another worktree.
        let makes_a_worktree =
            matches!(whole.as_slice(), [bare] if bare == "-w" || bare == "--worktree");
        if !is_for_first_start && !makes_a_worktree {
            kept.extend(whole);
        }
    }
    Recipe { arguments: kept, ..recipe }
}

/// The variables that tell a host where its settings and its sessions are.
pub fn state_variable_names(harness: Harness) -> &'static [&'static str] {
    harness.facts().program.as_ref().map_or(&[], |program| program.state_variables)
}

/// Those of them that this process has.
pub fn state_variables(harness: Harness) -> BTreeMap<String, String> {
    let names = state_variable_names(harness).iter();
    names.filter_map(|name| Some(((*name).to_owned(), variable(name)?))).collect()
}

/// The same, with those that it lacks taken from what the session's hooks have reported.
pub fn state_variables_of(session: &Session) -> BTreeMap<String, String> {
    let Endpoint { home, access, .. } = &session.endpoint;
    let home = match session.harness.facts().program.as_ref().map(|program| program.home_variable) {
        Some(HomeVariable::SettingsFolder) => home.as_deref(),
        Some(HomeVariable::FolderAbove) => home.as_deref().and_then(Path::parent),
        Some(HomeVariable::Unrelated) | None => None,
    };
    let names = state_variable_names(session.harness).iter();
    let reported = names
        .zip([home, access.database_home.as_deref()])
        .filter_map(|(name, folder)| Some(((*name).to_owned(), folder?.to_str()?.to_owned())));
    reported.chain(state_variables(session.harness)).collect()
}
