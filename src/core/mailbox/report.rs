//! The morning after: what has ended in a stretch of time, what is still open, and what it all took.

use std::collections::{BTreeMap, HashMap};

use rusqlite::{Row, params};

use super::View;
use super::rows::{Columns, Json};
use crate::model::{Ending, ItemKind, Party, Subject, TaskSeq, Usage};
use crate::plan::PlanName;
use crate::wire::{AgentTotals, Page, PlanTotals, Report, ReportedTask, Totals};
use crate::{Result, Tag, Timestamp, text};

const TITLE_WIDTH: usize = 72;
const DETAIL_CHARS: usize = 300;

pub struct ReportFilter {
    /// Open tasks are covered whenever they were sent.
    pub since: Option<Timestamp>,
    pub tag: Option<Tag>,
    /// For each list of tasks, of which the latest are kept. The totals cover all.
    pub limit: usize,
}

/// One assignment's part in the totals.
struct Share {
    task: TaskSeq,
    party: Party,
    plan: Option<PlanName>,
    totals: Totals,
}

impl View<'_> {
    pub fn report(&self, filter: &ReportFilter) -> Result<Report> {
        let until = Timestamp::now();
        let shares = self.shares(filter, until)?;
        let list = |wanted: fn(&Totals) -> u64| self.reported(&shares, wanted, filter.limit, until);
        let mut stuck = self.attention(filter.tag.as_ref(), usize::MAX)?.items;
        stuck.retain(|item| {
            !matches!((item.kind, &item.subject), (ItemKind::Failed, Subject::Message(_)))
        });
        let count = stuck.len() as u64;
        stuck.truncate(filter.limit);
        Ok(Report {
            since: filter.since,
            until,
            totals: sum(&shares),
            stuck: Page::new(stuck, count),
            failed: list(|totals| totals.failed)?,
            done: list(|totals| totals.done)?,
            landed: list(|totals| totals.landed)?,
            cancelled: list(|totals| totals.cancelled)?,
            open: list(|totals| totals.open)?,
            agents: self.by_agent(&shares)?,
            plans: self.by_plan(&shares, filter)?,
        })
    }

    /// In the order in which their tasks ended.
    fn shares(&self, filter: &ReportFilter, now: Timestamp) -> Result<Vec<Share>> {
        let sql = format!(
            "SELECT t.seq, party, iif(step IS NULL, NULL, tag), review_of IS NOT NULL, 
                 lost_at IS NOT NULL OR superseded_by IS NOT NULL
                     OR (step IS NOT NULL AND review_of IS NULL AND t.id IS NOT (SELECT task FROM steps s WHERE (plan, s.id) = (t.tag, t.step))),
                 ending, usage,
                 coalesce(max(coalesce(lost_at, ended_at, ?3) - coalesce(began_at, delivered_at), 0), 0.0), lost_at IS NOT NULL,
                 r.round ->> 'number', r.round ->> '$.state.passed.landed' IS NOT NULL
             FROM tasks t CROSS JOIN assignments a ON a.task = t.seq
             LEFT JOIN rounds r ON gates IS NOT NULL AND (r.task, r.position) = (t.seq, (SELECT max(position) FROM rounds WHERE task = t.seq))
             WHERE kind = 'task' AND coalesce(ended_at >= ?1, 1) AND (?2 IS NULL OR tag = ?2) AND {}
             ORDER BY ended_at NULLS LAST, t.seq",
            self.if_task_is_here("t.seq")
        );
        self.all(&sql, params![filter.since, filter.tag, now], share)
    }

    fn reported(
        &self,
        shares: &[Share],
        wanted: fn(&Totals) -> u64,
        limit: usize,
        now: Timestamp,
    ) -> Result<Page<ReportedTask>> {
        let all: Vec<_> = shares.iter().filter(|share| wanted(&share.totals) > 0).collect();
        let latest = all.iter().skip(all.len().saturating_sub(limit));
        Ok(Page::new(
            latest.map(|share| self.reported_task(share, now)).collect::<Result<_>>()?,
            all.len() as u64,
        ))
    }

    fn reported_task(&self, share: &Share, now: Timestamp) -> Result<ReportedTask> {
        let status = self.task_status(share.task)?;
        let (obstacle, state, message) =
            (status.obstacle(), status.message.state_or_stage(), status.message);
        let detail = message
            .end_reason
            .or(message.result)
            .or(obstacle)
            .or(message.progress)
            .unwrap_or_default();
        let sql = "SELECT usage FROM assignments WHERE task = ? AND usage IS NOT NULL";
        let tokens = self
            .all(sql, [share.task], |row| row.get(0).map(|Json::<Usage>(usage)| usage.tokens()))?;
        Ok(ReportedTask {
            id: message.id,
            tag: message.tag,
            step: message.pooling.step,
            title: text::brief(
                message.body.trim_start().lines().next().unwrap_or_default(),
                TITLE_WIDTH,
            ),
            to: message.alias,
            agent: self.label_of(&share.party)?,
            state,
            detail: text::brief_chars(&detail, DETAIL_CHARS),
            branch: message.gating.gates.and_then(|terms| terms.land),
            landed: message.gating.landed,
            rounds: share.totals.rounds as u32,
            seconds: self
                .began_at(share.task)?
                .map(|began| message.completed_at.unwrap_or(now).seconds_since(began)),
            tokens: tokens.into_iter().reduce(u64::saturating_add),
        })
    }

    /// Sessions that have had one alias in turn, as after a `/clear`, are told apart by their two-word names.
    fn by_agent(&self, shares: &[Share]) -> Result<Page<AgentTotals>> {
        let mut parties: BTreeMap<_, Totals> = BTreeMap::new();
        shares.iter().for_each(|share| *parties.entry(&share.party).or_default() += &share.totals);
        let mut agents = Vec::new();
        for (party, totals) in parties {
            agents.extend(self.label_of(party)?.map(|agent| AgentTotals {
                agent,
                harness: party.key().harness,
                totals,
            }));
        }
        agents.sort_by(|one, other| one.agent.cmp(&other.agent));
        Ok(Page::whole(agents))
    }

    fn by_plan(&self, shares: &[Share], filter: &ReportFilter) -> Result<Page<PlanTotals>> {
        let mut sums: HashMap<_, Totals> = HashMap::new();
        shares
            .iter()
            .for_each(|share| *sums.entry(share.plan.clone()).or_default() += &share.totals);
        let mut plans = Vec::new();
        for plan in self.plans()? {
            let is_recent =
                plan.state.is_open() || filter.since.is_none_or(|since| plan.changed_at >= since);
            if is_recent && filter.tag.as_ref().is_none_or(|tag| tag.as_str() == plan.name.as_str())
            {
                let (status, totals) =
                    (self.plan_status(&plan)?, sums.remove(&Some(plan.name)).unwrap_or_default());
                plans.push(PlanTotals {
                    tally: status.tally(),
                    plan: status.name,
                    state: status.state,
                    steps: status.counts,
                    totals,
                });
            }
        }
        Ok(Page::whole(plans))
    }
}

