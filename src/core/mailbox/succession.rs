//! `/clear`: a host's process drops its conversation and opens a new session in its place.

use rusqlite::params;

use super::Tx;
use super::rows::{Json, session_key};
use crate::model::Kind;
use crate::protocol::BindRequest;
use crate::{RequestKey, Result, SessionKey};

impl Tx<'_> {
    /// `new` gets the aliases of its process's last session and the results that it awaited. The
    /// tasks stay where they are: only the old conversation knew them.
    pub fn succeed(&self, new: &SessionKey) -> Result<()> {
        let Some(old) = self.predecessor(new)? else { return Ok(()) };
        let sql =
            "UPDATE sessions SET successor = ?, online = 0 WHERE harness = ? AND session_id = ?";
        self.run(sql, params![new.session_id, old.harness, old.session_id])?;
        self.touch(&old);
        for binding in self.bindings_of(&old)? {
            let request = BindRequest {
                alias: binding.alias,
                session: new.clone(),
                title: Some(binding.title),
                replace: true,
                expect_revision: None,
            };
            self.bind(&RequestKey::generate(), &request, new)?;
        }
        self.stall_tasks_in_hand(&old, "its receiver's conversation was cleared")?;
        self.forward_news(&old, new)?;
        for id in self.awaited_by(&old)? {
            let task = self.status(&id)?.message;
            let text = format!(
                "Before this conversation was cleared, it sent task {id} to `{}`. The result will come here.",
                task.alias
            );
            self.notify(new, Kind::Recap, &task, &text)?;
        }
        Ok(())
    }

    fn predecessor(&self, new: &SessionKey) -> Result<Option<SessionKey>> {
        let Some(host) = self.session(new)?.and_then(|session| session.endpoint.host) else {
            return Ok(None);
        };
        let sql = "SELECT harness, session_id FROM sessions WHERE harness = ? AND session_id <> ? AND successor IS NULL
                   AND endpoint -> '$.host' = json(?) ORDER BY seen_at DESC LIMIT 1";
        self.one(sql, params![new.harness, new.session_id, Json(host)], session_key)
    }

    /// Gives the heir the notices that the old session never read. Those for a task's receiver lapse.
    fn forward_news(&self, old: &SessionKey, new: &SessionKey) -> Result<()> {
        let sql = "SELECT seq FROM messages WHERE session_id = ? AND harness = ? AND seq < 0 AND completed_at IS NULL";
        for seq in self.all(sql, params![old.session_id, old.harness], |row| row.get(0))? {
            let notice = self.message_at(seq)?;
            self.retire_notice(seq, crate::model::MessageState::Cancelled)?;
            if let Some(about) = notice
                .about
                .as_ref()
                .filter(|_| matches!(notice.kind, Kind::Result | Kind::Stall | Kind::Recap))
            {
                self.notify(new, notice.kind, &self.status(about)?.message, &notice.body)?;
            }
        }
        Ok(())
    }
}
