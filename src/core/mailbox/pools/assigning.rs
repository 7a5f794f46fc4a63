//! Which member gets which task: the oldest task, to the free member whose last task lies furthest back.

use rusqlite::params;

use crate::mailbox::rows::{Json, first};
use crate::mailbox::{Tx, View};
use crate::model::{
    Actor, EventKind, GateStep, Item, ItemKind, Party, Round, Session, StateCause, StateName,
    Subject, TaskKind, TaskRecord, TaskSeq, WaitsFor,
};
use crate::{Alias, Result, SessionKey, Tag};

/// The tasks that wait for a member.
const QUEUED: &str =
    "tasks INDEXED BY tasks_unassigned WHERE waits_for = 'member' AND ending IS NULL";
/// How far down its queue a member looks for a task that it may take.
const LOOK_AHEAD: usize = 20;

/// A member that can be given a task now.
struct FreeMember {
    alias: Alias,
    party: Party,
    /// Its own work awaits a verdict. If it took no review meanwhile, two pools that review each other could wait for ever.
    takes_only_reviews: bool,
}

impl View<'_> {
    pub fn has_task_to_assign(&self) -> Result<bool> {
        Ok(self.next_assignment()?.is_some())
    }

    fn next_assignment(&self) -> Result<Option<(TaskRecord, FreeMember)>> {
        for target in self.targets_with_a_queue()? {
            for (alias, party) in self.members_at_rest(&target)? {
                let Some(member) = self.if_free(&target, alias, party)? else { continue };
                if let Some(record) = self.task_for(&target, &member)? {
                    return Ok(Some((record, member)));
                }
            }
        }
        Ok(None)
    }

    /// The one whose first task has waited longest leads, so that a member of two pools serves both.
    fn targets_with_a_queue(&self) -> Result<Vec<Alias>> {
        let sql = format!(
            "WITH RECURSIVE queues (name) AS (
                 SELECT '' UNION ALL SELECT (SELECT min(target) FROM {QUEUED} AND target > name) FROM queues WHERE name IS NOT NULL)
             SELECT name FROM queues WHERE name <> ''
             ORDER BY (SELECT iif(review_of IS NULL, seq, 0) FROM {QUEUED} AND target = name ORDER BY review_of IS NULL, seq LIMIT 1)"
        );
        self.all(&sql, [], first)
    }

    /// A limit whose pause is over counts as rest, since only a turn can show that it has passed.
    fn members_at_rest(&self, target: &Alias) -> Result<Vec<(Alias, Party)>> {
        let sql = "SELECT b.alias, harness, session_id FROM json_each(?) m
                   CROSS JOIN bindings b ON b.alias = m.value AND (b.active OR b.revision = 0)
                   CROSS JOIN sessions s USING (harness, session_id)
                   WHERE online AND (state ->> 'cause' = 'at_rest' OR state ->> 'pause' = 'over'
                       OR (coalesce(endpoint ->> 'remote_harness', harness) = 'shell' AND state ->> 'cause' IS NOT 'out_of_reach'))
                   ORDER BY state ->> 'pause' IS NOT NULL,
                       (SELECT max(task) FROM assignments INDEXED BY assignments_by_party WHERE party = harness || '/' || session_id), m.key";
        self.all(sql, [Json(self.members_of(target)?)], |row| {
            Ok((row.get(0)?, SessionKey::new(row.get(1)?, row.get(2)?).into()))
        })
    }

    /// The first of the party's open tasks that keep it from being given another. Unless `counts_all`, a plain
    /// task does not: a session that a plan names by its alias may hold the task that led to that plan.
    pub(super) fn tasks_that_occupy(
        &self,
        party: &Party,
        counts_all: bool,
    ) -> Result<Vec<TaskSeq>> {
        let sql = "SELECT task FROM assignments INDEXED BY assignments_live_by_party CROSS JOIN tasks ON seq = task
                   WHERE live AND party = ? AND kind = 'task' AND coalesce(waits_for, 'preparation') IN ('preparation', 'unprepared')
                     AND (? OR is_pooled OR gates IS NOT NULL) LIMIT 2";
        self.all(sql, params![party, counts_all], first)
    }

    fn if_free(&self, target: &Alias, alias: Alias, party: Party) -> Result<Option<FreeMember>> {
        let is_in_review = |task: TaskSeq| {
            let rounds = self.rounds_of(task);
            rounds.map(|rounds| rounds.last().and_then(Round::step) == Some(&GateStep::InReview))
        };
        let takes_only_reviews = match self.tasks_that_occupy(&party, alias != *target)?.as_slice()
        {
            [] => false,
            [only] if is_in_review(*only)? => true,
            _ => return Ok(None),
        };
        Ok(Some(FreeMember { alias, party, takes_only_reviews }))
    }

    fn task_for(&self, target: &Alias, member: &FreeMember) -> Result<Option<TaskRecord>> {
        let sql = format!(
            "SELECT seq FROM {QUEUED} AND target = ? AND (review_of IS NULL) <= ? ORDER BY review_of IS NULL, seq LIMIT {LOOK_AHEAD}"
        );
        for seq in self.all(&sql, params![target, !member.takes_only_reviews], first)? {
            let record = self.task(seq)?;
            if self.may_take(&record, &member.alias, &member.party)?
                && !self.is_left_to_others(&record, &member.party)?
            {
                return Ok(Some(record));
            }
        }
        Ok(None)
    }

    /// Nobody reviews its own work, or takes a task that only it could review. See also `check_crossing`.
    fn may_take(&self, record: &TaskRecord, alias: &Alias, party: &Party) -> Result<bool> {
        let brief = &record.task.brief;
        let needs_a_folder = brief.gates.as_ref().is_some_and(|it| it.terms.needs_a_folder());
        if party.is_remote() && (needs_a_folder || brief.sender.party.is_remote()) {
            return Ok(false);
        }
        if let Some(reviewed) = &brief.review_of {
            return Ok(self.task(self.seq_of(reviewed)?)?.assignment.pin.party != *party);
        }
        let Some(gates) = &brief.gates else { return Ok(true) };
        match (&gates.reviewer, &gates.terms.review) {
            (Some(Party::Nobody), Some(reviewers)) => Ok(!self
                .must_review_itself(std::slice::from_ref(alias), &self.members_of(reviewers)?)?),
            (reviewer, _) => Ok(reviewer.as_ref() != Some(party)),
        }
    }

    /// A member that has lost the task gets it again only if no other that is open could take it.
    fn is_left_to_others(&self, record: &TaskRecord, party: &Party) -> Result<bool> {
        let has_lost_it = |party: &Party| record.losses.iter().any(|loss| loss.party == *party);
        if !has_lost_it(party) {
            return Ok(false);
        }
        Ok(self.possible_takers(record)?.iter().any(|other| !has_lost_it(&other.party())))
    }

    /// The members that may take the task, and that are free for it or can be expected to become so.
    fn possible_takers(&self, record: &TaskRecord) -> Result<Vec<Session>> {
        let mut takers = Vec::new();
        for alias in self.members_of(&record.task.target)? {
            let Some(session) = self.session_called(&alias)? else { continue };
            let party = session.party();
            let will_rest = match session.state.name() {
                _ if session.is_stateless() => true,
                StateName::Gone | StateName::Unknown => false,
                StateName::Idle => session.state.cause == StateCause::AtRest,
                _ => session.state.cause != StateCause::BackgroundJob,
            };
            if will_rest
                && !self.waits_on_a_queue(&session)?
                && self.may_take(record, &alias, &party)?
            {
                takers.push(session);
            }
        }
        Ok(takers)
    }

    /// Whether the member is busy with a task, and rests until a pool has done one that it has sent itself.
    fn waits_on_a_queue(&self, member: &Session) -> Result<bool> {
        let (party, sql) = (
            member.party(),
            "SELECT 1 FROM tasks INDEXED BY tasks_open_by_sender WHERE sender = ? AND ending IS NULL AND waits_for = 'member'",
        );
        Ok(member.state.cause == StateCause::AtRest
            && !self.tasks_in_hand(&party)?.is_empty()
            && self.exists(sql, [&party])?)
    }

    /// An item for each queue whose first task no member will take by itself.
    pub(in crate::mailbox) fn pool_items(&self, tag: Option<&Tag>) -> Result<Vec<Item>> {
        let sql = format!(
            "SELECT seq FROM {QUEUED} AND target = ?1 AND (?2 IS NULL OR tag = ?2) ORDER BY review_of IS NULL, seq LIMIT 1"
        );
        let mut items = Vec::new();
        for target in self.targets_with_a_queue()? {
            let Some(seq) = self.one(&sql, params![target, tag], first)? else { continue };
            let record = self.task(seq)?;
            if self.possible_takers(&record)?.is_empty() && !self.has_member_on_its_way(&target)? {
                items.push(self.pool_item(&record)?);
            }
        }
        Ok(items)
    }

    /// Whether a member is starting, or still has a task. That task has a timer, or an item of its own.
    fn has_member_on_its_way(&self, target: &Alias) -> Result<bool> {
        let members = self.members_of(target)?;
        for alias in &members {
            let session =
                self.session_called(alias)?.filter(|it| it.state.name() == StateName::Gone);
            if session.map_or(Ok(false), |it| {
                self.open_with(&it.party(), None).map(|(_, open)| open > 0)
            })? {
                return Ok(true);
            }
        }
        let agents = self.agents().all()?;
        Ok(agents.iter().any(|agent| {
            agent.is_starting()
                && agent.recipe.alias.as_ref().is_some_and(|it| members.contains(it))
        }))
    }

    fn pool_item(&self, first: &TaskRecord) -> Result<Item> {
        let (target, pool) = (&first.task.target, self.pool(&first.task.target)?);
        let (trouble, command) = match (&pool.plan, pool.members.is_empty()) {
            (Some(plan), _) => {
                ("None of its agents can take one", format!("courier plan resume {plan}"))
            }
            (None, false) => (
                "No member can take one: each has gone, has stopped, or itself waits for a pool. Resume or prompt one, or add another",
                format!("courier pool add {target} ALIAS"),
            ),
            (None, true) => (
                "It has gone, has stopped, or is busy with a task that waits for these. Resume or prompt it, or bind the alias anew",
                format!("courier resume {target}"),
            ),
        };
        let remote = pool.members.iter().any(|it| it.alias.machine().is_some());
        let (kind, trouble, command) = match remote || target.machine().is_some() {
            true => (
                ItemKind::Stalled,
                "Nobody can take one: each member is out of reach, is no longer offered, has gone or has stopped",
                "courier hub status".into(),
            ),
            false => (ItemKind::Gone, trouble, command),
        };
        let since =
            first.delivery.wake.as_ref().map_or(first.task.created_at, |wake| wake.updated_at);
        Ok(Item {
            kind,
            subject: Subject::Pool(target.clone()),
            party: None,
            alias: Some(target.clone()),
            message_id: Some(first.task.id.clone()),
            detail: format!("{} task(s) wait for it. {trouble}.", pool.waiting),
            since,
            occasion: since,
            command: Some(command),
            asks: None,
        })
    }
}

