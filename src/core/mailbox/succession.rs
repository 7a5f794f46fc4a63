//! `/clear`: a host's process drops its conversation and opens a new session in its place.

use rusqlite::params;

use super::rows::{Json, first, session_key};
use super::{Tx, View};
use crate::model::{NoticeKind, NoticeOutcome, NoticeRecord, Party, StallCause};
use crate::protocol::BindRequest;
use crate::{RequestKey, Result, SessionKey};

const MOST_SUCCESSIONS: usize = 100;

impl View<'_> {
    /// The session that has taken this party's place in its host, or else the party itself.
    /// `None` if it is not registered, as the operator usually is not.
    pub fn heir_of(&self, party: &Party) -> Result<Option<Party>> {
        let mut heir = party.key();
        for _ in 0..MOST_SUCCESSIONS {
            let sql = "SELECT successor FROM sessions WHERE harness = ? AND session_id = ?";
            match self.one(sql, params![heir.harness, heir.session_id], first)? {
                None => return Ok(None),
                Some(None) => break,
                Some(Some(successor)) => heir.session_id = successor,
            }
        }
        Ok(Some(heir.into()))
    }
}

impl Tx<'_> {
    /// `new` gets the aliases of its process's last session and the results that it awaited. The
    /// tasks stay where they are: only the old conversation knew them.
    pub fn succeed(&self, new: &SessionKey) -> Result<()> {
        let Some(old) = self.predecessor(new)? else { return Ok(()) };
        let sql =
            "UPDATE sessions SET successor = ?, online = 0 WHERE harness = ? AND session_id = ?";
        self.run(sql, params![new.session_id, old.harness, old.session_id])?;
        for binding in self.bindings_of(&old)? {
            let request = BindRequest {
                alias: binding.alias,
                session: new.clone(),
                title: Some(binding.title),
                replace: true,
                expect_revision: None,
            };
            self.bind(&RequestKey::generate(), &request, &new.into())?;
        }
        let old = Party::from(old);
        self.leave(&old, StallCause::ConversationCleared)?;
        self.forward_notices(&old)?;
        for seq in self.awaited_by(&old)? {
            let record = self.task(seq)?;
            let text = format!(
                "Before this conversation was cleared, it sent task {} to `{}`. The result will come here.",
                record.task.id, record.task.target
            );
            self.notify(NoticeKind::Recap, &record, &text)?;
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

    /// Writes the notices that the old session never read again, which sends them to its heir.
    fn forward_notices(&self, old: &Party) -> Result<()> {
        for NoticeRecord { notice, mut delivery } in self.unread_notices_to(old)? {
            self.close_notice(&mut delivery, NoticeOutcome::Withdrawn)?;
            self.notify(notice.kind, &self.task(self.seq_of(&notice.about)?)?, &notice.body)?;
        }
        Ok(())
    }
}
