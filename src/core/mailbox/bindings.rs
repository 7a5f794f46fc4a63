//! Aliases, and the sessions that they are bound to.

use rusqlite::{Row, params};

use super::rows::Columns;
use super::sessions::unknown_session;
use super::{Sighting, Tx, View};
use crate::model::{Actor, Binding, Endpoint, EventKind, Party, Session};
use crate::protocol::{BindRequest, Folder};
use crate::{Alias, Error, Harness, RequestKey, Result, SessionKey, limits, text};

const BINDINGS: &str =
    "SELECT alias, harness, session_id, title, revision, bound_at FROM bindings WHERE active";

pub(super) fn binding(row: &Row) -> rusqlite::Result<Binding> {
    let mut columns = Columns::of(row);
    Ok(Binding {
        alias: columns.next()?,
        harness: columns.next()?,
        session_id: columns.next()?,
        title: columns.next()?,
        revision: columns.next()?,
        bound_at: columns.next()?,
    })
}

impl View<'_> {
    pub fn find_binding(&self, alias: &Alias) -> Result<Option<Binding>> {
        self.one(&format!("{BINDINGS} AND alias = ?"), [alias], binding)
    }

    /// A session's name reads as a binding at revision 0.
    pub fn binding(&self, alias: &Alias) -> Result<Binding> {
        if let Some(binding) = self.find_binding(alias)? {
            return Ok(binding);
        }
        if let Some(name) = self.find_name(alias)? {
            return Ok(name);
        }
        if let Some(machine) = alias.machine() {
            return Err(self.not_offered(alias, &machine)?);
        }
        self.refuse_pool(alias)?;
        let suggestion =
            text::suggestion(alias.as_str(), self.targets()?.iter().map(Alias::as_str));
        Err(Error::not_found(format!(
            "the alias `{alias}` is not bound.{suggestion} `courier sessions` (courier_list_sessions) shows the \
             aliases and the sessions' names, which serve too, and `courier bind` (courier_bind_target) makes one."
        )))
    }

    pub fn bindings(&self) -> Result<Vec<Binding>> {
        self.all(
            &format!("{BINDINGS} AND {} ORDER BY alias", self.if_session_is_here()),
            [],
            binding,
        )
    }

    pub fn bindings_of(&self, session: &SessionKey) -> Result<Vec<Binding>> {
        let sql = format!("{BINDINGS} AND harness = ? AND session_id = ? ORDER BY alias");
        self.all(&sql, params![session.harness, session.session_id], binding)
    }

    /// What to call a party that was reached with no alias: one that names it, or else its id.
    pub(super) fn name_of(&self, party: &Party) -> Result<Alias> {
        let session = party.key();
        self.bindings_of(&session)?
            .into_iter()
            .next()
            .map_or_else(|| session.session_id.as_str().parse(), |binding| Ok(binding.alias))
    }

    /// What a person calls the party in a command: its alias, or else its two-word name.
    pub fn label_of(&self, party: &Party) -> Result<Option<Alias>> {
        let session = party.key();
        if let Some(binding) = self.bindings_of(&session)?.into_iter().next() {
            return Ok(Some(binding.alias));
        }
        let name = self.session(&session)?.and_then(|session| session.name);
        Ok(name.or_else(|| session.session_id.as_str().parse().ok()))
    }

    /// The operator or script that `--as ALIAS` means. A script outlives its alias, to answer the mail that it has.
    pub fn script(&self, alias: &Alias) -> Result<Party> {
        alias.check_is_local()?;
        let joined = Party::script(alias);
        if joined == Party::Operator || self.session(&joined.key())?.is_some() {
            return Ok(joined);
        }
        let bound = self.binding(alias).map_err(|error| {
            Error::new(
                error.code,
                format!("{error} A script takes one with `courier join {alias}`."),
            )
        })?;
        if bound.harness != Harness::Shell || bound.party().is_remote() {
            let session = bound.session();
            return Err(Error::session_mismatch(format!(
                "`{alias}` names {session}, and --as speaks only for shell sessions. Make one with `courier join`."
            )));
        }
        Ok(bound.party())
    }
}