/// An assignment that was lost, or whose task was resent, retried or edited, has its time and its tokens, and no outcome.
fn share(row: &Row) -> rusqlite::Result<Share> {
    let mut columns = Columns::of(row);
    let (task, party, plan) = (columns.next()?, columns.next()?, columns.next()?);
    let (is_review, has_moved, ending): (bool, bool, Option<Ending>) =
        (columns.next()?, columns.next()?, columns.next()?);
    let mut totals = Totals {
        tokens: columns.optional_json()?.map(|usage: Usage| usage.tokens()),
        seconds: columns.next()?,
        lost: columns.next()?,
        ..Totals::default()
    };
    match (has_moved, is_review, ending) {
        (true, ..) => {}
        (_, true, ending) => totals.reviews = (ending == Some(Ending::Completed)).into(),
        (.., Some(Ending::Completed)) => totals.done = 1,
        (.., Some(Ending::Failed | Ending::Expired)) => totals.failed = 1,
        (.., Some(Ending::Cancelled)) => totals.cancelled = 1,
        (.., None) => totals.open = 1,
    }
    if !has_moved {
        (totals.rounds, totals.landed) =
            (columns.next::<Option<u64>>()?.unwrap_or(0), columns.next()?);
    }
    Ok(Share { task, party, plan, totals })
}

fn sum(shares: &[Share]) -> Totals {
    let mut totals = Totals::default();
    shares.iter().for_each(|share| totals += &share.totals);
    totals
}
