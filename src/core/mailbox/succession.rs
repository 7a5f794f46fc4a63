//! A host's process leaves its conversation, and another session takes that one's place.

use rusqlite::params;

use super::rows::{Json, first, session_key};
use super::{Tx, View};
use crate::model::{Binding, NoticeKind, NoticeOutcome, NoticeRecord, Party, Session, StallCause};
use crate::protocol::BindRequest;
use crate::{Alias, RequestKey, Result, SessionKey};

const MOST_SUCCESSIONS: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Succession<'a> {
    /// The old conversation was dropped, as by `/clear`.
    Clear,
    /// The terminal shows another conversation, and the old one can be resumed. Only the terminal's own alias moves.
    Switch(Option<&'a Alias>),
}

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
    /// `new` gets the aliases of `old`, and the results that it awaited. The tasks stay where they
    /// are: only the old conversation is sure to know them.
    pub fn succeed(&self, old: &SessionKey, new: &SessionKey, how: Succession) -> Result<()> {
        let sql =
            "UPDATE sessions SET successor = ?, online = ? WHERE harness = ? AND session_id = ?";
        self.run(sql, params![new.session_id, false, old.harness, old.session_id])?;
        self.run(sql, params![None::<&str>, true, new.harness, new.session_id])?;
        self.move_aliases(old, new, how)?;
        let old = Party::from(old);
        let (cause, earlier) = match how {
            Succession::Clear => {
                (StallCause::ConversationCleared, "Before this conversation was cleared, it")
            }
            Succession::Switch(_) => {
                (StallCause::SessionClosed, "The last conversation in this terminal")
            }
        };
        self.leave(&old, cause)?;
        self.forward_notices(&old)?;
        for seq in self.awaited_by(&old)? {
            let record = self.task(seq)?;
            let text = format!(
                "{earlier} sent task {} to `{}`. The result will come here.",
                record.task.id, record.task.target
            );
            self.notify(NoticeKind::Recap, &record, &text)?;
        }
        Ok(())
    }

    pub fn move_aliases(&self, old: &SessionKey, new: &SessionKey, how: Succession) -> Result<()> {
        let moves = |binding: &Binding| match how {
            Succession::Clear => true,
            Succession::Switch(own) => own == Some(&binding.alias),
        };
        for binding in self.bindings_of(old)?.into_iter().filter(moves) {
            let request = BindRequest {
                alias: binding.alias,
                session: new.clone(),
                title: Some(binding.title),
                replace: true,
                expect_revision: None,
            };
            self.bind(&RequestKey::generate(), &request, &new.into())?;
        }
        Ok(())
    }

    /// The other session that the same process had last, unless that has been succeeded already.
    pub fn predecessor(&self, new: &SessionKey) -> Result<Option<Session>> {
        let Some(host) = self.session(new)?.and_then(|session| session.endpoint.host) else {
            return Ok(None);
        };
        let sql = "SELECT harness, session_id FROM sessions WHERE harness = ? AND session_id <> ? AND successor IS NULL
                   AND endpoint -> '$.host' = json(?) ORDER BY seen_at DESC LIMIT 1";
        let found = self.one(sql, params![new.harness, new.session_id, Json(host)], session_key)?;
        found.map_or(Ok(None), |key| self.session(&key))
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
