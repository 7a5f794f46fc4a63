//! Storing an agent's state, and what follows from a change of it for the agent's tasks.

use rusqlite::params;

use super::rows::{Json, first};
use super::sessions::unknown_session;
use super::{Tx, View};
use crate::hosts::Habit;
use crate::model::{
    Actor, AgentState, Cure, DialogNews, EventKind, Look, News, Party, Pause, Session, Signal,
    StallCause, StateCause, StateEvidence, StateName,
};
use crate::{Error, Result, SessionKey, Timestamp};

impl View<'_> {
    /// Whether the patrol must keep asking the session's host, since its state can end with no hook.
    pub fn is_watched(&self, session: &Session) -> Result<bool> {
        let has_only_its_host =
            session.last_hook.is_none() && session.state.evidence == StateEvidence::Host;
        match session.state.name() {
            StateName::Working | StateName::Blocked | StateName::Limited => Ok(true),
            StateName::Gone => Ok(false),
            StateName::Idle | StateName::Unknown => {
                Ok(has_only_its_host || self.has_open_mail(&session.party())?)
            }
        }
    }

    /// `None` for a session that is not registered. The flag says whether it is online.
    fn stored_state(&self, key: &SessionKey) -> Result<Option<(AgentState, bool)>> {
        let sql =
            "SELECT state, online, seen_at FROM sessions WHERE harness = ? AND session_id = ?";
        self.one(sql, params![key.harness, key.session_id], |row| {
            let (stored, seen_at) = (row.get::<_, Option<Json<AgentState>>>(0)?, row.get(2)?);
            let unknown = || AgentState::new(StateCause::NoEvidence, StateEvidence::None, seen_at);
            Ok((stored.map_or_else(unknown, |Json(state)| state), row.get(1)?))
        })
    }
}

impl Tx<'_> {
    /// Applies the patrol's look, unless a hook has come since the session was read for it.
    pub fn record_look(&self, seen: &Session, look: Look) -> Result<()> {
        let key = seen.key();
        let Some(session) = self.session(&key)?.filter(|now| now.last_hook == seen.last_hook)
        else {
            return Ok(());
        };
        let cause = self.learn(&key, &News::Look(look))?;
        // No hook has said that this turn is over, so none has followed up on its tasks.
        let lacks_follow_up = session.state.cause == StateCause::BackgroundJob
            || !matches!(session.last_signal(), Some(Signal::Stopped | Signal::Started));
        if cause == Some(StateCause::AtRest) && lacks_follow_up {
            self.follow_up_on_stop(&session.party())?;
        }
        Ok(())
    }

    /// Lets a limited session be woken again if its pause is over, and has it take up its tasks.
    pub fn end_pause(&self, key: &SessionKey) -> Result<()> {
        let pause = self.stored_state(key)?.and_then(|(state, _)| state.pause);
        if !matches!(pause, Some(Pause::Until(end)) if end <= self.now) {
            return Ok(());
        }
        self.learn(key, &News::PauseEnded)?;
        self.take_up_all(&key.into())
    }

    /// Stalls the tasks of a session whose dialog, interrupt or background job has lasted too long.
    pub fn stall_for_state(&self, key: &SessionKey, seen: &AgentState) -> Result<()> {
        let state = self.stored_state(key)?.filter(|(state, online)| *online && state == seen);
        match state.and_then(|(state, _)| state.cause.stall()) {
            Some(cause) => self.stall_tasks_of(&key.into(), cause),
            None => Ok(()),
        }
    }

    /// Returns when the session's state began. With `about`, the news holds only for the dialog that opened then.
    pub fn record_dialog(
        &self,
        key: &SessionKey,
        about: Option<Timestamp>,
        news: DialogNews,
    ) -> Result<Timestamp> {
        if let DialogNews::Answered(verdict) = news {
            let alias = self.label_of(&key.into())?;
            let operator = Actor::Party(&Party::Operator);
            self.record_alias_event(
                EventKind::Approval,
                operator,
                alias.as_ref(),
                verdict.as_str(),
            )?;
        }
        let state =
            || Ok::<_, Error>(self.stored_state(key)?.ok_or_else(|| unknown_session(key))?.0);
        let present = state()?;
        if about.is_none_or(|opened| present.is_at_approval(opened)) {
            self.learn(key, &News::Dialog(news))?;
        }
        Ok(state()?.since)
    }

    /// Gives each open permission dialog a new id, since another may have taken its place while no
    /// worker looked. Claude Code's is exempt: only the hook of that very dialog can answer it.
    pub(super) fn renew_dialogs(&self) -> Result<()> {
        for session in self.online_sessions()? {
            if session.state.cause == StateCause::Approval
                && !session.facts().has(Habit::AnswersDialogsByHook)
            {
                self.learn(&session.key(), &News::Dialog(DialogNews::Opened))?;
            }
        }
        Ok(())
    }

    /// Stores the state that follows from the news. Returns its cause, if that has changed.
    pub(super) fn learn(&self, key: &SessionKey, news: &News) -> Result<Option<StateCause>> {
        let Some((old, is_online)) = self.stored_state(key)? else { return Ok(None) };
        let new = old.after(news, self.now);
        // A hook that comes after its session's end must not bring it back.
        let is_late =
            !is_online && (new.name() != StateName::Gone || old.name() == StateName::Gone);
        if new == old || is_late {
            return Ok(None);
        }
        let sql = "UPDATE sessions SET state = ? WHERE harness = ? AND session_id = ?";
        self.run(sql, params![Json(&new), key.harness, key.session_id])?;
        let party = Party::from(key);
        self.touch(&party);
        if new.name() != StateName::Working {
            self.touch_pools();
        }
        if new.cause == old.cause {
            return Ok(None);
        }
        self.record_change(&party, &old, &new)?;
        self.restall(&party, old.cause, new.cause)?;
        Ok(Some(new.cause))
    }

    /// Every turn goes from idle to working and back, so only the other changes are events.
    fn record_change(&self, party: &Party, old: &AgentState, new: &AgentState) -> Result<()> {
        let is_notable = |state: &AgentState| {
            matches!(state.name(), StateName::Blocked | StateName::Limited | StateName::Gone)
        };
        if !is_notable(old) && !is_notable(new) {
            return Ok(());
        }
        let detail = format!("{}: {}", new.name(), new.cause);
        let alias = self.label_of(party)?;
        self.record_alias_event(EventKind::AgentState, Actor::Party(party), alias.as_ref(), &detail)
    }

    /// The new cause is added before the old is cured, so that the sender is not told that all is well between them.
    fn restall(&self, party: &Party, old: StateCause, new: StateCause) -> Result<()> {
        if let Some(cause) = new.stall().filter(|_| !new.often_passes()) {
            self.stall_tasks_of(party, cause)?;
            self.withdraw_reminders(party)?;
        }
        let Some(ended) = old.stall().filter(|ended| new.stall() != Some(*ended)) else {
            return Ok(());
        };
        // A receiver that goes from one stop to another has still not gone on.
        let has_moved = matches!(new.state(), StateName::Working | StateName::Gone);
        if ended == StallCause::Interrupted && !has_moved {
            return Ok(());
        }
        let sql = "SELECT a.task FROM stalls CROSS JOIN assignments a ON a.task = stalls.task
                   WHERE cause = ? AND live AND party = ?";
        for task in self.all(sql, params![Json(ended), party], first)? {
            self.cure(&self.task(task)?.delivery, Cure::Passed(ended))?;
        }
        Ok(())
    }
}
