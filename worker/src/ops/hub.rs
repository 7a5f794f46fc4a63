//! The person's orders about other machines, and what the link asks of the mailbox. No tool leads here.

use std::time::Duration;

use courier_core::hub::{HubFolder, HubOrder, no_hub};
use courier_core::link::{Content, Head, Offered};
use courier_core::mailbox::{Admission, Staged};
use courier_core::wire::{HubStatus, Machine, Page, Reach};
use courier_core::{Error, ErrorCode, MachineName, Result, Timestamp};
use tokio::time::timeout;

use super::Call;
use crate::routes::liveness;
use crate::runtime::Worker;
use crate::runtime::link::LinkState;

/// How long a status waits for the outcome of the first try to connect.
const CONNECTING: Duration = Duration::from_secs(4);

pub async fn order(call: &Call, order: HubOrder, pid: u32) -> Result<Option<HubStatus>> {
    let worker = call.worker();
    let folder = HubFolder::of(&worker.paths);
    if !matches!(order, HubOrder::Status) {
        call.refuse_to_agents("hub", pid).await?;
    }
    match order {
        HubOrder::Permit => return Ok(None),
        HubOrder::Status => {}
        HubOrder::Reload => reload(worker, &folder).await?,
        HubOrder::Offer(aliases) => {
            folder.membership()?.ok_or_else(no_hub)?;
            worker.write(move |tx| tx.offer_aliases(&aliases)).await?
        }
        HubOrder::Withdraw(aliases) => worker.write(move |tx| tx.withdraw_offers(&aliases)).await?,
        HubOrder::Leave { force } => leave(worker, &folder, force).await?,
    }
    status(worker, &folder).await
}

async fn reload(worker: &Worker, folder: &HubFolder) -> Result<()> {
    if let Some(register) = folder.register()? {
        worker.write(move |tx| tx.set_revoked(&Vec::from_iter(register.revoked))).await?;
    }
    // The link tries again at once, and the status is to tell of that try.
    worker.link.state.send_if_modified(|state| {
        matches!(state, LinkState::Failed(_)).then(|| *state = LinkState::Unconnected).is_some()
    });
    worker.link.files.send_replace(());
    Ok(())
}

async fn leave(worker: &Worker, folder: &HubFolder, force: bool) -> Result<()> {
    if !force {
        folder.membership()?.ok_or_else(no_hub)?;
        let others = folder.register()?.map_or(0, |it| it.members.len().saturating_sub(1));
        let objection = match worker.read(|view| view.unfinished_trips())? {
            0 if others == 0 => None,
            0 => Some(format!(
                "this machine keeps the hub, and {others} other(s) would be cut off. Revoke them"
            )),
            open => Some(format!(
                "{open} task(s) are under way between this machine and others, and would fail. Wait for them"
            )),
        };
        objection.map_or(Ok(()), |it| Err(Error::refused(format!("{it}, or add --force."))))?;
    }
    folder.resign()?;
    worker.link.files.send_replace(());
    // Until the link has closed, it could bring word of a machine that is about to be forgotten.
    let mut state = worker.link.state.subscribe();
    let _ = timeout(CONNECTING, state.wait_for(|it| matches!(it, LinkState::Unconnected))).await;
    worker.write(|tx| tx.leave_hub()).await
}

async fn status(worker: &Worker, folder: &HubFolder) -> Result<Option<HubStatus>> {
    let Some(membership) = folder.membership()? else { return Ok(None) };
    let mut state = worker.link.state.subscribe();
    let _ = timeout(CONNECTING, state.wait_for(|it| !matches!(it, LinkState::Unconnected))).await;
    let problem = match &*state.borrow() {
        LinkState::Connected => None,
        LinkState::Failed(cause) => Some(cause.message.clone()),
        LinkState::Unconnected => Some("the hub has not answered yet. Check the network.".into()),
    };
    let (mut machines, offers) = worker.read(|view| Ok((view.machines()?, view.offers()?)))?;
    let register = folder.register()?;
    for name in register.iter().flat_map(|it| it.members.keys()).cloned() {
        if name != membership.machine && machines.iter().all(|known| known.name != name) {
            machines.push(Machine {
                name,
                state: Reach::Invited,
                heard_at: None,
                offers: Vec::new(),
                unconfirmed: 0,
                unconfirmed_since: None,
            });
        }
    }
    Ok(Some(HubStatus {
        machine: membership.machine,
        hub: membership.hub,
        addresses: register.map_or(membership.addresses, |it| it.addresses),
        connected: problem.is_none(),
        problem,
        offers,
        machines: Page::whole(machines),
    }))
}

/// What to tell the other machines. With `looks`, it first finds out whether an offered agent's host has ended.
pub async fn offered(worker: &Worker, looks: bool) -> Result<Vec<Offered>> {
    if looks {
        let mut sessions = worker.read(|view| view.offered_sessions())?;
        sessions.retain(|session| session.online);
        liveness::mark_ended(worker, sessions).await?;
    }
    worker.read(|view| view.offered(Timestamp::now()))
}

/// Stores the letter's effect, or its refusal. After an error the letter must come again.
pub async fn take_letter(
    worker: &Worker,
    machine: &MachineName,
    head: &Head,
    opened: Result<(Content, Vec<Staged>)>,
) -> Result<()> {
    // A typo in the config file must neither lose mail nor lift a limit.
    let policy = &worker.settings.last_valid(Some(&worker.settings.own_file())).policy;
    let admission = Admission { max_hops: policy.max_hops, force_priority: policy.force_priority };
    let letter = (machine.clone(), head.clone());
    let apply = async {
        let ((machine, head), opened) = (letter.clone(), opened?);
        worker.write(move |tx| tx.apply_letter((&machine, &head), opened, admission)).await
    };
    match apply.await {
        Err(refusal) if is_final(&refusal) => {
            worker.write(move |tx| tx.refuse_letter(&letter.0, &letter.1, &refusal.message)).await
        }
        outcome => outcome,
    }
}

/// Whether the fault is the letter's, and not this machine's.
fn is_final(error: &Error) -> bool {
    use ErrorCode::*;
    matches!(error.code, InvalidInput | NotFound | Refused | SessionMismatch)
}
