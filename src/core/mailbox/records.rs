//! Loading tasks, notices and deliveries. Other queries pick rows by number, and these read them.

use rusqlite::Row;

use super::View;
use super::rows::{Columns, Json, first};
use crate::Result;
use crate::model::{
    Assignment, Brief, Caller, Delivery, DeliverySeq, End, Ending, Kind, Mail, MessageState,
    Notice, NoticeRecord, NoticeState, Pin, Progress, Receipt, Report, ResultKind, StallCause,
    Task, TaskRecord, TaskSeq, TaskState,
};

/// A query that gives a [`Delivery`]'s columns and then `$rest`. It is a constant, since statements are cached by their text.
macro_rules! delivery_then {
    ($id:literal, $target:literal, $rest:literal) => {
        concat!(
            "SELECT d.seq, ",
            $id,
            ", ",
            $target,
            ", d.kind, d.task, d.recipient, d.stage, d.offered_at, d.offered_chars, d.wake",
            $rest
        )
    };
}

const DELIVERY: &str = delivery_then!(
    "coalesce(t.id, n.id)",
    "coalesce(t.target, n.target)",
    " FROM deliveries d LEFT JOIN tasks t ON t.seq = d.task LEFT JOIN notices n ON n.delivery = d.seq WHERE d.seq = ?"
);

const TASK: &str = delivery_then!(
    "t.id",
    "t.target",
    ", t.seq, t.is_pooled, t.preparations, t.created_at, t.waits_for, t.ending, t.ended_at, t.end_reason, t.superseded_by,
    t.kind, t.sender, t.sender_identity, t.tag, t.reply_to, t.thread, t.hop, t.deadline, t.after, t.wants_ack, t.batch,
    t.gates, t.review_of, t.step, t.attachments, t.body,
    a.number, a.revision, a.receipt, a.delivered_at, a.acknowledged_at, a.identity, a.ack_asked, a.progress, a.progress_at, a.reminder, a.usage,
    r.kind, r.identity, r.late, r.attachments, r.text, d.standing IS NOT NULL
    FROM tasks t JOIN assignments a ON (a.task, a.number) = (t.seq, t.assignment) JOIN deliveries d ON d.seq = a.delivery
    LEFT JOIN reports r ON (r.task, r.assignment) = (a.task, a.number) WHERE t.seq = ?"
);

const NOTICE: &str = delivery_then!(
    "n.id",
    "n.target",
    ", d.kind, n.about, n.about_state, n.author, n.author_identity, n.tag, n.hop, n.created_at, n.state, n.closed_at,
    n.attachments, n.body FROM notices n JOIN deliveries d ON d.seq = n.delivery WHERE n.delivery = ?"
);

impl View<'_> {
    pub(super) fn delivery(&self, seq: DeliverySeq) -> Result<Delivery> {
        self.existing(DELIVERY, seq.0, |row| delivery(&mut Columns::of(row)))
    }

    pub(super) fn task(&self, seq: TaskSeq) -> Result<TaskRecord> {
        let (mut record, may_have_stalled) = self.existing(TASK, seq.0, |row| {
            let mut columns = Columns::of(row);
            let delivery = delivery(&mut columns)?;
            let task = task(&delivery, &mut columns)?;
            let assignment = assignment(&delivery, &mut columns)?;
            Ok((
                TaskRecord {
                    task,
                    assignment,
                    delivery,
                    rounds: Vec::new(),
                    losses: Vec::new(),
                    departure: None,
                },
                columns.next::<bool>()?,
            ))
        })?;
        if may_have_stalled {
            record.assignment.stalls = self.stalls_of(seq)?;
        }
        if record.task.brief.gates.is_some() {
            record.rounds = self.rounds_of(seq)?;
        }
        if record.assignment.number > 1 {
            record.losses = self.losses_of(seq)?;
        }
        if record.assignment.pin.party.is_remote() {
            record.departure = self.departure_of(&record)?;
        }
        Ok(record)
    }

    pub(super) fn notice(&self, seq: DeliverySeq) -> Result<NoticeRecord> {
        self.existing(NOTICE, seq.0, |row| {
            let mut columns = Columns::of(row);
            let delivery = delivery(&mut columns)?;
            Ok(NoticeRecord { notice: notice(&delivery, &mut columns)?, delivery })
        })
    }

    /// What a delivery carries.
    pub(super) fn mail_in(&self, seq: DeliverySeq) -> Result<Mail> {
        Ok(match self.existing("SELECT task FROM deliveries WHERE seq = ?", seq.0, first)? {
            Some(task) => Mail::Task(self.task(task)?.into()),
            None => Mail::Notice(self.notice(seq)?.into()),
        })
    }

    pub(super) fn stalls_of(&self, task: TaskSeq) -> Result<Vec<StallCause>> {
        self.all("SELECT cause FROM stalls WHERE task = ? ORDER BY rowid", [task], |row| {
            row.get(0).map(|Json(cause)| cause)
        })
    }

    /// A row whose number this transaction has just read.
    fn existing<T>(
        &self,
        sql: &str,
        number: i64,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<T> {
        Ok(self.one(sql, [number], read)?.ok_or(rusqlite::Error::QueryReturnedNoRows)?)
    }
}

