//! `after`: a task that is withheld until others have completed.

use rusqlite::params;

use super::{Tx, View};
use crate::model::{Actor, EventKind, HoldReason, Input, Message, MessageState};
use crate::{MessageId, Result};

impl View<'_> {
    /// The open tasks that come after this one.
    pub fn followers_of(&self, id: &MessageId) -> Result<Vec<MessageId>> {
        let sql = "SELECT m.id FROM dependencies d JOIN messages m ON m.seq = d.follower
                   WHERE d.earlier = ? AND m.completed_at IS NULL";
        self.all(sql, [self.seq_of(id)?], |row| row.get(0))
    }

    /// Gives a task the results that it waited for.
    pub(super) fn with_inputs(&self, mut message: Message) -> Result<Message> {
        for id in &message.after {
            let earlier = self.status(id)?.message;
            message.inputs.push(Input {
                id: earlier.id,
                result: earlier.result,
                attachments: earlier.result_attachments,
                truncated: false,
            });
        }
        Ok(message)
    }
}

impl Tx<'_> {
    pub(super) fn depend(&self, seq: i64, after: &[MessageId]) -> Result<()> {
        after.iter().try_for_each(|id| {
            self.run(
                "INSERT OR IGNORE INTO dependencies VALUES (?, ?)",
                params![self.seq_of(id)?, seq],
            )
            .map(drop)
        })
    }

    /// Lets the session have the task if all that it follows has completed; else withholds or fails it.
    pub(super) fn admit(&self, id: &MessageId) -> Result<()> {
        let (seq, status) = (self.seq_of(id)?, self.status(id)?);
        let earlier: Vec<_> = status
            .message
            .after
            .iter()
            .map(|id| Ok((id, self.status(id)?.message.state)))
            .collect::<Result<_>>()?;
        if let Some((failed, state)) =
            earlier.iter().find(|(_, state)| !state.is_open() && *state != MessageState::Completed)
        {
            return self.conclude(
                id,
                MessageState::Failed,
                Some(&never_started(failed, *state)),
                Actor::Worker,
            );
        }
        let open: Vec<_> =
            earlier.iter().filter(|(_, state)| state.is_open()).map(|(id, _)| id.short()).collect();
        self.run("UPDATE messages SET withheld = ? WHERE seq = ?", params![!open.is_empty(), seq])?;
        self.touch(&status.message.recipient());
        match status.job {
            Some(_) if !open.is_empty() => self.hold(
                &[seq],
                HoldReason::Dependency,
                &format!("it comes after {}", open.join(", ")),
            ),
            Some(job) if job.reason == Some(HoldReason::Dependency) => {
                self.arm(seq, &status.message.recipient(), job.options())?;
                self.record(
                    EventKind::WakeRequested,
                    Actor::Worker,
                    &[seq],
                    "the tasks before it have completed",
                )?;
                self.hold_if_rebound(seq)
            }
            _ => Ok(()),
        }
    }

    /// Moves on the tasks that follow one which has ended. Returns those that must fail, with the reason.
    pub(super) fn release_followers(
        &self,
        seq: i64,
        ended: &Message,
    ) -> Result<Vec<(MessageId, String)>> {
        let sql = "SELECT m.id, j.reason IS 'hop_limit' FROM dependencies d JOIN messages m ON m.seq = d.follower
                   LEFT JOIN jobs j ON j.seq = m.seq WHERE d.earlier = ? AND m.completed_at IS NULL";
        let followers: Vec<(MessageId, bool)> = self.all(sql, [seq], |row| row.try_into())?;
        if ended.state != MessageState::Completed {
            return Ok(followers
                .into_iter()
                .map(|(id, _)| (id, never_started(&ended.id, ended.state)))
                .collect());
        }
        followers
            .iter()
            .filter(|(_, at_hop_limit)| !at_hop_limit)
            .try_for_each(|(id, _)| self.admit(id))?;
        Ok(Vec::new())
    }

    /// Makes the tasks that waited for `old` wait for `new`.
    pub(super) fn pass_followers(&self, old: &MessageId, new: &MessageId) -> Result<()> {
        let seqs = [self.seq_of(old)?, self.seq_of(new)?];
        let sql = "UPDATE messages SET after = replace(after, ?, ?) WHERE seq IN (SELECT follower FROM dependencies WHERE earlier = ?)";
        self.run(sql, params![old, new, seqs[0]])?;
        self.run("UPDATE dependencies SET earlier = ?2 WHERE earlier = ?1", seqs).map(drop)
    }
}

fn never_started(earlier: &MessageId, state: MessageState) -> String {
    format!("it never started: it came after {earlier}, which ended as {state}")
}
