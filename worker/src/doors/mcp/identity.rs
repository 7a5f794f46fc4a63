//! Who is calling. The host's word verifies; the caller's own only asserts.

use courier_core::mailbox::{Sighting, ToolCall};
use courier_core::model::{Caller, Identity};
use courier_core::protocol::{Folder, call_digest};
use courier_core::{Error, Harness, RequestKey, Result, SessionId, SessionKey};
use serde_json::Value;

use super::arguments::Arguments;
use super::{CALL_NUMBER, Server};

/// What is known of one call's origin.
pub struct Origin {
    harness: Harness,
    vouched: Option<SessionId>,
    claimed: Option<SessionId>,
    /// The same for every repeat of this call.
    pub key: RequestKey,
}

/// What a host wrote into the call's `_meta`.
struct Stamp {
    session: SessionId,
    is_subagent: bool,
}

fn stamp(harness: Harness, meta: &Value) -> Option<Stamp> {
    let (own, root) = match harness {
        Harness::Codex => (&meta["threadId"], &meta["sessionId"]),
        Harness::Zcode => {
            let context = &meta["com.zcode/request-context"];
            (&context["session_id"], &context["root_session_id"])
        }
        _ => return None,
    };
    Some(Stamp {
        session: own.as_str()?.parse().ok()?,
        is_subagent: root.is_string() && root != own,
    })
}

/// What the hook before this call has recorded it as, on a host whose calls are anonymous.
fn hook_record(
    harness: Harness,
    tool: &str,
    arguments: &Arguments,
    meta: &Value,
) -> Option<String> {
    match harness {
        Harness::Claude => meta["claudecode/toolUseId"].as_str().map(str::to_owned),
        Harness::Kimi | Harness::Gemini | Harness::Opencode | Harness::Copilot => {
            Some(call_digest(tool, arguments.raw()))
        }
        Harness::Codex | Harness::Zcode | Harness::Shell => None,
    }
}

impl Origin {
    pub async fn of(
        server: &Server,
        tool: &str,
        arguments: &Arguments,
        meta: &Value,
    ) -> Result<Self> {
        let client = &server.client;
        let key = meta[CALL_NUMBER]
            .as_u64()
            .map_or_else(RequestKey::generate, |number| client.relay.numbered(number));
        let mut origin = Self {
            harness: client.harness,
            vouched: None,
            claimed: arguments.optional("caller_session_id")?,
            key,
        };
        if let Some(Stamp { session, is_subagent }) = stamp(client.harness, meta) {
            // A subagent is never registered, so nothing can be bound to it and it has no mail.
            if !is_subagent {
                register(server, SessionKey::new(client.harness, session.clone())).await?;
            }
            origin.vouched = Some(session);
        } else if let Some(digest) = hook_record(client.harness, tool, arguments, meta) {
            let call = ToolCall {
                harness: client.harness,
                digest,
                host: server.endpoint().await?.host.as_ref().map(|host| host.pid),
                relay: client.relay.clone(),
                key: origin.key.clone(),
            };
            if let Some(evidence) =
                server.worker.write_unsynced(move |tx| tx.claim_call(&call)).await?
            {
                (origin.vouched, origin.key) = (Some(evidence.session_id), evidence.key);
            }
        }
        match (&origin.vouched, &origin.claimed) {
            (Some(vouched), Some(claimed)) if vouched != claimed => {
                Err(Error::session_mismatch(format!(
                    "the host says that this call comes from {vouched}, not {claimed}. Use your own id, or leave caller_session_id out."
                )))
            }
            _ => Ok(origin),
        }
    }

    pub fn is_verified(&self) -> bool {
        self.vouched.is_some()
    }

    /// For the record of who made a change.
    pub fn actor(&self) -> SessionKey {
        let known = self.vouched.clone().or_else(|| self.claimed.clone());
        known.map_or_else(
            || SessionKey::anonymous(self.harness),
            |id| SessionKey::new(self.harness, id),
        )
    }

    /// For a tool that acts as one exact session.
    pub fn caller(&self, server: &Server) -> Result<Caller> {
        let caller = self.admit(server, self.actor())?;
        if !self.is_verified() && self.claimed.is_none() {
            return Err(Error::invalid(
                "the argument `caller_session_id` is required, because the host did not show which session this call \
                 comes from. A wake names it; courier_list_sessions lists all.",
            ));
        }
        Ok(caller)
    }

    /// harness-courier's senders pass any label as `sender_session_id`, so only one that names
    /// another real session contradicts the host.
    pub fn sender(&self, server: &Server, label: Option<SessionId>) -> Result<Caller> {
        let (actor, label) =
            (self.actor(), label.map(|label| SessionKey::new(self.harness, label)));
        match label.filter(|label| *label != actor) {
            Some(label) if !self.is_verified() && self.claimed.is_none() => {
                self.admit(server, label)
            }
            Some(label) if server.worker.read(|view| view.session(&label))?.is_some() => {
                Err(Error::session_mismatch(format!(
                    "this call comes from {actor}, not {label}. Leave sender_session_id out."
                )))
            }
            _ => self.admit(server, actor),
        }
    }

    fn admit(&self, server: &Server, session: SessionKey) -> Result<Caller> {
        if self.is_verified() {
            return Ok(Caller { session, identity: Identity::Verified });
        }
        // A script has no host that could vouch for it.
        if self.harness != Harness::Shell
            && server.worker.settings.current()?.policy.require_verified_identity
        {
            return Err(Error::refused(
                "[policy] require_verified_identity is set, and the host did not show which session this call comes \
                 from. Try again with caller_session_id; if that fails, have the user run `courier doctor`.",
            ));
        }
        Ok(Caller::asserted(session))
    }
}

/// Lets a session send and be bound even if its hooks are not trusted.
async fn register(server: &Server, session: SessionKey) -> Result<()> {
    let endpoint = server.endpoint().await?;
    let known = server.worker.read(|view| view.session(&session))?;
    if known.is_some_and(|known| known.online && known.endpoint.host == endpoint.host) {
        return Ok(());
    }
    let sighting = Sighting {
        title: None,
        folder: Some(Folder::Guess(server.client.cwd.clone())),
        endpoint: Some(endpoint.clone()),
    };
    server.worker.write_unsynced(move |tx| tx.see_session(&session, &sighting)).await
}
