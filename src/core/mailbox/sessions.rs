//! Sessions, and what their hooks report.

use std::path::Path;

use rusqlite::{Row, params};

use super::rows::{Columns, Json};
use super::{Tx, View, Window};
use crate::model::{
    AgentState, Contract, Endpoint, HookRecord, News, Party, Process, Remark, Session, Signal,
    StallCause, StateCause, StateEvidence, StateName,
};
use crate::protocol::Folder;
use crate::wire::Page;
use crate::{Error, Harness, Result, SessionId, SessionKey, Timestamp, limits, platform, text};

/// What a host says of one of its sessions. Whatever is absent keeps its stored value.
#[derive(Clone, Debug, Default)]
pub struct Sighting {
    pub title: Option<String>,
    pub folder: Option<Folder>,
    /// Present when the sighting proves that the session is open.
    pub endpoint: Option<Endpoint>,
}

const SESSIONS: &str =
    "SELECT seen_at, online, harness, session_id,
    (SELECT alias FROM bindings b WHERE (b.harness, b.session_id) = (sessions.harness, sessions.session_id)
     AND NOT b.active AND b.revision = 0),
    title, cwd, worktree, endpoint, subagents, state, model, usage, last_signal,
    last_event, event_at, last_submit_at, last_progress_at, last_stop_at, revision FROM sessions";

/// The state of a session of which nothing is known but whether it is online.
fn first_state(is_online: bool, seen_at: Timestamp) -> AgentState {
    let cause = if is_online { StateCause::NoEvidence } else { StateCause::Closed };
    AgentState::new(cause, StateEvidence::None, seen_at)
}

fn stored_session(row: &Row) -> rusqlite::Result<Session> {
    let mut columns = Columns::of(row);
    let seen_at = columns.next()?;
    let online = columns.next()?;
    let mut session = Session {
        seen_at,
        online,
        harness: columns.next()?,
        session_id: columns.next()?,
        name: columns.next()?,
        title: columns.next()?,
        cwd: columns.next()?,
        worktree: columns.next()?,
        endpoint: columns.json()?,
        subagents: columns.next()?,
        state: columns.optional_json()?.unwrap_or_else(|| first_state(online, seen_at)),
        model: columns.next()?,
        usage: columns.optional_json()?,
        last_hook: columns
            .next::<Option<Signal>>()?
            .map(|signal| hook_record(signal, &mut columns))
            .transpose()?,
    };
    let has_gone = session.state.name() == StateName::Gone;
    if session.endpoint.remote_harness.is_some() {
        // Its row stays online, so that no rule takes this news, which may have overtaken a result, for proof.
        session.online = !has_gone;
    } else if online == has_gone {
        session.state = first_state(online, seen_at);
    }
    Ok(session)
}

fn hook_record(signal: Signal, columns: &mut Columns) -> rusqlite::Result<HookRecord> {
    Ok(HookRecord {
        signal,
        last_event: columns.next()?,
        event_at: columns.next()?,
        last_submit_at: columns.next()?,
        last_progress_at: columns.next()?,
        last_stop_at: columns.next()?,
        revision: columns.next()?,
    })
}

