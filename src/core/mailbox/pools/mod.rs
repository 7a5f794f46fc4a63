//! Pools. A task for one is stored with nobody as its receiver, and waits in the pool's queue. The
//! worker gives it to one free member, and takes it back if that member has gone.

mod assigning;
mod losing;
mod preparing;

use rusqlite::params;

pub use losing::Stranded;
pub use preparing::{StepStart, ToPrepare};

use super::addresses::Address;
use super::rows::first;
use super::{Tx, View};
use crate::model::{Actor, EventKind, Gates, Party, Session, TaskKind, TaskRecord, Terms};
use crate::wire::{Member, Pool};
use crate::{Alias, Error, RequestKey, Result, SessionKey, limits, text};

impl View<'_> {
    pub fn is_pool(&self, name: &Alias) -> Result<bool> {
        self.exists("SELECT 1 FROM pool_members WHERE pool = ?", [name])
    }

    pub fn pools(&self) -> Result<Vec<Pool>> {
        let names: Vec<Alias> =
            self.all("SELECT DISTINCT pool FROM pool_members ORDER BY pool", [], first)?;
        names.iter().map(|name| self.pool(name)).collect()
    }

    pub fn pool(&self, name: &Alias) -> Result<Pool> {
        let sql = "SELECT count(*) FROM tasks INDEXED BY tasks_unassigned WHERE target = ? AND waits_for = 'member' AND ending IS NULL";
        let members = self.listed_members(name)?.into_iter().map(|alias| self.member(alias));
        Ok(Pool {
            name: name.clone(),
            plan: self
                .one("SELECT plan FROM pool_members WHERE pool = ?", [name], first)?
                .flatten(),
            members: members.collect::<Result<_>>()?,
            waiting: self.number(sql, [name])?,
        })
    }

    /// Who may be given a pooled task for this target: a pool's members, or else the alias itself.
    pub fn members_of(&self, target: &Alias) -> Result<Vec<Alias>> {
        let listed = self.listed_members(target)?;
        Ok(if listed.is_empty() { vec![target.clone()] } else { listed })
    }

    /// The session that an alias or a two-word name stands for now.
    pub fn session_called(&self, alias: &Alias) -> Result<Option<Session>> {
        let binding =
            self.find_binding(alias)?.map_or_else(|| self.find_name(alias), |it| Ok(Some(it)))?;
        binding.map_or(Ok(None), |binding| self.session(&binding.session()))
    }

    /// Whether only the worker can move some pooled task on, so that it must not stay away.
    pub fn has_pooled_tasks(&self) -> Result<bool> {
        self.exists(
            "SELECT 1 FROM tasks INDEXED BY tasks_open WHERE ending IS NULL AND is_pooled",
            [],
        )
    }

    /// Whether an open plan has started the session.
    pub(super) fn is_a_plans_agent(&self, session: &SessionKey) -> Result<bool> {
        let sql = "SELECT 1 FROM bindings b CROSS JOIN pool_members m USING (alias)
                   WHERE active AND harness = ? AND session_id = ? AND m.plan IS NOT NULL";
        self.exists(sql, params![session.harness, session.session_id])
    }

    /// Whether the party has an open task other than a review.
    pub(super) fn has_work_under_way(&self, party: &Party) -> Result<bool> {
        let sql = "SELECT 1 FROM assignments INDEXED BY assignments_live_by_party CROSS JOIN tasks ON seq = task
                   WHERE live AND party = ? AND kind = 'task' AND review_of IS NULL AND waits_for IS NULL";
        self.exists(sql, [party])
    }

    /// What to call a task's receiver: the alias that it was sent to or, for a pool's, the member's own.
    pub fn receivers_name(&self, record: &TaskRecord) -> Result<Alias> {
        let member = record.task.is_pooled.then(|| self.label_of(&record.assignment.pin.party));
        Ok(member.transpose()?.flatten().unwrap_or_else(|| record.task.target.clone()))
    }

    /// Every alias and pool that a task can be sent to.
    pub(super) fn targets(&self) -> Result<Vec<Alias>> {
        self.all(
            "SELECT alias FROM bindings WHERE active UNION SELECT pool FROM pool_members",
            [],
            first,
        )
    }

    pub(super) fn refuse_pool(&self, name: &Alias) -> Result<()> {
        if self.is_pool(name)? {
            return Err(Error::refused(format!(
                "`{name}` is a pool, and names no one session. `courier pool list` shows its members."
            )));
        }
        Ok(())
    }

    /// Refuses what a pool could not carry out.
    pub(super) fn check_for_pool(
        &self,
        to: &Address,
        kind: TaskKind,
        gates: Option<&Gates>,
    ) -> Result<()> {
        if to.pin.party == Party::Nobody && kind == TaskKind::Note {
            return Err(Error::refused(format!(
                "`{}` is a pool, which gives each message to one member. Send a note to the members by their aliases.",
                to.alias
            )));
        }
        if let Some(gates) = gates.filter(|it| it.terms.needs_a_folder()) {
            self.check_members_for(&to.alias, &gates.terms)?;
        }
        let Some(gates) =
            gates.filter(|it| to.pin.party == Party::Nobody || it.reviewer == Some(Party::Nobody))
        else {
            return Ok(());
        };
        let Some(reviewer) = &gates.terms.review else { return Ok(()) };
        if to.alias == *reviewer
            || self.must_review_itself(&self.members_of(&to.alias)?, &self.members_of(reviewer)?)?
        {
            return Err(Error::refused(reviews_itself(&to.alias)));
        }
        Ok(())
    }

    /// Refuses terms that some member could not meet, since it is on another machine.
    pub fn check_members_for(&self, target: &Alias, terms: &Terms) -> Result<()> {
        for alias in self.members_of(target)? {
            let party = self.session_called(&alias)?.map_or(Party::script(&alias), |it| it.party());
            terms.check_for(&alias, &party)?;
        }
        Ok(())
    }

    /// Whether none of the authors has another session to review it.
    pub(super) fn must_review_itself(
        &self,
        authors: &[Alias],
        reviewers: &[Alias],
    ) -> Result<bool> {
        for author in authors {
            for reviewer in reviewers {
                if !self.are_one_session(author, reviewer)? {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    fn are_one_session(&self, one: &Alias, other: &Alias) -> Result<bool> {
        let key = |alias| self.session_called(alias).map(|session| session.map(|it| it.key()));
        Ok(one == other || key(one)?.zip(key(other)?).is_some_and(|(one, other)| one == other))
    }

    fn listed_members(&self, pool: &Alias) -> Result<Vec<Alias>> {
        self.all("SELECT alias FROM pool_members WHERE pool = ? ORDER BY rowid", [pool], first)
    }

    fn member(&self, alias: Alias) -> Result<Member> {
        let session = self.session_called(&alias)?;
        let party = session.as_ref().map(Session::party);
        let busy_with =
            party.as_ref().map(|party| self.tasks_that_occupy(party, true)).transpose()?;
        let task = busy_with.into_iter().flatten().next().map(|seq| self.task(seq)).transpose()?;
        Ok(Member {
            alias,
            session: party,
            state: session.as_ref().filter(|it| !it.is_stateless()).map(|it| it.state.name()),
            message_id: task.map(|record| record.task.id),
            folder: session.map(|session| session.cwd),
        })
    }

    /// Refuses a change by hand to a pool that is a plan's.
    fn check_is_no_plans(&self, name: &Alias) -> Result<()> {
        self.pool(name)?.plan.map_or(Ok(()), |plan| {
            Err(Error::refused(format!(
                "`{name}` belongs to the plan `{plan}`. Change its size in the plan's file, and start that again."
            )))
        })
    }
}

pub(super) fn reviews_itself(target: &Alias) -> String {
    format!(
        "`{target}` would have to review its own work. Name another pool or session as the reviewer, or `operator`."
    )
}

impl Tx<'_> {
    /// Makes the pool if there is none of that name.
    pub fn add_to_pool(&self, key: &RequestKey, name: &Alias, members: &[Alias]) -> Result<Pool> {
        self.once(key, "pool add", || {
            name.check_is_local()?;
            self.check_is_no_plans(name)?;
            if self.session_called(name)?.is_some() || self.means_operator(name)? {
                return Err(Error::refused(format!(
                    "`{name}` names a session, and pools share the aliases' names. Choose another for the pool."
                )));
            }
            for member in members {
                self.binding(member)?;
                self.run("INSERT OR IGNORE INTO pool_members VALUES (?, ?, NULL)", [name, member])?;
            }
            if self.listed_members(name)?.len() > limits::POOL_MEMBERS {
                return Err(too_many_members());
            }
            self.record_pool(name, "gained", members)
        })?;
        self.pool(name)
    }

    /// With no members named, it removes the pool. A member keeps the task that it has.
    pub fn remove_from_pool(
        &self,
        key: &RequestKey,
        name: &Alias,
        members: &[Alias],
    ) -> Result<Pool> {
        self.once(key, "pool remove", || {
            let listed = self.listed_members(name)?;
            if listed.is_empty() {
                let pools = self.pools()?;
                let suggestion =
                    text::suggestion(name.as_str(), pools.iter().map(|it| it.name.as_str()));
                return Err(Error::not_found(format!(
                    "there is no pool `{name}`.{suggestion} `courier pool list` shows them."
                )));
            }
            self.check_is_no_plans(name)?;
            let leaving = if members.is_empty() { &listed } else { members };
            if let Some(stranger) = leaving.iter().find(|member| !listed.contains(member)) {
                return Err(Error::not_found(format!(
                    "`{stranger}` is no member of `{name}`. `courier pool list` shows them."
                )));
            }
            for member in leaving {
                self.run("DELETE FROM pool_members WHERE pool = ? AND alias = ?", [name, member])?;
            }
            self.check_strands_nothing(name)?;
            self.record_pool(name, "lost", leaving)
        })?;
        self.pool(name)
    }

    fn check_strands_nothing(&self, name: &Alias) -> Result<()> {
        if self.is_pool(name)? {
            return Ok(());
        }
        let sql = "SELECT name FROM plans p CROSS JOIN steps s ON plan = name
                   WHERE p.state IN ('running', 'paused') AND s.state IN ('waiting', 'open') AND ? IN (step ->> 'to', step ->> '$.terms.review')";
        if let Some(plan) = self.one::<String>(sql, [name], first)? {
            return Err(Error::refused(format!(
                "the plan `{plan}` still has work for `{name}`. Edit or cancel that plan first."
            )));
        }
        let sql = "SELECT count(*) FROM tasks INDEXED BY tasks_open WHERE ending IS NULL AND ? IN (target, gates ->> '$.terms.review')";
        match self.number(sql, params![name])? {
            open @ 1.. => Err(Error::refused(format!(
                "`{name}` has {open} open task(s), which `courier list --open --to {name}` shows. Cancel or resend them first."
            ))),
            _ => Ok(()),
        }
    }

    fn record_pool(&self, name: &Alias, change: &str, members: &[Alias]) -> Result<()> {
        self.touch_pools();
        let members: Vec<_> = members.iter().map(Alias::as_str).collect();
        let detail = format!("{change} {}", members.join(", "));
        self.record_alias_event(
            EventKind::Pool,
            Actor::Party(&Party::Operator),
            Some(name),
            &detail,
        )
    }
}

fn too_many_members() -> Error {
    Error::invalid(format!(
        "a pool has at most {} members. Make a second pool.",
        limits::POOL_MEMBERS
    ))
}