impl Tx<'_> {
    pub fn bind(&self, key: &RequestKey, request: &BindRequest, actor: &Party) -> Result<Binding> {
        self.once(key, "bind", || {
            self.refuse_name(&request.alias)?;
            let session =
                self.session(&request.session)?.ok_or_else(|| unknown_session(&request.session))?;
            if !session.online {
                let session = &request.session;
                return Err(Error::refused(format!(
                    "{session} is offline. Open it and send it a prompt, then bind it."
                )));
            }
            let current = self.find_binding(&request.alias)?;
            check_replacement(request, current.as_ref())?;
            let moved = current.is_none_or(|current| current.session() != request.session);
            self.store_binding(request, &title(request, &session)?, moved, actor)
        })
    }

    pub fn unbind(&self, key: &RequestKey, alias: &Alias, actor: &Party) -> Result<Binding> {
        self.once(key, "unbind", || {
            self.refuse_name(alias)?;
            let binding = self.binding(alias)?;
            self.run("UPDATE bindings SET active = 0 WHERE alias = ?", [alias])?;
            self.record_alias_event(
                EventKind::Unbound,
                Actor::Party(actor),
                Some(alias),
                &binding.session().to_string(),
            )?;
            self.hold_unsent_wakes_of(&binding)?;
            Ok(binding)
        })
    }

    /// Registers a `shell` session named after the alias, and binds the alias to it.
    pub fn join(&self, key: &RequestKey, alias: &Alias, cwd: &str) -> Result<Binding> {
        self.refuse_name(alias)?;
        let session = SessionKey::shell(alias);
        if let Some(taken) =
            self.find_binding(alias)?.filter(|binding| binding.session() != session)
        {
            let holder = taken.session();
            return Err(Error::refused(format!(
                "`{alias}` already names {holder}. Choose another, or run `courier unbind {alias}`."
            )));
        }
        let folder = Some(Folder::Project(cwd.to_owned()));
        self.see_session(
            &session,
            &Sighting {
                title: Some(alias.to_string()),
                folder,
                endpoint: Some(Endpoint::default()),
            },
        )?;
        let request = BindRequest {
            alias: alias.clone(),
            session,
            title: None,
            replace: false,
            expect_revision: None,
        };
        self.bind(key, &request, &Party::script(alias))
    }

    fn store_binding(
        &self,
        request: &BindRequest,
        title: &str,
        moved: bool,
        actor: &Party,
    ) -> Result<Binding> {
        let BindRequest { alias, session, .. } = request;
        let former = self.find_binding(alias)?;
        let sql = "INSERT INTO bindings VALUES (?1, ?2, ?3, ?4, 1, ?5, 1) ON CONFLICT DO UPDATE SET
                   harness = ?2, session_id = ?3, title = ?4, bound_at = ?5, revision = revision + ?6, active = 1";
        self.run(sql, params![alias, session.harness, session.session_id, title, self.now, moved])?;
        let binding = self.binding(alias)?;
        let detail = format!("{session} at revision {}", binding.revision);
        self.record_alias_event(EventKind::Bound, Actor::Party(actor), Some(alias), &detail)?;
        self.touch(&session.into());
        self.touch_pools();
        if let Some(former) = former.filter(|_| moved) {
            self.hold_unsent_wakes_of(&former)?;
        }
        Ok(binding)
    }
}

fn check_replacement(request: &BindRequest, current: Option<&Binding>) -> Result<()> {
    let alias = &request.alias;
    let revision = current.map_or(0, |current| current.revision);
    if let Some(expected) = request.expect_revision.filter(|expected| *expected != revision) {
        let now = current.map_or("unbound".into(), |current| {
            format!("at revision {revision}, naming {}", current.session())
        });
        return Err(Error::refused(format!(
            "`{alias}` has changed: revision {expected} was expected, and it is now {now}. Look again before you rebind it."
        )));
    }
    match current.map(Binding::session) {
        Some(holder) if holder != request.session && !request.replace => {
            Err(Error::refused(format!(
                "`{alias}` already names {holder}. Move it with --replace (`replace: true`), or choose another alias."
            )))
        }
        _ => Ok(()),
    }
}

fn title(request: &BindRequest, session: &Session) -> Result<String> {
    let most = limits::BINDING_TITLE_CHARS;
    match &request.title {
        Some(title) if title.trim().is_empty() || title.chars().count() > most => {
            Err(Error::invalid(format!(
                "a binding's title must be 1 to {most} characters. Shorten it or leave it out."
            )))
        }
        Some(title) => Ok(title.clone()),
        None if session.title.is_empty() => Ok(request.alias.to_string()),
        None => Ok(text::cut(&session.title, most).to_owned()),
    }
}
