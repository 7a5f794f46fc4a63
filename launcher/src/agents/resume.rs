//! Starting an agent that has ended again, in its session, from what its keeper recorded.

use courier_core::agents::{AgentId, Placement, Record, Roster, Starting};
use courier_core::mailbox::Reader;
use courier_core::{Error, ErrorCode, RequestKey, Result, Setup};

use super::layout::{Entry, latest_session};
use super::pane::Multiplexer;
use super::ready::await_ready;
use super::start;

/// Blocks until the agent can take mail. If it does not get that far, its record stays for another try.
pub fn resume(setup: &Setup, ended: &Record, starting: Starting) -> Result<Record> {
    let Starting { courier, patience, tell } = starting;
    let label = ended.label();
    if ended.is_live() {
        return Err(Error::refused(format!(
            "`{label}` still runs. `courier attach {label}` shows it."
        )));
    }
    let entry = Reader::open(&setup.mailbox)?.read(|view| {
        let session = latest_session(view, ended)?.ok_or_else(|| {
            Error::refused(format!(
                "`{label}` has no session to resume: it never opened one, or that has been opened elsewhere since. \
                 `courier stop {label}` clears it."
            ))
        })?;
        Entry::of(view, ended.clone(), session)
    });
    let Entry { recipe, mut placement } = entry?;
    if start::is_visible(placement) && Multiplexer::find().is_err() {
        tell(&format!(
            "No pane can be opened from here, so `{label}` runs headless. `courier attach {label}` shows it."
        ));
        placement = Placement::Headless;
    }
    let roster = Roster::of(&setup.mailbox);
    // A keeper that was killed may have left its host behind.
    roster.stop(ended)?;
    let id = AgentId::of(&RequestKey::generate());
    let launched = start::launch(setup, courier(setup), id, recipe, placement);
    let launched = launched.inspect_err(|_| _ = roster.store(ended))?;
    await_ready(setup, &launched, patience, tell).inspect_err(|error| {
        if error.code != ErrorCode::NotFound {
            let _ = roster.store(ended);
        }
    })
}
