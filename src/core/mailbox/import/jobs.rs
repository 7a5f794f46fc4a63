//! harness-courier's jobs and journals. Whatever may have been typed is never typed again unasked.

use rusqlite::{OptionalExtension, params};

use super::source::Journal;
use super::{Imported, LegacySnapshot, Message};
use crate::mailbox::Tx;
use crate::mailbox::rows::Json;
use crate::model::{Delivery, HoldReason, JobOptions, JobState};
use crate::{MessageId, Result, Timestamp};

/// harness-courier gave up a job that was older than this when its turn came.
const WINDOW_SECONDS: f64 = 600.0;

struct Job {
    state: JobState,
    options: JobOptions,
    attempts: u32,
    created_at: Timestamp,
    updated_at: Timestamp,
    last_error: Option<String>,
    delivery: Delivery,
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
            options: JobOptions { priority, allow_busy_navigation },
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
    pub(super) fn import_job(
        &self,
        source: &LegacySnapshot,
        seq: i64,
        message: &Message,
        imported: &mut Imported,
    ) -> Result<()> {
        let journal = source.journals.get(message.id.as_str()).copied();
        imported.journals += u64::from(journal.is_some());
        let Some(job) = job_of(source, &message.id)? else {
            let remember = |journal| {
                self.run(
                    "INSERT INTO earlier_wakes VALUES (?, ?)",
                    params![seq, journal == Journal::Submitted],
                )
                .map(drop)
            };
            return journal.map_or(Ok(()), remember);
        };
        imported.jobs += 1;
        self.arm(seq, &message.recipient, job.options)?;
        let cause = job.last_error.as_deref().unwrap_or("it gave no reason");
        match (job.state, journal) {
            (JobState::Cancelled, _) => self.settle(seq, JobState::Cancelled, &job.delivery)?,
            (JobState::Submitted, _) | (_, Some(Journal::Submitted)) => {
                self.inherit_wake(seq, Journal::Submitted)?
            }
            (JobState::Working, _) | (_, Some(Journal::Begun)) => {
                self.inherit_wake(seq, Journal::Begun)?
            }
            (JobState::Held, None) if job.delivery.retry_safe != Some(true) => {
                self.inherit_wake(seq, Journal::Begun)?
            }
            (JobState::Held, None) => self.hold(
                &[seq],
                HoldReason::Inherited,
                &format!("harness-courier held it before any typing: {cause}"),
            )?,
            (JobState::Pending, None)
                if self.now.seconds_since(job.created_at) <= WINDOW_SECONDS =>
            {
                self.hold_if_rebound(seq)?
            }
            (JobState::Pending | JobState::Exhausted, None) => {
                self.settle(seq, JobState::Exhausted, &job.delivery)?
            }
        }
        let sql = "UPDATE jobs SET attempts = ?, updated_at = ?,
                       last_error = coalesce(last_error, ?, iif(state = 'exhausted', 'it outlived its window in harness-courier', NULL))
                   WHERE seq = ?";
        self.run(sql, params![job.attempts, job.updated_at, job.last_error, seq]).map(drop)
    }

    /// harness-courier's CLI typed wakes with a journal and no job. Such a message gets its job only
    /// when a wake is asked for, and the job then starts from what the journal proved.
    pub(in crate::mailbox) fn adopt_earlier_wake(
        &self,
        id: &MessageId,
        options: JobOptions,
    ) -> Result<()> {
        let seq = self.seq_of(id)?;
        let sql = "DELETE FROM earlier_wakes WHERE seq = ?1 AND (SELECT state FROM messages WHERE seq = ?1) = 'queued' RETURNING submitted";
        let Some(submitted) = self.one(sql, [seq], |row| row.get(0))? else { return Ok(()) };
        self.arm(seq, &self.status(id)?.message.recipient(), options)?;
        self.inherit_wake(seq, if submitted { Journal::Submitted } else { Journal::Begun })
    }

    fn inherit_wake(&self, seq: i64, journal: Journal) -> Result<()> {
        match journal {
            Journal::Submitted => self.settle(seq, JobState::Submitted, &Delivery::submitted(None)),
            Journal::Begun => self.hold(
                &[seq],
                HoldReason::Uncertain,
                "harness-courier may have typed this wake, and did not record the end",
            ),
        }
    }

    fn settle(&self, seq: i64, state: JobState, delivery: &Delivery) -> Result<()> {
        self.run(
            "UPDATE jobs SET state = ?, delivery = ?, wake = 'unfetched' WHERE seq = ?",
            params![state, Json(delivery), seq],
        )
        .map(drop)
    }
}
