//! The one list of what needs a person. Every view of it calls [`View::attention`].

use std::collections::{BTreeMap, BTreeSet, HashSet};

use rusqlite::params;

use super::items::gate_item;
use super::rows::{Json, first, session_key};
use super::{Outcome, Tx, View};
use crate::model::{
    Caller, Item, ItemKind, Party, ResultKind, Session, StallCause, Standing, StateName, Subject,
    TaskKind, TaskSeq,
};
use crate::wire::{Page, Status};
use crate::{Error, MessageId, RequestKey, Result, Tag};

/// The most stuck deliveries that are read for one list, and the most failures. The rest are only counted.
const MOST_READ: usize = 1_000;

text_enum! {
    /// What has been done about an item.
    Mark { Dismissed, Announced }
}

impl View<'_> {
    /// The most urgent first, and within a kind the oldest. With a tag, only what concerns its tasks.
    pub fn attention(&self, tag: Option<&Tag>, limit: usize) -> Result<Page<Item>> {
        let dismissed = self.marked(Mark::Dismissed)?;
        // An item that is not read cannot be told from a dismissed one.
        let reach = if dismissed.is_empty() && !self.is_narrowed {
            limit.min(MOST_READ)
        } else {
            MOST_READ
        };
        let (items, unread) = self.all_items(tag, reach)?;
        let mut items = self.items_here(items)?;
        if !dismissed.is_empty() {
            items.retain(|item| !dismissed.contains(&item.fingerprint()));
        }
        items.sort_by(|a, b| a.kind.cmp(&b.kind).then(a.since.0.total_cmp(&b.since.0)));
        let total = items.len() as u64 + unread;
        items.truncate(limit);
        Ok(Page::new(items, total))
    }

    /// The one item whose id starts with `start`.
    pub fn item(&self, start: &str) -> Result<Item> {
        find_item(&self.attention(None, usize::MAX)?.items, start).cloned()
    }

    /// The fingerprints of the items that have this mark.
    pub fn marked(&self, mark: Mark) -> Result<HashSet<String>> {
        let marked = self.all("SELECT item FROM item_marks WHERE mark = ?", [mark], first)?;
        Ok(marked.into_iter().collect())
    }

    /// The dismissed too, and how many more there are than were read.
    fn all_items(&self, tag: Option<&Tag>, reach: usize) -> Result<(Vec<Item>, u64)> {
        let mut items = Vec::new();
        let mut explained = BTreeMap::new();
        for session in self.sessions_in_trouble()? {
            let Some(item) = self.session_item(&session, tag)? else { continue };
            explained.insert(session.party(), session.state.name());
            if item.kind != ItemKind::Gone || !self.is_left_to_pools(&session.party())? {
                items.push(item);
            }
        }
        items.extend(self.pool_items(tag)?);
        items.extend(self.plan_items(tag)?);
        items.extend(self.questions(tag)?);
        items.extend(self.blocked_gates(tag)?);
        let unread = self.add_stuck(tag, &explained, reach, &mut items)?
            + self.add_failures(tag, reach, &mut items)?;
        if tag.is_none() {
            items.extend(self.memories_item()?);
        }
        Ok((items, unread))
    }

    /// Whether the worker will deal with all that a session has left behind, by resuming it or by moving its tasks.
    fn is_left_to_pools(&self, party: &Party) -> Result<bool> {
        Ok(!self.has_no_worker && self.pooled_tasks_of(party)? == self.open_with(party, None)?.1)
    }

    /// The sessions whose state may need a person, and those with mail open. One that simply quit is neither.
    fn sessions_in_trouble(&self) -> Result<Vec<Session>> {
        let sql = "SELECT harness, session_id FROM sessions WHERE online
                   AND state ->> 'cause' IN ('approval', 'question', 'usage_limit', 'api_error', 'retrying')";
        let mut keys: BTreeSet<_> = self.all(sql, [], session_key)?.into_iter().collect();
        let busy = self.parties_with_open_mail()?;
        keys.extend(
            busy.iter().filter(|party| party.is_agent() || party.is_remote()).map(Party::key),
        );
        keys.iter().filter_map(|key| self.session(key).transpose()).collect()
    }

    /// It takes one step for each, however much mail that has.
    pub(super) fn parties_with_open_mail(&self) -> Result<Vec<Party>> {
        let sql = "WITH RECURSIVE busy (party) AS (
                       SELECT '' UNION ALL
                       SELECT (SELECT min(party) FROM assignments INDEXED BY assignments_live_by_party
                               WHERE live AND party > busy.party) FROM busy WHERE party IS NOT NULL)
                   SELECT party FROM busy WHERE party <> ''";
        self.all(sql, [], first)
    }

    /// The party's oldest open task or note, and how many it has. One at a gate needs nothing of it.
    pub(super) fn open_with(
        &self,
        party: &Party,
        tag: Option<&Tag>,
    ) -> Result<(Option<TaskSeq>, u64)> {
        let sql = "SELECT min(task), count(*) FROM assignments INDEXED BY assignments_live_by_party WHERE live AND party = ?1
                   AND claimed_at IS NULL AND (?2 IS NULL OR ?2 = (SELECT tag FROM tasks WHERE seq = task))";
        Ok(self.one(sql, params![party, tag], |row| row.try_into())?.unwrap_or_default())
    }

    fn questions(&self, tag: Option<&Tag>) -> Result<Vec<Item>> {
        let sql = "SELECT task FROM assignments INDEXED BY assignments_live_by_party CROSS JOIN tasks t ON t.seq = task
                   WHERE live AND party = ?1 AND waits_for IS NULL AND claimed_at IS NULL
                     AND (?2 IS NULL OR ?2 IN (t.tag, (SELECT tag FROM tasks WHERE id = t.reply_to)))";
        let open = self.all(sql, params![Party::Operator, tag], first)?;
        open.into_iter().map(|seq| self.question_item(&self.task(seq)?)).collect()
    }

    fn blocked_gates(&self, tag: Option<&Tag>) -> Result<Vec<Item>> {
        let sql = "SELECT task FROM rounds WHERE mover = 'operator' AND (?1 IS NULL OR ?1 = (SELECT tag FROM tasks WHERE seq = task))";
        let blocked: Vec<TaskSeq> = self.all(sql, [tag], first)?;
        blocked
            .into_iter()
            .filter_map(|seq| self.task(seq).map(|record| gate_item(&record)).transpose())
            .collect()
    }

    /// Adds the stalled tasks and the stuck wakes that no other item explains. Returns how many were not read.
    fn add_stuck(
        &self,
        tag: Option<&Tag>,
        explained: &BTreeMap<Party, StateName>,
        reach: usize,
        items: &mut Vec<Item>,
    ) -> Result<u64> {
        // A question for the operator is an item already, and so stands for the task that awaits its answer.
        let sql = "SELECT seq, recipient, standing FROM deliveries d INDEXED BY deliveries_by_standing
                   WHERE standing = ?1 AND recipient <> 'operator'
                     AND (?1 <> 'stalled' OR EXISTS (SELECT 1 FROM stalls WHERE task = d.task AND cause <> ?3))
                     AND (?2 IS NULL OR ?2 = coalesce(
                         (SELECT tag FROM tasks WHERE seq = d.task), (SELECT tag FROM notices WHERE delivery = d.seq)))";
        let mut stuck = Vec::new();
        for standing in Standing::ATTENTION {
            stuck.extend(self.all(
                sql,
                params![standing, tag, Json(StallCause::Question)],
                |row| row.try_into(),
            )?);
        }
        // A hold that passes by itself is an item only once it has stalled its task.
        let sql = "SELECT DISTINCT d.seq, recipient, standing FROM stalls
                   CROSS JOIN assignments a ON a.task = stalls.task AND live CROSS JOIN deliveries d ON d.seq = a.delivery
                   WHERE standing = 'waiting' AND cause ->> 'wake_held' IS NOT NULL
                     AND (?1 IS NULL OR ?1 = (SELECT tag FROM tasks WHERE seq = a.task))";
        stuck.extend(self.all(sql, [tag], |row| row.try_into())?);
        stuck.retain(|(_, party, standing): &(_, Party, Standing)| match explained.get(party) {
            Some(StateName::Gone) => false,
            Some(_) => !matches!(standing, Standing::Stalled | Standing::Waiting),
            None => true,
        });
        for &(seq, ..) in stuck.iter().take(reach) {
            items.extend(self.stuck_item(self.mail_in(seq)?));
        }
        Ok(stuck.len().saturating_sub(reach) as u64)
    }

    /// Adds the newest failures. Returns how many were not read.
    fn add_failures(&self, tag: Option<&Tag>, reach: usize, items: &mut Vec<Item>) -> Result<u64> {
        let rows = "failures WHERE ?1 IS NULL OR ?1 = (SELECT tag FROM tasks WHERE seq = task)";
        let sql = format!("SELECT task FROM {rows} ORDER BY task DESC LIMIT ?2");
        let newest: Vec<TaskSeq> = self.all(&sql, params![tag, reach], first)?;
        for &seq in &newest {
            items.push(self.failure_item(&self.task(seq)?));
        }
        if newest.len() < reach {
            return Ok(0);
        }
        Ok(self.number(&format!("SELECT count(*) FROM {rows}"), [tag])? - reach as u64)
    }
}

