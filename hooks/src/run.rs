//! `courier hook`. It fails open: whatever goes wrong, the host carries on and the log says why.

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use courier_core::client::{Client, within};
use courier_core::fault::{self, Step};
use courier_core::launch::Start;
use courier_core::model::Signal;
use courier_core::protocol::{HookMail, HookReport, Origin, Request};
use courier_core::{
    Error, ErrorCode, Harness, Result, SessionKey, Setup, Timestamp, limits, platform, text,
};

use crate::host::{self, Host, Output};
use crate::payload::Payload;
use crate::{context, memory};

const PATIENCE: Duration = Duration::from_secs(2);
const BLOCK: u8 = 2;

pub fn run(setup: &Setup, harness: Harness) -> ExitCode {
    host::host(harness).and_then(|host| serve(setup, host)).unwrap_or_else(|cause| {
        if cause.code != ErrorCode::WorkerStopped {
            let _ = log(setup, harness, &cause);
        }
        ExitCode::SUCCESS
    })
}

fn serve(setup: &Setup, host: &dyn Host) -> Result<ExitCode> {
    let input =
        text::read_bounded(io::stdin().lock(), limits::HOOK_INPUT_BYTES).map_err(|cause| {
            // A host that is still writing would see a broken pipe.
            within(PATIENCE, || io::copy(&mut io::stdin().lock(), &mut io::sink()));
            Error::invalid(format!("input ignored: {cause}"))
        })?;
    let input = text::decode(&input)
        .map_or_else(|_| String::from_utf8_lossy(&input).into_owned(), |(text, _)| text);
    let payload = Payload::parse(&input).map_err(|cause| {
        Error::invalid(format!(
            "input ignored: it is not a JSON object ({:?} error)",
            cause.classify()
        ))
    })?;
    let field = |snake, camel| payload.text(snake).or_else(|| payload.text(camel));
    let (Some(event), Some(id)) =
        (field("hook_event_name", "hookEventName"), field("session_id", "sessionId"))
    else {
        return Err(Error::invalid("input ignored: it names no event or no session"));
    };
    let Some(reading) = host.read(&event, &payload) else { return Ok(ExitCode::SUCCESS) };
    if let Some(refusal) = reading.refusal {
        return emit(&Output::Block(refusal.message));
    }
    // Every host that has these words for why a session starts means the same by them.
    let source = payload.text("source").filter(|_| reading.signal == Signal::Started);
    let report = HookReport {
        session: SessionKey::new(host.harness(), id.parse()?),
        signal: if source.as_deref() == Some("compact") {
            Signal::Compacted
        } else {
            reading.signal
        },
        event,
        title: field("session_title", "sessionTitle"),
        folder: reading.folder,
        origin: Origin { access: host.access(&payload), ..host::origin(host.harness()) },
        call: reading.call,
        // Gemini repeats the prompt at the turn's end, where a word on it would start another turn.
        wake: payload.wake().filter(|_| reading.signal == Signal::Prompted),
        handover: reading.handover,
        cleared: source.as_deref() == Some("clear"),
        memory: memory::of(setup, reading.signal, &payload),
    };
    pass_on_mail(setup, host, report)
}

fn pass_on_mail(setup: &Setup, host: &dyn Host, report: HookReport) -> Result<ExitCode> {
    let (session, event) = (report.session.clone(), report.event.clone());
    let (client, mail): (_, HookMail) =
        ask(Client::new(setup, Start::Unattended), Request::Hook(Box::new(report)))?;
    let Some(text) = context::compose(&session, &mail) else { return Ok(ExitCode::SUCCESS) };
    fault::reach(Step::HookOffered);
    let code = emit(&host.tell(&event, &text))?;
    if let Some(offer) = mail.offer {
        fault::reach(Step::HookFlushed);
        ask::<()>(client, Request::Confirm(offer))?;
    }
    Ok(code)
}

/// Hands the client back, since the worker keeps offered mail from other hooks while it is connected.
fn ask<T: serde::de::DeserializeOwned + Send + 'static>(
    mut client: Client,
    request: Request,
) -> Result<(Client, T)> {
    let answered = within(PATIENCE, move || client.request(&request).map(|reply| (client, reply)));
    answered
        .ok_or_else(|| Error::new(ErrorCode::TimedOut, "the worker did not answer within 2 s"))?
}

fn emit(output: &Output) -> Result<ExitCode> {
    let (written, code) = match output {
        Output::Print(text) => (
            writeln!(io::stdout(), "{text}").and_then(|()| io::stdout().flush()),
            ExitCode::SUCCESS,
        ),
        Output::Block(text) => (writeln!(io::stderr(), "{text}"), ExitCode::from(BLOCK)),
    };
    written
        .map(|()| code)
        .map_err(|cause| Error::other(format!("the host stopped reading: {cause}")))
}

/// Only the worker rotates the log, so hooks stop adding to one that has grown too large.
fn log(setup: &Setup, harness: Harness, cause: &Error) -> io::Result<()> {
    platform::create_private_folder(setup.mailbox.folder())?;
    let mut file = platform::private_file().append(true).create(true).open(setup.mailbox.log())?;
    if file.metadata()?.len() > 2 * limits::LOG_BYTES {
        return Ok(());
    }
    file.write_all(
        format!("{}  WARN {harness} hook: {}\n", Timestamp::now(), text::one_line(&cause.message))
            .as_bytes(),
    )
}
