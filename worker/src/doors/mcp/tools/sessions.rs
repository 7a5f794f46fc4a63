//! The tool that says who is there.

use std::collections::HashSet;
use std::path::Path;

use courier_core::briefing::without_blanks;
use courier_core::model::{Binding, Session, StateName};
use courier_core::{Harness, Result, text};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Answer, Invocation, Tool};
use crate::ops;
use crate::ops::arguments::Count;
use crate::ops::sessions::{Filter, Listed};

const MOST_LISTED: usize = 100;
const MOST_OTHER_ALIASES: usize = 5;
const TITLE_CHARS: usize = 60;

/// List agent sessions, newest first, and the aliases bound to them.
#[derive(Deserialize, JsonSchema)]
pub struct ListSessions {
    #[schemars(extend("default" = true))]
    all_projects: Option<bool>,
    #[schemars(extend("default" = true))]
    closed: Option<bool>,
    harness: Option<Harness>,
    state: Option<StateName>,
    query: Option<String>,
    #[serde(default)]
    offset: Count,
}

impl Tool for ListSessions {
    async fn run(self, invocation: &Invocation<'_>) -> Result<Answer> {
        let shows_all = !invocation.is_compact();
        let folder = invocation.folder_of(&invocation.call.actor()?)?;
        let has_project = !folder.as_os_str().is_empty();
        let filter = Filter {
            project: Some(folder)
                .filter(|_| has_project && !self.all_projects.unwrap_or(shows_all)),
            only_live: !self.closed.unwrap_or(shows_all || self.state == Some(StateName::Gone)),
            harness: self.harness,
            state: self.state,
            text: self.query,
        };
        let listed = ops::sessions::list(&invocation.call, filter).await?;
        let offset = self.offset.0;
        if shows_all {
            Ok(invocation.whole_sessions(listed, offset))
        } else {
            invocation.brief_sessions(listed, offset)
        }
    }
}

impl Invocation<'_> {
    /// If not all fit, the sessions get two thirds of the room, and live ones go first. The aliases of
    /// those that are shown go before the others.
    fn whole_sessions(
        &self,
        Listed { mut sessions, mut bindings, .. }: Listed,
        offset: usize,
    ) -> Answer {
        let (budget, counts) = (self.list_budget(), (sessions.len(), bindings.len()));
        if offset > 0 || sessions.len() > MOST_LISTED || !budget.holds(&(&sessions, &bindings)) {
            sessions.sort_by_key(|session| !session.online);
            sessions = sessions.into_iter().skip(offset).take(MOST_LISTED).collect();
            let for_bindings = json!(bindings).to_string().len().min(budget.share(3).size());
            sessions.truncate(budget.less(for_bindings).count_fitting(&sessions).max(1));
            let shown: HashSet<_> = sessions.iter().map(Session::key).collect();
            bindings.sort_by_key(|binding| !shown.contains(&binding.session()));
            bindings
                .truncate(budget.less(json!(sessions).to_string().len()).count_fitting(&bindings));
        }
        let mut value = json!({"peers": sessions, "bindings": bindings, "truncated": (sessions.len(), bindings.len()) != counts});
        if offset + sessions.len() < counts.0 {
            value["next_offset"] = json!(offset + sessions.len());
        }
        value.into()
    }

    fn brief_sessions(
        &self,
        Listed { sessions, elsewhere, bindings }: Listed,
        offset: usize,
    ) -> Result<Answer> {
        let page = sessions.iter().skip(offset).take(MOST_LISTED);
        let mut items =
            page.map(|it| self.brief_session(it, &bindings)).collect::<Result<Vec<_>>>()?;
        items.truncate(self.list_budget().count_fitting(&items).max(1));
        let next_offset = Some(offset + items.len()).filter(|next| *next < sessions.len());
        let mut value =
            json!({"items": items, "total": sessions.len(), "truncated": next_offset.is_some()});
        for (name, number) in [("next_offset", next_offset), ("in_other_projects", Some(elsewhere))]
        {
            if let Some(number) = number.filter(|number| *number > 0) {
                value[name] = json!(number);
            }
        }
        Ok(value.into())
    }

    /// `name` is what to send to: its first alias, or else its two words.
    fn brief_session(&self, session: &Session, bindings: &[Binding]) -> Result<Value> {
        let (party, caller) = (session.party(), self.call.actor()?);
        let own = bindings.iter().filter(|binding| {
            binding.session_id == session.session_id && binding.harness == session.harness
        });
        let mut aliases = own.map(|binding| &binding.alias);
        let is_elsewhere =
            !session.cwd.is_empty() && self.folder_of(&caller)? != Path::new(&session.cwd);
        Ok(without_blanks(json!({
            "name": aliases.next().or(session.name.as_ref()),
            "also": aliases.take(MOST_OTHER_ALIASES).collect::<Vec<_>>(),
            "you": party == caller,
            "harness": session.own_harness(),
            "agent_state": session.state.name(),
            "open_tasks": self.call.worker().read(|view| view.load_of(&party))?,
            "title": Some(text::cut(&session.title, TITLE_CHARS)).filter(|title| !title.is_empty()),
            "cwd": Some(&session.cwd).filter(|_| is_elsewhere),
            "session_id": session.session_id,
        })))
    }
}
