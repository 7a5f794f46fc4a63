//! Lists of tasks and of deliveries, a page at a time.

use rusqlite::types::ToSql;
use rusqlite::{params, params_from_iter};

use super::rows::{Json, first};
use super::{Scope, View};
use crate::model::{MessageState, Party, Standing};
use crate::wire::{Page, Status};
use crate::{Alias, Harness, MessageId, Result, SessionKey, Tag, Timestamp};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub offset: usize,
    pub limit: usize,
}

impl Window {
    pub fn first(limit: usize) -> Self {
        Self { offset: 0, limit }
    }

    /// The limit and the offset, within what SQLite can count.
    fn bounds(self) -> [i64; 2] {
        [self.limit, self.offset].map(|bound| bound.try_into().unwrap_or(i64::MAX))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ListOrder {
    #[default]
    NewestFirst,
    OldestFirst,
}

/// The sender or the recipient that a list is narrowed to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Correspondent {
    /// As a recipient, whichever session the alias named at the time. As a sender, the one it names now.
    Alias(Alias),
    Party(Party),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct MessageFilter {
    pub open: bool,
    pub from: Option<Correspondent>,
    pub to: Option<Correspondent>,
    pub tag: Option<Tag>,
    /// The first message of a thread.
    pub thread: Option<MessageId>,
    /// Sent or ended at that time or later.
    pub since: Option<Timestamp>,
    /// With none, any.
    pub states: Vec<MessageState>,
    pub order: ListOrder,
}

/// The tasks that a filter picks, as what follows FROM, with its parameters.
struct Selection {
    rows: String,
    /// The column that has each task's seq in the order of the index that is walked.
    seq: &'static str,
    values: Vec<Box<dyn ToSql>>,
}

impl Selection {
    /// Names the index to walk. Left to itself, SQLite may pass through all the finished tasks to find the open ones.
    fn walking_the_index_for(filter: &MessageFilter) -> Self {
        let to_party = matches!(filter.to, Some(Correspondent::Party(_)));
        let (rows, seq) = match (filter.open, to_party, &filter.from) {
            _ if filter.thread.is_some() && to_party => {
                ("tasks CROSS JOIN assignments ON task = seq WHERE 1", "seq")
            }
            _ if filter.thread.is_some() => ("tasks WHERE 1", "seq"),
            (true, true, _) => (
                "assignments INDEXED BY assignments_live_by_party CROSS JOIN tasks ON seq = task WHERE live",
                "task",
            ),
            (false, true, _) => (
                "assignments INDEXED BY assignments_by_party CROSS JOIN tasks ON seq = task WHERE 1",
                "task",
            ),
            (true, false, Some(_)) => ("tasks INDEXED BY tasks_open_by_sender WHERE 1", "seq"),
            (true, false, None) => ("tasks INDEXED BY tasks_open WHERE 1", "seq"),
            (false, false, _) => ("tasks WHERE 1", "seq"),
        };
        let only_open = if filter.open { " AND ending IS NULL" } else { "" };
        Self { rows: format!("{rows}{only_open}"), seq, values: Vec::new() }
    }

    /// `condition` has one `?`, which may stand in it more than once.
    fn require(&mut self, condition: &str, value: impl ToSql + 'static) {
        self.values.push(Box::new(value));
        let numbered = condition.replace('?', &format!("?{}", self.values.len()));
        self.rows += &format!(" AND {numbered}");
    }
}

impl View<'_> {
    /// Tasks and notes. Notices are not listed.
    pub fn messages(&self, filter: &MessageFilter, window: Window) -> Result<Page<Status>> {
        let Selection { rows, seq, values } = self.selection(filter)?;
        let direction = if filter.order == ListOrder::OldestFirst { "ASC" } else { "DESC" };
        let bounds = window.bounds();
        let all_values =
            values.iter().map(|value| &**value).chain(bounds.iter().map(|it| it as &dyn ToSql));
        let sql = format!("SELECT {seq} FROM {rows} ORDER BY {seq} {direction} LIMIT ? OFFSET ?");
        let items = self.task_statuses(self.all(&sql, params_from_iter(all_values), first)?)?;
        let total = match self.stored_total(filter)? {
            Some(total) => total,
            None => {
                self.number(&format!("SELECT count(*) FROM {rows}"), params_from_iter(&values))?
            }
        };
        Ok(Page::new(items, total))
    }

    /// The tasks with this tag, oldest first. Reviews are left out, and so is a task whose place another has taken.
    pub fn tagged_tasks(&self, tag: &Tag) -> Result<Vec<Status>> {
        let sql = "SELECT seq FROM tasks t WHERE tag = ?1 AND kind = 'task' AND review_of IS NULL AND superseded_by IS NULL
                   AND (step IS NULL OR id = (SELECT task FROM steps s WHERE (plan, s.id) = (?1, t.step))) ORDER BY seq";
        self.task_statuses(self.all(sql, [tag], first)?)
    }

    /// How many tasks with this tag are open, reviews too.
    pub fn open_tagged(&self, tag: &Tag) -> Result<u64> {
        self.number("SELECT count(*) FROM tasks INDEXED BY tasks_open WHERE ending IS NULL AND tag = ? AND kind = 'task'", [tag])
    }

    /// The first `limit` deliveries, by the given order of standings and within each in dispatch order.
    pub fn deliveries(
        &self,
        standings: &[Standing],
        scope: Scope,
        limit: usize,
    ) -> Result<Page<Status>> {
        let (condition, value): (_, &dyn ToSql) = match &scope {
            Scope::All => ("?2", &true),
            Scope::To(party) => ("recipient = ?2", party),
            Scope::Tagged(tag) => (
                "?2 = coalesce((SELECT tag FROM tasks WHERE seq = d.task), (SELECT tag FROM notices WHERE delivery = d.seq))",
                tag,
            ),
        };
        let rows = format!(
            "deliveries d WHERE standing = ?1 AND {condition} AND {}",
            self.if_delivery_is_here()
        );
        let page = format!("SELECT seq FROM {rows} ORDER BY wake_order, seq LIMIT ?3");
        let (mut items, mut total) = (Vec::new(), 0);
        for &standing in standings {
            for seq in self.all(&page, params![standing, value, limit - items.len()], first)? {
                items.push(Status::of(self.mail_in(seq)?, self.paths));
            }
            total += match scope {
                Scope::All => self.standing_counts()?.of(&[standing]),
                _ => {
                    self.number(&format!("SELECT count(*) FROM {rows}"), params![standing, value])?
                }
            };
        }
        Ok(Page::new(items, total))
    }

    /// The first message of the thread that the message with this prefix is in.
    pub fn thread_of(&self, prefix: &MessageId) -> Result<MessageId> {
        let message = self.status(&self.resolve_message(prefix)?)?.message;
        Ok(message.thread.unwrap_or(message.id))
    }

    /// What `name` means as `--from` or `--to`: a session's name, an alias, or else a session id.
    pub fn correspondent(&self, name: &Alias) -> Result<Correspondent> {
        if let Some(named) = self.find_name(name)? {
            return Ok(Correspondent::Party(named.party()));
        }
        let is_a_target = "SELECT 1 FROM bindings WHERE alias = ?1 UNION ALL SELECT 1 FROM tasks WHERE target = ?1 AND is_pooled";
        if self.is_pool(name)? || self.exists(is_a_target, [name])? {
            return Ok(Correspondent::Alias(name.clone()));
        }
        for &harness in Harness::ALL {
            let party = SessionKey::new(harness, name.as_str().parse()?).into();
            if self.has_tasks_with(&party)? {
                return Ok(Correspondent::Party(party));
            }
        }
        self.binding(name).map(|binding| Correspondent::Alias(binding.alias))
    }

    fn has_tasks_with(&self, party: &Party) -> Result<bool> {
        let sql = "SELECT 1 FROM assignments WHERE party = ?1 UNION ALL SELECT 1 FROM tasks WHERE sender = ?1";
        self.exists(sql, [party])
    }

    fn selection(&self, filter: &MessageFilter) -> Result<Selection> {
        let mut selection = Selection::walking_the_index_for(filter);
        match filter.from.clone() {
            Some(Correspondent::Alias(alias)) => {
                selection.require("sender = ?", self.binding(&alias)?.party())
            }
            Some(Correspondent::Party(party)) => selection.require("sender = ?", party),
            None => {}
        }
        match filter.to.clone() {
            Some(Correspondent::Alias(alias)) => selection.require("target = ?", alias),
            Some(Correspondent::Party(party)) => {
                selection.require("party = ? AND number = assignment", party)
            }
            None => {}
        }
        if let Some(opener) = filter.thread.clone() {
            selection.require("(thread = ? OR id = ?)", opener);
        }
        if let Some(tag) = filter.tag.clone() {
            selection.require("tag = ?", tag);
        }
        if let Some(since) = filter.since {
            selection.require("coalesce(ended_at, created_at) >= ?", since);
        }
        if !filter.states.is_empty() {
            let state = "coalesce(ending, (SELECT receipt FROM assignments own WHERE own.task = tasks.seq AND own.live))";
            selection.require(
                &format!("{state} IN (SELECT value FROM json_each(?))"),
                Json(filter.states.clone()),
            );
        }
        selection.rows += &format!(" AND {}", self.if_task_is_here("tasks.seq"));
        Ok(selection)
    }

    /// The list's length, if the stored counts have it.
    fn stored_total(&self, filter: &MessageFilter) -> Result<Option<u64>> {
        let scope = match (&filter.from, &filter.to, &filter.tag) {
            _ if filter.thread.is_some()
                || filter.since.is_some()
                || !filter.states.is_empty()
                || self.is_narrowed =>
            {
                return Ok(None);
            }
            (None, None, None) => Scope::All,
            (None, None, Some(tag)) => Scope::Tagged(tag),
            (None, Some(Correspondent::Party(party)), None) => Scope::To(party),
            _ => return Ok(None),
        };
        let states = if filter.open { &MessageState::OPEN } else { MessageState::ALL };
        Ok(Some(self.message_counts(scope)?.of(states)))
    }
}
