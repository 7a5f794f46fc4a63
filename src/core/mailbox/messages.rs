//! Finding a task or a notice by its id.

use super::View;
use super::rows::first;
use crate::model::{Mail, RetryVerdict, TaskRecord, TaskSeq};
use crate::wire::Status;
use crate::{Error, MessageId, Result};

impl View<'_> {
    pub fn find_status(&self, id: &MessageId) -> Result<Option<Status>> {
        Ok(self.find_mail(id)?.map(|mail| Status::of(mail, self.paths)))
    }

    pub fn status(&self, id: &MessageId) -> Result<Status> {
        self.find_status(id)?.ok_or_else(|| unknown_message(id))
    }

    pub fn statuses_of(&self, ids: &[MessageId]) -> Result<Vec<Status>> {
        ids.iter().map(|id| self.status(id)).collect()
    }

    pub fn retry_verdict(&self, id: &MessageId) -> Result<RetryVerdict> {
        self.mail(id).map(|mail| RetryVerdict::of(&mail))
    }

    /// The one message whose id starts with `prefix`, which may leave out `msg_`.
    pub fn resolve_message(&self, prefix: &MessageId) -> Result<MessageId> {
        let digits = prefix.as_str().strip_prefix(MessageId::PREFIX).unwrap_or(prefix.as_str());
        let sql = "SELECT id FROM tasks WHERE id >= ?1 AND id < ?1 || '~'
                   UNION ALL SELECT id FROM notices WHERE id >= ?1 AND id < ?1 || '~' ORDER BY id LIMIT 2";
        let found: Vec<MessageId> =
            self.all(sql, [format!("{}{digits}", MessageId::PREFIX)], first)?;
        match found.as_slice() {
            [] => Err(unknown_message(prefix)),
            [only] => Ok(only.clone()),
            [first, second, ..] => Err(Error::invalid(format!(
                "`{prefix}` starts both {first} and {second}. Give more of the id."
            ))),
        }
    }

    /// The messages of the thread that `opener` began, oldest first.
    pub fn thread(&self, opener: &MessageId, limit: usize) -> Result<Vec<Status>> {
        let sql = "SELECT seq FROM tasks WHERE thread = ? ORDER BY seq LIMIT ?";
        self.task_statuses(self.all(sql, rusqlite::params![opener, limit], first)?)
    }

    pub(super) fn find_mail(&self, id: &MessageId) -> Result<Option<Mail>> {
        if let Some(task) = self.find_task(id)? {
            return Ok(Some(Mail::Task(task.into())));
        }
        let notice = self.one("SELECT delivery FROM notices WHERE id = ?", [id], first)?;
        notice.map(|seq| Ok(Mail::Notice(self.notice(seq)?.into()))).transpose()
    }

    pub(super) fn mail(&self, id: &MessageId) -> Result<Mail> {
        self.find_mail(id)?.ok_or_else(|| unknown_message(id))
    }

    pub(super) fn find_task(&self, id: &MessageId) -> Result<Option<TaskRecord>> {
        self.find_seq(id)?.map(|seq| self.task(seq)).transpose()
    }

    pub(super) fn find_seq(&self, id: &MessageId) -> Result<Option<TaskSeq>> {
        self.one("SELECT seq FROM tasks WHERE id = ?", [id], first)
    }

    pub(super) fn seq_of(&self, id: &MessageId) -> Result<TaskSeq> {
        self.find_seq(id)?.ok_or_else(|| unknown_message(id))
    }

    pub(super) fn task_status(&self, seq: TaskSeq) -> Result<Status> {
        Ok(Status::of(Mail::Task(self.task(seq)?.into()), self.paths))
    }

    pub(super) fn task_statuses(&self, seqs: Vec<TaskSeq>) -> Result<Vec<Status>> {
        seqs.into_iter().map(|seq| self.task_status(seq)).collect()
    }
}

fn unknown_message(id: &MessageId) -> Error {
    Error::not_found(format!(
        "there is no message {id}. `courier list` (courier_list_messages) shows the ids."
    ))
}
