//! The link to other machines.

use std::time::Duration;

use courier_core::client::{self, Client};
use courier_core::hub::{HubFolder, HubOrder};
use courier_core::launch::Start;
use courier_core::protocol::Request;
use courier_core::wire::{HubStatus, Machine, Reach};
use courier_core::{Error, Result, Setup, Timestamp, poll, short_duration};

use super::{Check, Verdict};

/// A worker that has just started has heard of nobody yet.
const HEARING: Duration = Duration::from_secs(2);
const CONFIRMING: Duration = Duration::from_secs(60);

/// None for a machine that is in no hub, or whose worker does not answer, which has a check of its own.
pub fn checks(setup: &Setup) -> Vec<Check> {
    if !HubFolder::of(&setup.mailbox).path().exists() {
        return Vec::new();
    }
    let Some(worker) = client::ping(setup) else { return Vec::new() };
    let status = match settled_status(setup) {
        Ok(Some(status)) => status,
        Ok(None) => return Vec::new(),
        Err(cause) => return vec![Check::failed("hub", &cause)],
    };
    if let Some(problem) = status.problem {
        return vec![Check::failed("hub", &Error::other(problem))];
    }
    let detail =
        format!("connected over TLS to {}, as `{}`", status.addresses.join(", "), status.machine);
    let link = match worker.supervised {
        true => Check::ok("hub", detail),
        false => Check::bad(
            Verdict::Warn,
            "hub",
            detail + ", and nothing would start the worker again for another machine's mail",
            "Run `courier launch --app none`, and have that run at login.",
        ),
    };
    [link].into_iter().chain(status.machines.items.iter().filter_map(machine)).collect()
}

fn settled_status(setup: &Setup) -> Result<Option<HubStatus>> {
    let request = Request::Hub { order: HubOrder::Status, pid: std::process::id() };
    let ask = || Client::new(setup, Start::Never).request::<Option<HubStatus>>(&request);
    let is_settled = |it: HubStatus| {
        !it.connected || it.machines.items.iter().all(|it| it.state != Reach::Unknown)
    };
    poll::until_true(HEARING, Duration::from_millis(100), || {
        Ok::<_, Error>(ask()?.is_none_or(is_settled))
    })?;
    ask()
}

fn machine(
    Machine { name, state, heard_at, offers, unconfirmed, unconfirmed_since }: &Machine,
) -> Option<Check> {
    let label = format!("machine {name}");
    let age = heard_at.map_or("never".into(), |at| {
        format!("{} ago", short_duration(Timestamp::now().seconds_since(at)))
    });
    Some(match state {
        Reach::InReach
            if unconfirmed_since.is_some_and(|at| at.after(CONFIRMING) < Timestamp::now()) =>
        {
            Check::bad(
                Verdict::Warn,
                &label,
                format!(
                    "in reach, and for over a minute it has not confirmed {unconfirmed} letter(s)"
                ),
                "Unless large files are on their way, look at the disks and the logs of both machines and of the hub.",
            )
        }
        Reach::InReach => {
            Check::ok(&label, format!("in reach, and offers {} alias(es)", offers.len()))
        }
        Reach::Unknown => Check::bad(
            Verdict::Warn,
            &label,
            format!("out of reach, last heard {age}; {unconfirmed} letter(s) wait for it"),
            "If it is not just asleep, run `courier doctor` there.",
        ),
        Reach::Incompatible => Check::bad(
            Verdict::Fail,
            &label,
            "it speaks another version of the link's protocol",
            "Install the same release of Courier on both.",
        ),
        Reach::Invited => Check::ok(&label, "invited, and has not joined yet"),
        Reach::Revoked => return None,
    })
}
