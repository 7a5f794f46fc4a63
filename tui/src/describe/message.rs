//! One message: what holds it up, who it is between, its text and its timeline.

use courier_core::model::{Attachment, Identity};
use courier_core::wire::{Event, Job, Message, Round, RoundOutcome, Status};
use courier_core::{Timestamp, short_duration};
use ratatui::text::Span;

use super::columns::next_attempt;
use crate::hold::Hold;
use crate::pane::Pane;
use crate::prose::Prose;
use crate::state::App;
use crate::theme;
use crate::words;

pub fn describe(app: &App, status: &Status) -> Prose {
    let (mut prose, message) = (Prose::default(), &status.message);
    state(&mut prose, app, status);
    if let Some(job) = status.job.as_ref().filter(|_| app.focus == Pane::Queues) {
        dispatch(&mut prose, app, status, job);
    }
    parties(&mut prose, app, status);
    if let Some(remote) = &message.remote {
        prose.field("Link", remote.describe(), theme::PLAIN);
    }
    links(&mut prose, app, message);
    text(
        &mut prose,
        &words::capitalised(message.kind.as_str()),
        &message.body,
        &message.attachments,
    );
    if let Some((progress, at)) = message.progress.as_ref().zip(message.progress_at) {
        text(&mut prose, &format!("Progress, {} ago", words::age(app.now, at)), progress, &[]);
    }
    message.gating.rounds.iter().for_each(|it| round(&mut prose, it, app.now));
    if let Some(result) = &message.result {
        text(
            &mut prose,
            if message.late { "Result, late" } else { "Result" },
            result,
            &message.result_attachments,
        );
    }
    related(&mut prose, "Comes after", &app.detail.earlier);
    related(&mut prose, "Followed by", &app.detail.followers);
    related(&mut prose, "Thread", &app.detail.thread);
    timeline(&mut prose, status, &app.detail.events, app.now);
    prose
}

fn state(prose: &mut Prose, app: &App, status: &Status) {
    let Some(hold) = Hold::of(status) else {
        let (badge, sent) = (words::state_badge(status), status.message.created_at);
        let line = format!("{}, sent {} ago", badge.content, words::age(app.now, sent));
        return prose.field("State", line, badge.style);
    };
    let badge = hold.badge();
    let line = format!("{} for {}", badge.content, words::age(app.now, hold.since));
    prose.field("Held", line, badge.style);
    prose.field("Why", &hold.cause, theme::PLAIN);
    prose.field("Next", hold.advice(app.can_act()), theme::STRONG);
}

fn dispatch(prose: &mut Prose, app: &App, status: &Status, job: &Job) {
    let route = job.route.map_or("none yet".into(), |route| words::spaced(route.as_str()));
    let priority = if job.priority { "priority" } else { "no priority" };
    let next = next_attempt(status, app.now);
    let line = format!("route {route}, {priority}, attempts {}, next {next}", job.attempts);
    prose.field("Wake", line, theme::PLAIN);
    if let Some(error) = job.last_error.as_ref().filter(|_| status.obstacle().is_none()) {
        prose.field("Error", error, theme::WAITING);
    }
}

fn parties(prose: &mut Prose, app: &App, status: &Status) {
    let message = &status.message;
    let identity = |identity| match identity {
        Some(Identity::Verified) => " · verified",
        Some(Identity::Asserted) => " · asserted, not verified",
        None => "",
    };
    let sender = message.sender().key();
    let alias = app.summary.bindings_of(&sender).next().map(|bound| format!("{} = ", bound.alias));
    let vouched = identity(Some(message.sender_identity));
    prose.field("From", format!("{}{sender}{vouched}", alias.unwrap_or_default()), theme::PLAIN);
    let (recipient, vouched) = (message.recipient(), identity(message.receiver_identity));
    let to = format!("{} (rev {}) = {recipient}{vouched}", message.alias, message.binding_revision);
    prose.field("To", to, theme::PLAIN);
    if let Some(tag) = &message.tag {
        prose.field("Tag", tag.as_str(), theme::PLAIN);
    }
}

fn links(prose: &mut Prose, app: &App, message: &Message) {
    for (label, id) in [("About", &message.about), ("Re", &message.reply_to)] {
        id.iter().for_each(|id| prose.field(label, id.short(), theme::PLAIN));
    }
    if let Some(deadline) = message.deadline.filter(|_| message.state.is_open()) {
        prose.field("Due", format!("in {}", words::age(deadline, app.now)), theme::PLAIN);
    }
    message
        .gating
        .summary()
        .iter()
        .for_each(|(label, line)| prose.field(label, line, theme::PLAIN));
    if let Some(usage) = message.usage {
        prose.field("Tokens", usage.to_string(), theme::PLAIN);
    }
    if let Some(why) = &message.end_reason {
        prose.field("Ended", words::sentence(why), theme::PLAIN);
    }
}

fn round(prose: &mut Prose, round: &Round, now: Timestamp) {
    prose.heading(round.heading(now));
    if round.outcome != RoundOutcome::Passed {
        prose.quote(&round.report);
    }
    round.evidence().iter().for_each(|(label, line)| prose.field(label, line, theme::PLAIN));
    round.remark().into_iter().for_each(|remark| prose.quote(remark));
}

fn related(prose: &mut Prose, heading: &str, messages: &[Status]) {
    if !messages.is_empty() {
        prose.heading(heading);
        messages.iter().for_each(|status| words::list_task(prose, &status.message));
    }
}

fn text(prose: &mut Prose, heading: &str, text: &str, files: &[Attachment]) {
    prose.heading(heading);
    prose.quote(text);
    for file in files {
        let line = format!("{} ({} bytes)", file.path.display(), words::number(file.size));
        prose.field("File", line, theme::PLAIN);
    }
}

/// Each step, with the time since the one before.
fn timeline(prose: &mut Prose, status: &Status, events: &[Event], now: Timestamp) {
    let message = &status.message;
    let ends = events.first().zip(events.last()).filter(|_| !message.state.is_open());
    let total = ends.map(|(first, last)| short_duration(last.at.seconds_since(first.at)));
    prose.heading(total.map_or("Timeline".into(), |total| format!("Timeline, {total} in all")));
    let lead = |took: &str, step: &str| Span::raw(format!("{took:>6}  {step:15}"));
    let mut previous = None;
    for event in events {
        let took = previous.replace(event.at).map(|previous| event.at.seconds_since(previous));
        let took = took.map(|seconds| format!("+{}", short_duration(seconds))).unwrap_or_default();
        prose.item(lead(&took, &words::spaced(event.kind.as_str())), &event.detail, theme::QUIET);
    }
    if let Some(previous) = previous.filter(|_| message.state.is_open()) {
        let waited = format!("+{}", words::age(now, previous));
        let awaited = match (message.is_on_its_way(), message.ack_asked) {
            _ if message.gating.is_at_a_gate() => "for the gates",
            (true, true) => "for the ACK",
            (true, false) => "for the delivery",
            (false, _) => "for the result",
        };
        prose.item(lead(&waited, "waiting").style(theme::ACCENT), awaited, theme::QUIET);
    }
}
