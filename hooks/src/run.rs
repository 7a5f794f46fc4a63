//! `courier hook`. It fails open: whatever goes wrong, the host carries on and the log says why.

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use courier_core::agents::DRIVEN_VARIABLE;
use courier_core::client::{Client, within};
use courier_core::closing_line::ClosingLine;
use courier_core::fault::{self, Step};
use courier_core::launch::Start;
use courier_core::model::{Remark, Signal, Verdict};
use courier_core::platform::Watchdog;
use courier_core::protocol::{Handover, HookMail, HookReport, OpenDialog, Origin, Request};
use courier_core::{
    Error, ErrorCode, Harness, Result, SessionKey, Setup, Timestamp, limits, platform, text,
    variable,
};

use crate::host::{Host, Output, Reading};
use crate::payload::Payload;
use crate::plugin::PluginHost;
use crate::{context, edits, hosts, memory, tmux};

const PATIENCE: Duration = Duration::from_secs(2);
const BLOCK: u8 = 2;

/// Who runs the hook.
#[derive(Clone, Copy, PartialEq)]
pub enum Caller {
    /// The host, from the installer's entry.
    Host,
    /// The same, and the hook of a permission dialog stays until the operator or the user has answered.
    HostForVerdict,
    /// The host, from the plugin in its own store.
    StorePlugin,
    AcpDriver,
}

pub fn run(setup: &Setup, harness: Harness, caller: Caller) -> ExitCode {
    let served = match caller {
        Caller::AcpDriver => serve(setup, &PluginHost::driven(harness), caller),
        _ => hosts::host(harness).and_then(|host| serve(setup, host, caller)),
    };
    served.unwrap_or_else(|cause| {
        if cause.code != ErrorCode::WorkerStopped {
            let _ = log(setup, harness, &cause);
        }
        ExitCode::SUCCESS
    })
}

/// Whether another caller reports the same event.
fn is_redundant(host: &dyn Host, caller: Caller) -> bool {
    let is_driven =
        variable(DRIVEN_VARIABLE).is_some_and(|driven| driven == host.harness().as_str());
    let is_installed = || host.home().is_some_and(|home| host.has_installed_hooks(&home));
    is_driven || (caller == Caller::StorePlugin && is_installed())
}

fn serve(setup: &Setup, host: &dyn Host, caller: Caller) -> Result<ExitCode> {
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
    let follows_tool = event == host.after_tool_event();
    let edited = if follows_tool { edits::edited_files(&payload) } else { Vec::new() };
    let mut reading = host.read(&event, &payload);
    // Only the host's own hook can tell a subagent's call, so this holds under a driver too.
    if let Some(refusal) = reading.as_mut().and_then(|reading| reading.refusal.take()) {
        return emit(&Output::Block(refusal.message));
    }
    if is_redundant(host, caller) {
        return Ok(ExitCode::SUCCESS);
    }
    let Some(reading) = reading else {
        return report_edits(setup, SessionKey::new(host.harness(), id.parse()?), edited);
    };
    // Every host that has these words for why a session starts means the same by them.
    let source = payload.text("source").filter(|_| reading.signal == Signal::Started);
    let answer = answer(host, &reading, &payload);
    let takes_advice = takes_advice(host, &reading, follows_tool);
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
        origin: Origin { access: host.access(&payload), ..hosts::origin(host.harness()) },
        call: reading.call,
        // Gemini repeats the prompt at the turn's end, where a word on it would start another turn.
        wake: payload.wake().filter(|_| reading.signal == Signal::Prompted),
        handover: reading.handover,
        takes_advice,
        edited,
        worktree: host.entered_worktree(&payload),
        cleared: source.as_deref() == Some("clear"),
        agent: tmux::agent(),
        sees_last_message: host.last_message_field().is_some(),
        closing_line: answer.as_deref().and_then(ClosingLine::in_message),
        memory: memory::of(setup, reading.signal, &payload, answer),
        remark: reading.remark,
        requests: reading.requests,
    };
    let is_answerable =
        caller == Caller::HostForVerdict && report.signal == Signal::ApprovalRequested;
    let asks = is_answerable.then(|| host.permission_asked(&payload)).flatten();
    exchange(setup, host, report, asks)
}

/// Advice must not prolong a turn, so no hook at a turn's end passes it on.
fn takes_advice(host: &dyn Host, reading: &Reading, follows_tool: bool) -> bool {
    let carries_mail = matches!(
        reading.handover,
        Handover::Bodies { .. } | Handover::Pointer | Handover::PointerInTurn
    );
    !reading.is_from_subagent && (carries_mail || (follows_tool && host.listens_after_tool()))
}

/// For an event that says nothing else of its session, as a subagent's.
fn report_edits(setup: &Setup, session: SessionKey, paths: Vec<String>) -> Result<ExitCode> {
    if !paths.is_empty() {
        let _armed = watchdog(setup, session.harness);
        Client::new(setup, Start::Unattended).request::<()>(&Request::Edited { session, paths })?;
    }
    Ok(ExitCode::SUCCESS)
}

fn watchdog(setup: &Setup, harness: Harness) -> Watchdog {
    let line = log_line(harness, "the worker did not answer within 2 s");
    Watchdog::set(PATIENCE.as_secs() as u32, &setup.mailbox.log(), line)
}

/// The session's own last message, if its turn has just ended. After a failure, that field holds the error.
fn answer(host: &dyn Host, reading: &Reading, payload: &Payload) -> Option<String> {
    let has_answered =
        reading.signal == Signal::Stopped && !matches!(reading.remark, Some(Remark::Failed(_)));
    payload.text(host.last_message_field().filter(|_| has_answered && !reading.is_from_subagent)?)
}

/// Reports the event, and passes on the worker's answer: mail, or in time a verdict on what the host `asks`.
fn exchange(
    setup: &Setup,
    host: &dyn Host,
    report: HookReport,
    asks: Option<String>,
) -> Result<ExitCode> {
    let (session, event) = (report.session.clone(), report.event.clone());
    let follows_wake = report.wake.is_some();
    // The worker keeps offered mail from other hooks for as long as this client is connected.
    let mut client = Client::new(setup, Start::Unattended);
    let armed = watchdog(setup, host.harness());
    let mail: HookMail = client.request(&Request::Hook(Box::new(report)))?;
    drop(armed);
    if let Some((asks, opened)) = asks.zip(mail.dialog_opened) {
        let verdict: Option<Verdict> = client.request(&Request::AwaitVerdict(OpenDialog {
            session,
            opened: Some(opened),
            asks,
        }))?;
        let output = verdict.and_then(|verdict| host.decide(verdict));
        return output.map_or(Ok(ExitCode::SUCCESS), |output| emit(&output));
    }
    let Some(text) = context::compose(&session, &mail, follows_wake) else {
        return Ok(ExitCode::SUCCESS);
    };
    fault::reach(Step::HookOffered);
    let code = emit(&host.tell(&event, &text))?;
    if let Some(offer) = mail.offer {
        fault::reach(Step::HookFlushed);
        let _armed = watchdog(setup, host.harness());
        client.request::<()>(&Request::Confirm(offer))?;
    }
    Ok(code)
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

fn log(setup: &Setup, harness: Harness, cause: &Error) -> io::Result<()> {
    platform::create_private_folder(setup.mailbox.folder())?;
    platform::append_to_log(&setup.mailbox.log(), &log_line(harness, &cause.message))
}

fn log_line(harness: Harness, text: &str) -> String {
    format!("{}  WARN {harness} hook: {}\n", Timestamp::now(), text::one_line(text))
}
