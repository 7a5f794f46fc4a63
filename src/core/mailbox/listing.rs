//! Lists of messages and jobs, a page at a time.

use rusqlite::params_from_iter;
use rusqlite::types::Value;

use super::{Scope, View};
use crate::model::{MessageState, Page, Standing, Status};
use crate::{Alias, MessageId, Result, SessionKey, Tag};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub offset: usize,
    pub limit: usize,
}

impl Window {
    pub fn first(limit: usize) -> Self {
        Self { offset: 0, limit }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    #[default]
    NewestFirst,
    OldestFirst,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Party {
    /// A recipient: whichever session the alias named at the time. A sender: the one it names now.
    Alias(Alias),
    Session(SessionKey),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MessageFilter {
    pub open: bool,
    pub from: Option<Party>,
    pub to: Option<Party>,
    pub tag: Option<Tag>,
    /// The first message of a thread.
    pub thread: Option<MessageId>,
    pub order: Order,
}

/// A WHERE clause with its parameters.
#[derive(Default)]
struct Conditions {
    clauses: Vec<String>,
    values: Vec<Value>,
}

impl Conditions {
    fn add(&mut self, clause: &str, values: &[&str]) {
        self.clauses.push(clause.to_owned());
        self.values.extend(values.iter().map(|value| Value::Text((*value).to_owned())));
    }

    fn add_session(&mut self, column_prefix: &str, session: &SessionKey) {
        let clause = format!("{column_prefix}harness = ? AND {column_prefix}session_id = ?");
        self.add(&clause, &[session.harness.as_str(), session.session_id.as_str()]);
    }

    fn sql(&self) -> String {
        if self.clauses.is_empty() { "1".into() } else { self.clauses.join(" AND ") }
    }
}

impl View<'_> {
    pub fn messages(&self, filter: &MessageFilter, window: Window) -> Result<Page<Status>> {
        let mut conditions = self.conditions(filter)?;
        conditions.add("m.seq > 0", &[]);
        let direction = if filter.order == Order::OldestFirst { "ASC" } else { "DESC" };
        let page = format!(
            "SELECT seq FROM messages m WHERE {} ORDER BY seq {direction}",
            conditions.sql()
        );
        let items = self.page_of(&page, &format!("m.seq {direction}"), &conditions, window)?;
        let total = match self.stored_total(filter)? {
            Some(total) => total,
            None => self.number(
                &format!("SELECT count(*) FROM ({page})"),
                params_from_iter(&conditions.values),
            )?,
        };
        Ok(Page::new(items, total))
    }

    /// Jobs by the given order of standings, and within each in dispatch order.
    pub fn jobs(
        &self,
        standings: &[Standing],
        filter: &MessageFilter,
        window: Window,
    ) -> Result<Page<Status>> {
        let (mut items, mut total) = (Vec::new(), 0);
        for &standing in standings {
            let mut conditions = self.conditions(filter)?;
            if let Some(Party::Session(session)) = &filter.to {
                conditions.add_session("j.", session);
            }
            let filtered = !conditions.clauses.is_empty();
            conditions.add("j.standing = ?", &[standing.as_str()]);
            let source =
                if filtered { "jobs j CROSS JOIN messages m USING (seq)" } else { "jobs j" };
            let page = format!(
                "SELECT seq FROM {source} WHERE {} ORDER BY j.priority DESC, j.seq",
                conditions.sql()
            );
            let rest = Window {
                offset: window.offset.saturating_sub(total as usize),
                limit: window.limit - items.len(),
            };
            items.extend(self.page_of(&page, "j.priority DESC, j.seq", &conditions, rest)?);
            total += match filtered {
                true => self.number(
                    &format!("SELECT count(*) FROM ({page})"),
                    params_from_iter(&conditions.values),
                )?,
                false => self.job_counts()?.of(&[standing]),
            };
        }
        Ok(Page::new(items, total))
    }

    /// The first message of the thread that the message with this prefix is in.
    pub fn thread_of(&self, prefix: &MessageId) -> Result<MessageId> {
        let message = self.status(&self.resolve_message(prefix)?)?.message;
        Ok(message.thread.unwrap_or(message.id))
    }

    /// What `name` means as `--from` or `--to`: an alias, or else a session id.
    pub fn party(&self, name: &Alias) -> Result<Party> {
        if let Some(named) = self.find_name(name)? {
            return Ok(Party::Session(named.session()));
        }
        if self.number("SELECT 1 FROM bindings WHERE alias = ?", [name])? == 1 {
            return Ok(Party::Alias(name.clone()));
        }
        let sql = "SELECT harness, session_id FROM messages WHERE session_id = ?1
                   UNION ALL SELECT sender_harness, sender_session_id FROM messages WHERE sender_session_id = ?1 LIMIT 1";
        match self.one(sql, [name], super::rows::session_key)? {
            Some(session) => Ok(Party::Session(session)),
            None => self.binding(name).map(|binding| Party::Alias(binding.alias)),
        }
    }

    /// Picks the page from an index first, so that skipped rows are never read.
    fn page_of(
        &self,
        seqs: &str,
        order: &str,
        conditions: &Conditions,
        window: Window,
    ) -> Result<Vec<Status>> {
        let source = format!(
            "({seqs} LIMIT ? OFFSET ?) CROSS JOIN messages m USING (seq) LEFT JOIN jobs j USING (seq) ORDER BY {order}"
        );
        let bounds = [window.limit, window.offset]
            .map(|bound| Value::Integer(bound.try_into().unwrap_or(i64::MAX)));
        self.statuses(&source, params_from_iter(conditions.values.iter().chain(&bounds)))
    }

    fn conditions(&self, filter: &MessageFilter) -> Result<Conditions> {
        let mut conditions = Conditions::default();
        if filter.open {
            conditions.add("m.completed_at IS NULL", &[]);
        }
        match &filter.from {
            Some(Party::Alias(alias)) => {
                conditions.add_session("m.sender_", &self.binding(alias)?.session())
            }
            Some(Party::Session(session)) => conditions.add_session("m.sender_", session),
            None => {}
        }
        match &filter.to {
            Some(Party::Alias(alias)) => conditions.add("m.alias = ?", &[alias.as_str()]),
            Some(Party::Session(session)) => conditions.add_session("m.", session),
            None => {}
        }
        if let Some(first) = &filter.thread {
            conditions.add("(m.thread = ? OR m.id = ?)", &[first.as_str(), first.as_str()]);
        }
        if let Some(tag) = &filter.tag {
            conditions.add("m.tag = ?", &[tag.as_str()]);
        }
        Ok(conditions)
    }

    fn stored_total(&self, filter: &MessageFilter) -> Result<Option<u64>> {
        let scope = match (&filter.from, &filter.to, &filter.tag) {
            _ if filter.thread.is_some() => return Ok(None),
            (None, None, None) => Scope::All,
            (None, None, Some(tag)) => Scope::Tagged(tag),
            (None, Some(Party::Session(session)), None) => Scope::To(session),
            _ => return Ok(None),
        };
        let states = if filter.open { &MessageState::OPEN } else { MessageState::ALL };
        Ok(Some(self.message_counts(scope)?.of(states)))
    }
}
