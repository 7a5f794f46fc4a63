//! Changing a pool's members, and the two ways in which a member's death or absence is dealt with.

use courier_core::wire::{Pool, Status};
use courier_core::{Alias, MessageId, Result, SessionKey, limits};

use super::Call;

pub async fn add(call: &Call, pool: Alias, members: Vec<Alias>) -> Result<Pool> {
    limits::check_list(members.len(), "members")?;
    let key = call.key.clone();
    call.worker().write(move |tx| tx.add_to_pool(&key, &pool, &members)).await
}

pub async fn remove(call: &Call, pool: Alias, members: Vec<Alias>) -> Result<Pool> {
    limits::check_list(members.len(), "members")?;
    let key = call.key.clone();
    call.worker().write(move |tx| tx.remove_from_pool(&key, &pool, &members)).await
}

/// Takes a task back from its member, at the operator's word.
pub async fn release(call: &Call, id: MessageId, pid: u32) -> Result<Status> {
    call.refuse_to_agents("pool release", pid).await?;
    let (key, id) = (call.key.clone(), call.whole_id(id)?);
    call.worker().write(move |tx| tx.release_to_pool(&key, &id)).await
}

/// For a keeper whose host has died. It does the resuming itself, since only it has the host's environment.
pub async fn may_resume(call: &Call, session: SessionKey) -> Result<bool> {
    let key = call.key.clone();
    call.worker().write(move |tx| tx.grant_resume(&key, &session)).await
}
