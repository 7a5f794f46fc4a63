//! Gathers the evidence of which session a call comes from. `ops` decides what that allows.

use courier_core::hosts::Identity;
use courier_core::mailbox::ToolCall;
use courier_core::protocol::call_digest;
use courier_core::{Error, Harness, Result, SessionId, SessionKey};
use serde_json::Value;

use super::{CALL_NUMBER, Incoming};
use crate::ops::{self, Call, ToolCaller, Who};

/// What a host wrote into the call's `_meta`.
struct Stamp {
    session: SessionId,
    is_subagent: bool,
}

fn stamp(harness: Harness, meta: &Value) -> Option<Stamp> {
    let Identity::Stamp { own, root } = harness.facts().identity else { return None };
    let (own, root) = (meta.pointer(own)?, meta.pointer(root).unwrap_or(&Value::Null));
    Some(Stamp {
        session: own.as_str()?.parse().ok()?,
        is_subagent: root.is_string() && root != own,
    })
}

/// The digest under which the hook before this call has recorded it, on a host that stamps no call.
fn hook_record(harness: Harness, incoming: &Incoming) -> Option<String> {
    match harness.facts().identity {
        Identity::CallId(field) => incoming.meta[field].as_str().map(str::to_owned),
        Identity::Digest => Some(call_digest(incoming.name, &incoming.arguments)),
        Identity::Stamp { .. } | Identity::None => None,
    }
}

/// Adds the host's word to what the caller says of itself, and gives the call its key.
pub async fn identify(incoming: &Incoming<'_>, mut caller: ToolCaller) -> Result<Call> {
    let server = incoming.server;
    let client = &server.client;
    let mut call = server.anonymous_call();
    if let Some(number) = incoming.meta[CALL_NUMBER].as_u64() {
        call.key = client.relay.numbered(number);
    }
    if let Some(driven) = server.driven_session().await? {
        (caller.harness, caller.vouched) = (driven.harness, Some(driven.session_id.clone()));
    } else if let Some(Stamp { session, is_subagent }) = stamp(client.harness, incoming.meta) {
        // A subagent is never registered, so nothing can be bound to it and it has no mail.
        if !is_subagent {
            let key = SessionKey::new(client.harness, session.clone());
            ops::sessions::register(&call, key, server.endpoint().await?, &client.cwd).await?;
        }
        caller.vouched = Some(session);
    } else if let Some(digest) = hook_record(client.harness, incoming) {
        let recorded = ToolCall {
            harness: client.harness,
            digest,
            host: server.endpoint().await?.host.as_ref().map(|host| host.pid),
            relay: client.relay.clone(),
            key: call.key.clone(),
        };
        if let Some(evidence) =
            call.worker().write_unsynced(move |tx| tx.claim_call(&recorded)).await?
        {
            caller.vouched = Some(evidence.session_id);
            call.key = evidence.key;
        }
    }
    if let (Some(vouched), Some(claimed)) = (&caller.vouched, &caller.claimed)
        && vouched != claimed
    {
        return Err(Error::session_mismatch(format!(
            "the host says that this call comes from {vouched}, not {claimed}. Use your own id, or leave caller_session_id out."
        )));
    }
    if let Some(session) = caller.named_session() {
        ops::sessions::settle_contract(&call, session, client.contract).await?;
    }
    Ok(Call { who: Who::Tool(caller), ..call })
}