fn find_item<'a>(items: &'a [Item], start: &str) -> Result<&'a Item> {
    let mut found = items.iter().filter(|item| item.id().starts_with(start));
    match (found.next(), found.next()) {
        (Some(only), None) => Ok(only),
        (Some(_), Some(_)) => Err(Error::invalid(format!(
            "`{start}` starts the ids of several items. Give more of the id."
        ))),
        (None, _) => Err(Error::not_found(format!(
            "`{start}` is not among the things that need you, or no longer. `courier attention` lists them."
        ))),
    }
}

impl Tx<'_> {
    /// Takes the items off the list, all or none, and returns their ids. With none named, it takes every
    /// failed task. An item comes back if its subject gets into new trouble.
    pub fn dismiss_items(&self, key: &RequestKey, starts: &[String]) -> Result<Vec<String>> {
        self.once(key, "dismiss", || {
            if starts.is_empty() {
                return self.dismiss_failures();
            }
            let listed = self.attention(None, usize::MAX)?.items;
            let chosen = starts.iter().map(|start| find_item(&listed, start));
            let chosen = chosen.collect::<Result<Vec<_>>>()?;
            chosen.iter().try_for_each(|item| self.dismiss_item(item))?;
            self.forget_old_marks()?;
            Ok(chosen.into_iter().map(Item::id).collect())
        })
    }

    /// Answers the question that the item stands for, as the result of the asker's message.
    pub fn answer_item(&self, key: &RequestKey, start: &str, text: String) -> Result<Status> {
        let id = self.once(key, "answer", || {
            let item = self.item(start)?;
            let id = self.question_of(&item)?;
            let outcome = Outcome { kind: ResultKind::Completed, text, attachments: Vec::new() };
            self.finish(&Caller::asserted(Party::Operator), id, outcome).map(|_| id.clone())
        })?;
        self.status(&id)
    }

    fn question_of<'a>(&self, item: &'a Item) -> Result<&'a MessageId> {
        if let (ItemKind::Question, Subject::Message(id)) = (item.kind, &item.subject)
            && self.find_task(id)?.is_some_and(|record| record.task.brief.kind == TaskKind::Task)
        {
            return Ok(id);
        }
        let remedy = item
            .command
            .as_ref()
            .map_or(item.detail.clone(), |command| format!("Try `{command}`."));
        Err(Error::refused(format!("{} takes no answer from here. {remedy}", item.short_id())))
    }

    fn dismiss_failures(&self) -> Result<Vec<String>> {
        let ids = self.all("SELECT id FROM failures CROSS JOIN tasks ON seq = task", [], first)?;
        self.run("DELETE FROM failures", [])?;
        Ok(ids)
    }

    pub fn mark_announced(&self, fingerprints: &[String]) -> Result<()> {
        fingerprints.iter().try_for_each(|item| self.mark(Mark::Announced, item))?;
        self.forget_old_marks()
    }

    /// A session's item stands for its tasks, so it comes back when one stalls that was sent since.
    pub(super) fn undo_dismissal_of(&self, party: &Party, stalled: TaskSeq) -> Result<()> {
        if !self.exists("SELECT 1 FROM item_marks WHERE mark = ?", [Mark::Dismissed])? {
            return Ok(());
        }
        let Some(session) = self.session(&party.key())? else { return Ok(()) };
        let Some(item) = self.session_item(&session, None)? else { return Ok(()) };
        let sql = "DELETE FROM item_marks WHERE item = ? AND last_task < ?";
        self.run(sql, params![item.fingerprint(), stalled]).map(drop)
    }

    fn dismiss_item(&self, item: &Item) -> Result<()> {
        match (&item.subject, item.kind) {
            (Subject::Message(id), ItemKind::Failed) => {
                self.run("DELETE FROM failures WHERE task = ?", [self.seq_of(id)?]).map(drop)
            }
            (Subject::Message(id), ItemKind::Question) => match self.find_task(id)? {
                Some(note) if note.task.brief.kind == TaskKind::Note => {
                    self.acknowledge(&Caller::asserted(Party::Operator), id).map(drop)
                }
                _ => Err(Error::refused(format!(
                    "{id} is a question, and its asker would wait for ever. Use `courier answer` or `courier cancel`."
                ))),
            },
            (Subject::Message(id), ItemKind::Review) => Err(Error::refused(format!(
                "{id} is a review, and its task would wait for ever. Use `courier accept` or `courier reject`."
            ))),
            (Subject::Message(id), ItemKind::Gate) => Err(Error::refused(format!(
                "{id} is at a blocked gate, and would wait for ever. Use `courier retry` or `courier cancel`."
            ))),
            _ => self.mark(Mark::Dismissed, &item.fingerprint()),
        }
    }

    fn mark(&self, mark: Mark, fingerprint: &str) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO item_marks SELECT ?, ?, coalesce(max(seq), 0) FROM tasks";
        self.run(sql, params![mark, fingerprint]).map(drop)
    }

    /// Removes the marks of items that have passed. While some items are only counted, it cannot tell which those are.
    fn forget_old_marks(&self) -> Result<()> {
        let (items, 0) = self.all_items(None, MOST_READ)? else { return Ok(()) };
        let present: Vec<_> = items.iter().map(Item::fingerprint).collect();
        let sql = "DELETE FROM item_marks WHERE item NOT IN (SELECT value FROM json_each(?))";
        self.run(sql, [Json(present)]).map(drop)
    }
}