impl Tx<'_> {
    /// Gives out tasks until no member is free for any.
    pub fn assign_tasks(&self) -> Result<()> {
        while let Some((mut record, member)) = self.next_assignment()? {
            self.set_receiver(&mut record, &member.party)?;
            self.record(
                EventKind::Assigned,
                Actor::Worker,
                &record.delivery,
                &format!("to {}", member.alias),
            )?;
            self.forget_loss(&record)?;
            self.touch_pools();
            if self.needs_preparation(&record)? {
                self.withhold(
                    &mut record,
                    WaitsFor::Preparation,
                    &format!("the folder of `{}` is being made ready", member.alias),
                )?;
            } else {
                self.release(record)?;
            }
        }
        Ok(())
    }

    pub(in crate::mailbox) fn queue_for_member(&self, record: &mut TaskRecord) -> Result<()> {
        self.touch_pools();
        let target = &record.task.target;
        let detail = match self.is_pool(target)? {
            true => format!("it waits for a member of `{target}`"),
            false => format!("it waits for `{target}` to be free"),
        };
        self.withhold(record, WaitsFor::Member, &detail)
    }

    /// For an assignment that nobody has been offered, so that it has no receipt to keep.
    fn set_receiver(&self, record: &mut TaskRecord, party: &Party) -> Result<()> {
        let ack_asked = self.asks_ack(&record.task.brief, party)?;
        let sql = "UPDATE assignments SET party = ?, ack_asked = ? WHERE task = ? AND live";
        self.run(sql, params![party, ack_asked, record.task.seq])?;
        self.run(
            "UPDATE deliveries SET recipient = ? WHERE seq = ?",
            params![party, record.delivery.seq],
        )?;
        self.touch(&record.assignment.pin.party);
        *record = self.task(record.task.seq)?;
        Ok(())
    }

    /// A task has ended, so its receiver may be free for a pool's.
    pub(in crate::mailbox) fn free_member(&self, ended: &TaskRecord) -> Result<()> {
        if ended.task.brief.kind == TaskKind::Task {
            self.touch_pools();
        }
        if ended.task.is_pooled && ended.assignment.report.is_some() {
            let key = ended.assignment.pin.party.key();
            let sql = "UPDATE sessions SET resumes = 0 WHERE harness = ? AND session_id = ? AND resumes > 0";
            self.run(sql, params![key.harness, key.session_id])?;
        }
        Ok(())
    }
}
