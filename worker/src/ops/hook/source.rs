//! Which process a hook event comes from. A conversation can be open in two at once.

use courier_core::model::{Access, Endpoint, Process, Session, Signal};
use courier_core::protocol::{Handover, HookReport};
use courier_core::{Result, platform};

use crate::ops::{Call, sessions};
use crate::routes::{self, liveness};

pub enum Source {
    /// The process on record.
    Known,
    Host(Box<Endpoint>),
    /// A process with a second copy of the session. Its events say nothing of the copy in use.
    OtherCopy,
}

/// `has_mail` is whether the session has any that this event could take or finish.
pub async fn find(
    call: &Call,
    report: &HookReport,
    known: Option<&Session>,
    has_mail: bool,
) -> Result<Source> {
    let mode =
        |access: &Access| access.bypasses_prompts.map(|bypasses| (bypasses, access.is_planning));
    let told = mode(&report.origin.access);
    let is_routine = !matches!(report.signal, Signal::Started | Signal::Prompted | Signal::Ended)
        && known.is_some_and(|known| told.is_none() || told == mode(&known.endpoint.access));
    // Tool hooks must stay cheap, so the process is looked up only if a mistake would matter.
    let would_matter = (has_mail
        && (report.handover != Handover::Nothing || report.signal == Signal::Stopped))
        || known.is_some_and(|known| known.endpoint.access.socket != report.origin.access.socket);
    if is_routine && !would_matter {
        return Ok(Source::Known);
    }
    let endpoint = sessions::locate(call, &report.origin).await?;
    let elsewhere =
        known.filter(|known| endpoint.host.is_some() && known.endpoint.host != endpoint.host);
    if let Some((known, host)) = elsewhere.zip(endpoint.host.clone())
        && is_other_copy(call, report.signal, known, host).await?
    {
        return Ok(Source::OtherCopy);
    }
    Ok(if is_routine || report.signal == Signal::Ended {
        Source::Known
    } else {
        Source::Host(Box::new(endpoint))
    })
}

/// For an event from `host`, which is not the session's process on record.
async fn is_other_copy(
    call: &Call,
    signal: Signal,
    known: &Session,
    host: Process,
) -> Result<bool> {
    // After a reboot this may be the first sign that the session had gone, and has tasks to take up.
    if signal == Signal::Started && known.online {
        liveness::mark_ended(call.worker(), vec![known.clone()]).await?;
    }
    if known.endpoint.host.as_ref().is_none_or(platform::has_ended) {
        return Ok(false);
    }
    Ok(signal == Signal::Ended
        || liveness::is_a_run_beside(known, host).await?
        || (signal == Signal::Started && routes::outranks_a_later_copy(known).await?))
}