impl View<'_> {
    pub fn session(&self, key: &SessionKey) -> Result<Option<Session>> {
        self.one(
            &format!("{SESSIONS} WHERE harness = ? AND session_id = ?"),
            params![key.harness, key.session_id],
            |row| self.read_session(row),
        )
    }

    /// The most recently seen first.
    pub fn sessions(&self, window: Window) -> Result<Page<Session>> {
        let here = self.if_session_is_here();
        let sql = format!("{SESSIONS} WHERE {here} ORDER BY seen_at DESC LIMIT ? OFFSET ?");
        let items =
            self.all(&sql, params![window.limit, window.offset], |row| self.read_session(row))?;
        Ok(Page::new(
            items,
            self.number(&format!("SELECT count(*) FROM sessions WHERE {here}"), [])?,
        ))
    }

    /// Those whose folder is `folder` or lies inside it.
    pub fn sessions_in(&self, folder: &Path, limit: usize) -> Result<Page<Session>> {
        let mut inside =
            self.all(&format!("{SESSIONS} WHERE cwd <> '' ORDER BY seen_at DESC"), [], |row| {
                self.read_session(row)
            })?;
        inside.retain(|session| platform::canonical(Path::new(&session.cwd)).starts_with(folder));
        let total = inside.len() as u64;
        inside.truncate(limit);
        Ok(Page::new(inside, total))
    }

    pub fn online_sessions(&self) -> Result<Vec<Session>> {
        self.all(&format!("{SESSIONS} WHERE online"), [], |row| self.read_session(row))
    }

    /// The agents that are online, and those that have gone since that time.
    pub fn agents_present_since(&self, since: Timestamp) -> Result<Vec<Session>> {
        let mut sessions = self.online_sessions()?;
        let gone = format!("{SESSIONS} WHERE seen_at >= ? AND NOT online");
        sessions.extend(self.all(&gone, [since], |row| self.read_session(row))?);
        sessions.retain(|session| session.harness != Harness::Shell);
        Ok(sessions)
    }

    /// The session that this process had open last, which after `/clear` is not its first.
    pub fn latest_session_in(&self, host: &Process) -> Result<Option<Session>> {
        let find = |among: &str| {
            let sql = format!(
                "{SESSIONS} {among} AND endpoint ->> '$.host.pid' = ? AND endpoint ->> '$.host.started' = ?
                 ORDER BY seen_at DESC LIMIT 1"
            );
            self.one(&sql, params![host.pid, host.started], |row| self.read_session(row))
        };
        match find("INDEXED BY sessions_online WHERE online")? {
            None => find("WHERE NOT online"),
            open => Ok(open),
        }
    }

    /// The one session whose id is `given`, or else whose name is, or else whose id starts with it.
    pub fn resolve_session(
        &self,
        harness: Option<Harness>,
        given: &SessionId,
    ) -> Result<SessionKey> {
        let sql = "SELECT harness, session_id FROM sessions
                   WHERE coalesce(harness = ?1, 1) AND session_id >= ?2 AND session_id < ?2 || '~' ORDER BY session_id LIMIT 2";
        let found = self.all(sql, params![harness, given], |row| {
            Ok(SessionKey::new(row.get(0)?, row.get(1)?))
        })?;
        if found.first().is_none_or(|first| first.session_id != *given)
            && let Some(named) = self.session_named(given)?
            && harness.is_none_or(|harness| harness == named.harness)
        {
            return Ok(named);
        }
        match found.as_slice() {
            [] => Err(match harness {
                Some(harness) => unknown_session(&SessionKey::new(harness, given.clone())),
                None => unknown_session(given),
            }),
            [first, second] if second.session_id == *given => Err(Error::invalid(format!(
                "`{given}` is both {first} and {second}. Add --harness."
            ))),
            [first, second] if first.session_id != *given => Err(Error::invalid(format!(
                "`{given}` starts both {first} and {second}. Give more of the id, or the session's name."
            ))),
            [first, ..] => Ok(first.clone()),
        }
    }

    /// With no worker to notice that a host has ended, as after a reboot, the reader looks for itself.
    fn read_session(&self, row: &Row) -> rusqlite::Result<Session> {
        let mut session = stored_session(row)?;
        let host = session.endpoint.host.as_ref().filter(|_| self.has_no_worker && session.online);
        if host.is_some_and(platform::has_ended) {
            session.state =
                session.state.after(&News::Left(StateCause::HostEnded), session.seen_at);
        }
        if self.has_no_worker && session.endpoint.remote_harness.is_some() {
            (session.state, session.online) = (AgentState::out_of_reach(session.seen_at), true);
        }
        Ok(session)
    }

    /// See [`Tx::set_hop`].
    pub(super) fn hop_of(&self, party: &Party) -> Result<u32> {
        let key = party.key();
        let sql = "SELECT hop FROM sessions WHERE harness = ? AND session_id = ?";
        Ok(self.number(sql, params![key.harness, key.session_id])? as u32)
    }

    fn session_named(&self, given: &SessionId) -> Result<Option<SessionKey>> {
        let Ok(name) = given.as_str().parse() else { return Ok(None) };
        Ok(self.find_name(&name)?.map(|name| name.session()))
    }
}

pub(super) fn unknown_session(key: &impl std::fmt::Display) -> Error {
    Error::not_found(format!(
        "no session {key} is registered. `courier sessions` (courier_list_sessions) shows those that are; a session \
         registers at its first prompt after `courier install`."
    ))
}

