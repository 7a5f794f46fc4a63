//! Records as people read them.

use courier_core::model::{Attachment, Binding, Event, Job, Page, Session, Status};
use courier_core::{Timestamp, short_duration};

use super::output::{brief, quoted, table};

pub fn age(at: Timestamp) -> String {
    short_duration(Timestamp::now().seconds_since(at))
}

pub fn messages(page: &Page<Status>) -> String {
    let row = |Status { message, job, .. }: &Status| {
        let wake =
            job.as_ref().filter(|_| message.state.awaits_ack()).map(Job::label).unwrap_or_default();
        let from = format!(
            "{}/{}",
            message.sender_harness,
            courier_core::text::cut(message.sender_session_id.as_str(), 16)
        );
        [
            message.id.short().into(),
            age(message.created_at),
            from,
            message.alias.to_string(),
            message.state.to_string(),
            wake,
            brief(&message.body),
        ]
    };
    table(["ID", "AGE", "FROM", "TO", "STATE", "WAKE", "TASK"], page.items.iter().map(row))
        + &more(page)
}

pub fn obstacles(page: &Page<Status>) -> String {
    let row = |status: &Status| {
        let since = status.job.as_ref().map_or(status.message.created_at, |job| job.updated_at);
        [
            status.message.id.short().into(),
            status.message.alias.to_string(),
            age(since),
            status.obstacle().unwrap_or_default(),
        ]
    };
    table(["ID", "TO", "FOR", "WHY"], page.items.iter().map(row)) + &more(page)
}

pub fn sessions(page: &Page<Session>, bindings: &[Binding]) -> String {
    let row = |session: &Session| {
        let aliases: Vec<_> = bindings
            .iter()
            .filter(|binding| binding.session() == session.key())
            .map(|binding| binding.alias.as_str())
            .collect();
        let activity = session.describe_activity(Timestamp::now());
        [
            session.harness.to_string(),
            session.session_id.to_string(),
            aliases.join(", "),
            activity,
            brief(&session.title),
            session.cwd.clone(),
        ]
    };
    table(
        ["HARNESS", "SESSION", "ALIASES", "ACTIVITY", "TITLE", "FOLDER"],
        page.items.iter().map(row),
    ) + &more(page)
}

fn more<T>(page: &Page<T>) -> String {
    if page.truncated {
        format!("({} of {} shown)\n", page.items.len(), page.total)
    } else {
        String::new()
    }
}

pub fn binding(binding: &Binding) -> String {
    format!("{} -> {} (revision {})", binding.alias, binding.session(), binding.revision)
}

pub fn attachments(attachments: &[Attachment]) -> String {
    let line = |file: &Attachment| {
        courier_core::text::one_line(&format!(
            "attached: {} ({} bytes, sha256 {})",
            file.path.display(),
            file.size,
            file.sha256
        ))
    };
    attachments.iter().map(|file| format!("  {}\n", line(file))).collect()
}

/// Each step of a message, with the time since its first.
pub fn timeline(events: &[Event]) -> String {
    let start = events.first().map(|event| event.at).unwrap_or_default();
    let row = |event: &Event| {
        [
            format!("+{}", short_duration(event.at.seconds_since(start))),
            event.kind.to_string(),
            event.actor.clone(),
            event.detail.clone(),
        ]
    };
    table(["WHEN", "STEP", "BY", "DETAIL"], events.iter().map(row))
}

pub fn message(status: &Status, events: &[Event]) -> String {
    let message = &status.message;
    let identity =
        message.receiver_identity.map(|identity| format!(", {identity}")).unwrap_or_default();
    let mut text = format!(
        "{}  {}\nFrom  {} ({})\nTo    {} = {} (revision {}{identity})\n",
        message.id,
        message.state,
        message.sender(),
        message.sender_identity,
        message.alias,
        message.recipient(),
        message.binding_revision,
    );
    text.extend(message.tag.as_ref().map(|tag| format!("Tag   {tag}\n")));
    text.extend(status.job.as_ref().map(|job| {
        format!(
            "Wake  {}\n",
            courier_core::text::one_line(&status.obstacle().unwrap_or_else(|| job.label()))
        )
    }));
    text += &format!("\nTask\n{}{}", quoted(&message.body), attachments(&message.attachments));
    text.extend(message.result.as_ref().map(|result| {
        format!("\nResult\n{}{}", quoted(result), attachments(&message.result_attachments))
    }));
    format!("{text}\n{}", timeline(events))
}