fn delivery(columns: &mut Columns) -> rusqlite::Result<Delivery> {
    Ok(Delivery {
        seq: columns.next()?,
        message: columns.next()?,
        alias: columns.next()?,
        kind: columns.next::<Kind>()?,
        task: columns.next()?,
        recipient: columns.next()?,
        stage: columns.next()?,
        offered_at: columns.next()?,
        offered_chars: columns.next()?,
        wake: columns.optional_json()?,
    })
}

fn task(delivery: &Delivery, columns: &mut Columns) -> rusqlite::Result<Task> {
    Ok(Task {
        seq: columns.next()?,
        id: delivery.message.clone(),
        target: delivery.alias.clone(),
        is_pooled: columns.next()?,
        preparations: columns.optional_json()?.unwrap_or_default(),
        created_at: columns.next()?,
        state: task_state(columns)?,
        brief: Brief {
            kind: columns.next()?,
            sender: Caller { party: columns.next()?, identity: columns.next()? },
            tag: columns.next()?,
            reply_to: columns.next()?,
            thread: columns.next()?,
            hop: columns.next()?,
            deadline: columns.next()?,
            after: columns.json()?,
            wants_ack: columns.next()?,
            batch: columns.next()?,
            gates: columns.optional_json()?,
            review_of: columns.next()?,
            step: columns.next()?,
            attachments: columns.json()?,
            body: columns.next()?,
        },
    })
}

fn task_state(columns: &mut Columns) -> rusqlite::Result<TaskState> {
    let waits_for = columns.next()?;
    let Some(ending) = columns.next::<Option<Ending>>()? else {
        columns.skip(3);
        return Ok(Option::map_or(waits_for, TaskState::Assigned, TaskState::Waiting));
    };
    Ok(TaskState::Ended(End {
        ending,
        at: columns.next()?,
        reason: columns.next()?,
        superseded_by: columns.next()?,
        waited_for: waits_for,
    }))
}

fn assignment(delivery: &Delivery, columns: &mut Columns) -> rusqlite::Result<Assignment> {
    Ok(Assignment {
        number: columns.next()?,
        pin: Pin { party: delivery.recipient.clone(), revision: columns.next()? },
        receipt: receipt(columns)?,
        ack_asked: columns.next()?,
        progress: Option::zip(columns.next()?, columns.next()?)
            .map(|(text, at)| Progress { text, at }),
        reminder: columns.next()?,
        usage: columns.optional_json()?,
        stalls: Vec::new(),
        report: report(columns)?,
    })
}

fn receipt(columns: &mut Columns) -> rusqlite::Result<Receipt> {
    let state: MessageState = columns.next()?;
    let delivered_at = columns.next()?;
    let at = columns.next()?;
    Ok(match (columns.next()?, state) {
        (Some(identity), _) => Receipt::Acknowledged { delivered_at, at, identity },
        (None, MessageState::Queued) => Receipt::Queued,
        (None, _) => Receipt::Delivered { at: delivered_at },
    })
}

pub(super) fn report(columns: &mut Columns) -> rusqlite::Result<Option<Report>> {
    let Some(kind) = columns.next::<Option<ResultKind>>()? else {
        columns.skip(4);
        return Ok(None);
    };
    Ok(Some(Report {
        kind,
        identity: columns.next()?,
        late: columns.next()?,
        attachments: columns.json()?,
        text: columns.next()?,
    }))
}

fn notice(delivery: &Delivery, columns: &mut Columns) -> rusqlite::Result<Notice> {
    Ok(Notice {
        id: delivery.message.clone(),
        target: delivery.alias.clone(),
        kind: columns.next()?,
        about: columns.next()?,
        about_state: columns.next()?,
        author: Caller { party: columns.next()?, identity: columns.next()? },
        tag: columns.next()?,
        hop: columns.next()?,
        created_at: columns.next()?,
        state: notice_state(columns)?,
        attachments: columns.json()?,
        body: columns.next()?,
    })
}

/// `state` is 'unread' exactly where `closed_at` is NULL, and otherwise names the outcome.
fn notice_state(columns: &mut Columns) -> rusqlite::Result<NoticeState> {
    let state: String = columns.next()?;
    let Some(at) = columns.next()? else { return Ok(NoticeState::Unread) };
    let outcome = state.parse().map_err(rusqlite::types::FromSqlError::other)?;
    Ok(NoticeState::Closed { outcome, at })
}