impl Tx<'_> {
    /// Registers the session, or brings its record up to date.
    pub fn see_session(&self, key: &SessionKey, sighting: &Sighting) -> Result<()> {
        key.check_is_local()?;
        let title =
            text::cut(sighting.title.as_deref().unwrap_or_default(), limits::SESSION_TITLE_CHARS);
        let (folder, is_project) = match &sighting.folder {
            Some(Folder::Project(folder)) => (folder.as_str(), true),
            Some(Folder::Guess(folder)) => (folder.as_str(), false),
            None => ("", false),
        };
        let sql = "INSERT INTO sessions (harness, session_id, title, cwd, seen_at, endpoint)
                   VALUES (?1, ?2, ?3, ?4, ?5, coalesce(?6, '{}'))
                   ON CONFLICT DO UPDATE SET
                       title = iif(?3 = '', title, ?3), cwd = iif(?4 <> '' AND (?7 OR cwd = ''), ?4, cwd), seen_at = ?5,
                       endpoint = coalesce(?6, endpoint), online = online OR ?6 IS NOT NULL";
        let (folder, endpoint) =
            (text::cut(folder, limits::FOLDER_CHARS), sighting.endpoint.as_ref().map(Json));
        self.run(
            sql,
            params![key.harness, key.session_id, title, folder, self.now, endpoint, is_project],
        )?;
        if sighting.endpoint.is_some() {
            self.give_name(key)?;
        }
        if sighting.endpoint.as_ref().is_some_and(|it| it.access.is_driven) {
            // Its agent may have no server at all, and a closing line needs none.
            self.set_contract(key, Contract::Compact)?;
        } else if let Some(host) = sighting.endpoint.as_ref().and_then(|it| it.host.as_ref()) {
            self.guess_contract(key, host)?;
        }
        self.touch(&key.into());
        Ok(())
    }

    pub fn set_worktree(&self, key: &SessionKey, worktree: Option<&str>) -> Result<()> {
        let sql = "UPDATE sessions SET worktree = ?1 WHERE harness = ?2 AND session_id = ?3 AND worktree IS NOT ?1";
        self.run(sql, params![worktree, key.harness, key.session_id]).map(drop)
    }

    /// Records a hook event of a registered session.
    pub fn record_signal(
        &self,
        key: &SessionKey,
        signal: Signal,
        event: &str,
        remark: Option<Remark>,
    ) -> Result<()> {
        let sql = "UPDATE sessions SET last_signal = ?3, last_event = ?4, event_at = ?5, revision = revision + 1,
                       last_submit_at = iif(?3 = 'prompted', ?5, last_submit_at),
                       last_progress_at = iif(?3 IN ('prompted', 'progressed'), ?5, last_progress_at),
                       last_stop_at = iif(?3 IN ('stopped', 'interrupted', 'ended'), ?5, last_stop_at),
                       online = online AND ?3 <> 'ended',
                       subagents = CASE ?3 WHEN 'subagent_started' THEN subagents + 1
                                           WHEN 'subagent_stopped' THEN max(subagents - 1, 0)
                                           ELSE iif(?3 IN ('started', 'prompted', 'interrupted'), 0, subagents) END
                   WHERE harness = ?1 AND session_id = ?2";
        self.run(
            sql,
            params![
                key.harness,
                key.session_id,
                signal,
                text::cut(event, limits::NAME_CHARS),
                self.now
            ],
        )?;
        let party = &Party::from(key);
        self.touch(party);
        // A turn that has failed, or that a job will carry on, is no reason to remind the agent.
        let has_come_to_rest = remark.is_none();
        // This goes by the stalls that the new state would cure.
        if signal == Signal::Started {
            self.tell_of_losses(party)?;
            self.take_up_after_return(party)?;
        }
        if signal != Signal::Ended {
            self.learn(key, &News::Hook(signal, remark))?;
        }
        match signal {
            Signal::Started => {
                self.run(
                    "UPDATE sessions SET successor = NULL WHERE harness = ? AND session_id = ?",
                    params![key.harness, key.session_id],
                )?;
                self.restate(party)?;
                self.wake_for_unacknowledged(party)?;
                self.end_back_off(party)?;
            }
            Signal::Compacted => self.restate(party)?,
            Signal::Prompted => self.announce_anew(party)?,
            Signal::Stopped if has_come_to_rest => self.follow_up_on_stop(party)?,
            Signal::Ended => self.leave(party, StallCause::SessionClosed)?,
            _ => {}
        }
        if matches!(signal, Signal::Started | Signal::Stopped | Signal::Interrupted | Signal::Ended)
        {
            self.forget_calls(key)?;
        }
        Ok(())
    }

    /// Records how many agents' messages lie between a person's word and what the party is acting on.
    pub fn set_hop(&self, party: &Party, hop: u32) -> Result<()> {
        let key = party.key();
        self.run(
            "UPDATE sessions SET hop = ?1 WHERE harness = ?2 AND session_id = ?3 AND hop <> ?1",
            params![hop, key.harness, key.session_id],
        )
        .map(drop)
    }

    /// The hook of a Stop has given the model more to do, so its turn goes on.
    pub fn record_turn_continued(&self, key: &SessionKey) -> Result<()> {
        let sql =
            "UPDATE sessions SET last_signal = 'progressed' WHERE harness = ? AND session_id = ?";
        self.run(sql, params![key.harness, key.session_id])?;
        self.learn(key, &News::Hook(Signal::Progressed, None)).map(drop)
    }

    /// Marks the session offline, unless it has moved to another process since `host` was found dead.
    pub fn record_host_ended(&self, key: &SessionKey, host: &Process) -> Result<()> {
        if self.session(key)?.is_some_and(|session| session.endpoint.host.as_ref() == Some(host)) {
            self.run(
                "UPDATE sessions SET online = 0 WHERE harness = ? AND session_id = ?",
                params![key.harness, key.session_id],
            )?;
            self.leave(&key.into(), StallCause::HostEnded)?;
        }
        Ok(())
    }

    /// What follows when a session has gone: its tasks stall, and what it was to be told of them lapses.
    pub(super) fn leave(&self, party: &Party, cause: StallCause) -> Result<()> {
        self.touch(party);
        self.keep_word_of_losses(party)?;
        self.drop_receivers_notices(party)?;
        self.drop_advice_of(party)?;
        self.stall_tasks_of(party, cause)?;
        let cause = match cause {
            StallCause::HostEnded => StateCause::HostEnded,
            StallCause::ConversationCleared => StateCause::Cleared,
            _ => StateCause::Closed,
        };
        self.learn(&party.key(), &News::Left(cause)).map(drop)
    }
}
