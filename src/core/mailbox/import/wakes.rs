//! harness-courier's jobs and journals. Whatever may have been typed is never typed again unasked.

use rusqlite::{OptionalExtension, params};

use super::source::Journal;
use super::{Imported, LegacySnapshot};
use crate::mailbox::Tx;
use crate::model::{
    Attempt, Delivery, Fetch, HoldReason, Mail, MessageState, Stage, WakeOptions, WakeState,
};
use crate::wire::JobState;
use crate::{MessageId, Result, Timestamp};

/// harness-courier gave up a job that was older than this when its turn came.
const WINDOW_SECONDS: f64 = 600.0;

/// A row of its `dispatch_jobs`.
struct Job {
    state: JobState,
    options: WakeOptions,
    attempts: u32,
    created_at: Timestamp,
    updated_at: Timestamp,
    last_error: Option<String>,
    delivery: Attempt,
}

fn job_of(source: &LegacySnapshot, id: &MessageId) -> Result<Option<Job>> {
    if !source.has_table("dispatch_jobs")? {
        return Ok(None);
    }
    let sql = "SELECT state, priority, allow_busy_navigation, attempts, created_at, updated_at, last_error, delivery
               FROM dispatch_jobs WHERE message_id = ?";
    let job = source.connection.prepare_cached(sql)?.query_row([id], |row| {
        let (
            state,
            priority,
            allow_busy_navigation,
            attempts,
            created_at,
            updated_at,
            last_error,
            delivery,
        ) = row.try_into()?;
        let delivery =
            Option::<String>::and_then(delivery, |text| serde_json::from_str(&text).ok())
                .unwrap_or_default();
        Ok(Job {
            state,
            options: WakeOptions { priority, allow_busy_navigation },
            attempts,
            created_at,
            updated_at,
            last_error,
            delivery,
        })
    });
    Ok(job.optional()?)
}

impl Tx<'_> {
    /// Gives a newly imported task the wake that its job and its journal prove.
    pub(super) fn import_wake(
        &self,
        source: &LegacySnapshot,
        delivery: &mut Delivery,
        state: MessageState,
        imported: &mut Imported,
    ) -> Result<()> {
        let journal = source.journals.get(delivery.message.as_str()).copied();
        imported.journals += u64::from(journal.is_some());
        let Some(job) = job_of(source, &delivery.message)? else {
            let Some(journal) = journal else { return Ok(()) };
            let values = params![delivery.task, journal == Journal::Submitted];
            return self.run("INSERT INTO imported_wakes VALUES (?, ?)", values).map(drop);
        };
        imported.jobs += 1;
        // A finished task's wake is history, and holding it must not stall the task.
        if !state.is_open() {
            delivery.stage = Stage::Closed;
        }
        self.arm(delivery, job.options)?;
        self.inherit_job(delivery, &job, journal)?;
        self.change_wake(delivery, |wake| {
            let outlived = (wake.state == WakeState::Exhausted)
                .then(|| "it outlived its window in harness-courier".to_owned());
            wake.attempts = job.attempts;
            wake.updated_at = job.updated_at;
            wake.last_error = wake.last_error.take().or(job.last_error).or(outlived);
        })
    }

    fn inherit_job(
        &self,
        delivery: &mut Delivery,
        job: &Job,
        journal: Option<Journal>,
    ) -> Result<()> {
        let is_recent = self.now.seconds_since(job.created_at) <= WINDOW_SECONDS;
        let state = match (job.state, journal) {
            (JobState::Cancelled, _) => WakeState::NotNeeded,
            (JobState::Submitted, _) | (_, Some(Journal::Submitted)) => {
                return self.inherit_typing(delivery, Journal::Submitted);
            }
            (JobState::Held, None) if job.delivery.retry_safe == Some(true) => {
                let cause = job.last_error.as_deref().unwrap_or("it gave no reason");
                let detail = format!("harness-courier held it before any typing: {cause}");
                return self.hold(delivery, HoldReason::Inherited, &detail);
            }
            (JobState::Working | JobState::Held, _) | (_, Some(Journal::Begun)) => {
                return self.inherit_typing(delivery, Journal::Begun);
            }
            (JobState::Pending, None) if is_recent => return self.hold_if_rebound(delivery),
            (JobState::Pending | JobState::Exhausted, None) => WakeState::Exhausted,
        };
        self.change_wake(delivery, |wake| {
            wake.state = state;
            wake.last_attempt = job.delivery.clone();
        })
    }

    /// harness-courier's CLI typed wakes with a journal and no job. Such a task gets its wake only
    /// when one is asked for, and the wake then starts from what the journal proved.
    pub(in crate::mailbox) fn adopt_imported_wake(
        &self,
        mail: &mut Mail,
        options: WakeOptions,
    ) -> Result<()> {
        if mail.state() != MessageState::Queued {
            return Ok(());
        }
        let delivery = mail.delivery_mut();
        let sql = "DELETE FROM imported_wakes WHERE task = ? RETURNING submitted";
        let Some(submitted) = self.one(sql, [delivery.task], |row| row.get(0))? else {
            return Ok(());
        };
        self.arm(delivery, options)?;
        self.inherit_typing(delivery, if submitted { Journal::Submitted } else { Journal::Begun })
    }

    fn inherit_typing(&self, delivery: &mut Delivery, journal: Journal) -> Result<()> {
        match journal {
            Journal::Submitted => self.change_wake(delivery, |wake| {
                wake.submit(None, self.now);
                wake.state = WakeState::Submitted { fetch: Fetch::Overdue };
            }),
            Journal::Begun => {
                let detail = "harness-courier may have typed this wake, and did not record the end";
                self.hold(delivery, HoldReason::Uncertain, detail)
            }
        }
    }
}
