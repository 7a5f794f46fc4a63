//! Giving a session an alias, new or moved from another session.

use courier_core::mailbox::{SessionFilter, SessionSort, View};
use courier_core::model::Binding;
use courier_core::protocol::{BindRequest, Request};
use courier_core::text::brief;
use courier_core::{Alias, Result, SessionKey};
use unicode_width::UnicodeWidthStr;

use crate::dialog::{Ask, Choice, Dialog, Guard, Novelty, Picker};
use crate::intent::{Decision, Intent};
use crate::prose::Prose;
use crate::theme;
use crate::words;

const TITLE_WIDTH: usize = 22;
const STAYING_LISTED: usize = 5;

pub fn pick_session(view: &View, alias: Alias) -> Result<Dialog> {
    let (title, former) = (format!("Move {alias} to which session?"), view.find_binding(&alias)?);
    let mut choices = Vec::new();
    for key in view.session_keys(SessionFilter::Online, SessionSort::Alias, "")? {
        let is_holder = former.as_ref().is_some_and(|former| former.session() == key);
        let Some(session) = view.session(&key)?.filter(|_| !is_holder) else { continue };
        let bindings = view.bindings_of(&key)?;
        let title = brief(&session.title, TITLE_WIDTH);
        let padding = " ".repeat(TITLE_WIDTH.saturating_sub(title.width()));
        let label = format!("{:12} {title}{padding}  {key}", words::aliases(&bindings));
        let keywords = format!("{label} {}", session.title);
        let intent = Intent::Bind { alias: alias.clone(), former: former.clone(), session: key };
        choices.push((!bindings.is_empty(), Choice { label, keywords, intent }));
    }
    if choices.is_empty() {
        return Ok(Dialog::refusal(title, "No other session is online. Open one and prompt it."));
    }
    // A session with no alias is the likeliest target.
    choices.sort_by_key(|(is_bound, _)| *is_bound);
    let mut prose = Prose::default();
    prose.field("Now", former.as_ref().map_or("unbound".into(), at_revision), theme::PLAIN);
    let choices = choices.into_iter().map(|(_, choice)| choice).collect();
    Ok(Dialog { title, prose, ask: Ask::Pick(Picker { choices, ..Picker::default() }) })
}

pub fn pick_alias(view: &View, key: SessionKey) -> Result<Dialog> {
    let Some(session) = view.session(&key)?.filter(|session| session.online) else {
        let reason = format!("{key} is offline. Open it and send it a prompt, then bind it.");
        return Ok(Dialog::refusal("Bind refused", &reason));
    };
    let bindings = view.bindings()?;
    let choice = |former: &Binding| Choice {
        label: format!("{:12} now {}", former.alias, at_revision(former)),
        keywords: former.alias.to_string(),
        intent: Intent::Bind {
            alias: former.alias.clone(),
            former: Some(former.clone()),
            session: key.clone(),
        },
    };
    let choices = bindings.iter().filter(|other| other.session() != key).map(choice).collect();
    let taken = bindings.into_iter().map(|binding| binding.alias).collect();
    let mut prose = Prose::default();
    prose.field("Session", format!("{key} {}", session.title), theme::PLAIN);
    prose.say("Type a new alias, or pick one to move here.", theme::QUIET);
    let picker = Picker { choices, novelty: Novelty::Alias(key, taken), ..Picker::default() };
    Ok(Dialog { title: "Bind which alias?".into(), prose, ask: Ask::Pick(picker) })
}

pub fn confirm(
    view: &View,
    alias: Alias,
    former: Option<Binding>,
    session: SessionKey,
) -> Result<Dialog> {
    let revision = match &former {
        Some(former) => u64::from(former.revision) + 1,
        None => view.next_revision(&alias)?,
    };
    let mut prose = Prose::default();
    prose.field("Old", former.as_ref().map_or("unbound".into(), at_revision), theme::PLAIN);
    prose.field("New", format!("{session}, revision {revision}"), theme::STRONG);
    prose.field("Effect", format!("New messages to {alias} go to the new session."), theme::PLAIN);
    if let Some(former) = &former {
        list_staying(&mut prose, view, former)?;
    }
    let title = format!("{} {alias}?", if former.is_some() { "Rebind" } else { "Bind" });
    let done = format!("{alias} now names {session}");
    let request = Request::Bind(BindRequest {
        alias,
        session,
        title: None,
        replace: former.is_some(),
        expect_revision: Some(former.map_or(0, |former| former.revision)),
    });
    let decision = Decision::new(request, done);
    Ok(Dialog::confirm(title, prose, Guard::yes_or_no(), decision))
}

fn list_staying(prose: &mut Prose, view: &View, former: &Binding) -> Result<()> {
    let staying = view.open_through(former, STAYING_LISTED)?;
    prose.gap();
    let count = match staying.total {
        0 => {
            prose.say("No open message stays with the old session.", theme::PLAIN);
            return Ok(());
        }
        1 => "1 open message stays".into(),
        count => format!("{} open messages stay", words::number(count)),
    };
    prose.say(format!("{count} with the old session:"), theme::STRONG);
    staying.items.iter().for_each(|status| words::list_task(prose, &status.message));
    if staying.truncated {
        let more = words::number(staying.total - staying.items.len() as u64);
        prose.say(format!("and {more} more"), theme::QUIET);
    }
    prose.say("It can still answer. Unsent wakes are held for you.", theme::PLAIN);
    Ok(())
}

fn at_revision(binding: &Binding) -> String {
    format!("{}, revision {}", binding.session(), binding.revision)
}
