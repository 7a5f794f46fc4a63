//! Records as people read them.

use courier_core::memory::Memory;
use courier_core::model::{Attachment, Binding, Item, Kind, Session, Usage};
use courier_core::text::one_line;
use courier_core::wire::{Event, Job, Message, Page, Round, RoundOutcome, Status};
use courier_core::{Timestamp, short_duration};
use courier_launcher::agents::clearing::Cleared;

use super::names::Names;
use super::output::{brief, quoted, table};

/// Stands for a figure that the host has not told.
pub const UNKNOWN: &str = "?";

pub fn age(at: Timestamp) -> String {
    short_duration(Timestamp::now().seconds_since(at))
}

pub fn messages(page: &Page<Status>, names: &Names) -> String {
    let row = |Status { message, job, .. }: &Status| {
        let blocked = message.gating.gate_error.as_ref().map(|_| "blocked".to_owned());
        let wake = job
            .as_ref()
            .filter(|job| message.is_on_its_way() || job.stall().is_some())
            .map(Job::label)
            .or(blocked)
            .unwrap_or_default();
        let from = names.of(&message.sender().to_string()).to_owned();
        [
            message.id.short().into(),
            age(message.created_at),
            from,
            message.alias.to_string(),
            message.state_or_stage().into(),
            wake,
            brief(&format!("{}{}", marks(message), message.body)),
        ]
    };
    table(["ID", "AGE", "FROM", "TO", "STATE", "WAKE", "TASK"], page.items.iter().map(row))
        + &more(page)
}

/// What sets a message apart from a plain task.
fn marks(message: &Message) -> String {
    let kind = Some(format!("({}) ", message.kind)).filter(|_| message.kind != Kind::Task);
    kind.into_iter()
        .chain(message.reply_to.as_ref().map(|id| format!("re {}: ", id.short())))
        .collect()
}

/// Its id and state, and why it ended if its receiver did not end it.
pub fn headline(message: &Message) -> String {
    let why = message.end_reason.as_ref().map(|why| format!(": {why}")).unwrap_or_default();
    let landed = message
        .gating
        .landed
        .as_ref()
        .map(|commit| format!(", and landed as {commit}"))
        .unwrap_or_default();
    format!(
        "{} {}{landed}{why}{}",
        message.id,
        message.state,
        if message.late { " (its result came late)" } else { "" }
    )
}

/// The answer to a receiver's ACK, progress or result.
pub fn receipt(message: &Message) -> String {
    message.word_for_receiver().unwrap_or_else(|| headline(message))
}

/// One of several results.
pub fn outcome(message: &Message) -> String {
    let result = quoted(message.result.as_deref().unwrap_or_default());
    format!(
        "{}  {}\n{result}{}",
        message.alias,
        headline(message),
        attachments(&message.result_attachments)
    )
}

/// A message as its receiver reads it.
pub fn letter(message: &Message) -> String {
    let about = message.about.as_ref().map(|task| format!(" about {task}")).unwrap_or_default();
    let heading = format!(
        "{}  {}{about}, {}, from {}, {} ago",
        message.id,
        message.kind,
        message.state,
        message.sender(),
        age(message.created_at)
    );
    let rework = message
        .gating
        .rework
        .as_ref()
        .map(|why| format!("  it has come back:\n{}", quoted(why)))
        .unwrap_or_default();
    let preface = message
        .pooling
        .preface
        .as_ref()
        .map(|preface| format!("  before you begin:\n{}", quoted(preface)))
        .unwrap_or_default();
    let inputs = message.inputs.iter().map(|input| {
        format!(
            "  the result of {}:\n{}{}",
            input.id,
            quoted(input.result.as_deref().unwrap_or_default()),
            attachments(&input.attachments)
        )
    });
    format!(
        "{heading}\n{}{}{}{}{preface}{rework}\n",
        links(message),
        quoted(&message.body),
        attachments(&message.attachments),
        inputs.collect::<String>()
    )
}

/// The lines for a message's thread, dependencies, deadline and gates.
fn links(message: &Message) -> String {
    let after = message.after.iter().map(|id| format!("After {id}\n"));
    let reply = message.reply_to.iter().map(|id| format!("Re    {id}\n"));
    reply
        .chain(after)
        .chain(message.deadline.map(|deadline| format!("Due   {deadline}\n")))
        .chain(
            message
                .gating
                .summary()
                .iter()
                .map(|(label, line)| format!("{label:5} {}\n", one_line(line))),
        )
        .collect()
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
        [
            session.own_harness().to_string(),
            session.session_id.to_string(),
            session.name.as_ref().map(ToString::to_string).unwrap_or_default(),
            aliases.join(", "),
            session.describe_state(Timestamp::now()),
            session.model.clone().unwrap_or_else(|| UNKNOWN.into()),
            tokens(session.usage),
            brief(&session.title),
            session.cwd.clone(),
        ]
    };
    table(
        ["HARNESS", "SESSION", "NAME", "ALIASES", "STATE", "MODEL", "TOKENS", "TITLE", "FOLDER"],
        page.items.iter().map(row),
    ) + &more(page)
}

pub fn tokens(usage: Option<Usage>) -> String {
    usage.map_or(UNKNOWN.into(), |usage| usage.brief())
}

pub fn items(page: &Page<Item>) -> String {
    page.items.iter().map(item).collect::<Vec<_>>().join("\n") + &more(page)
}

/// A heading, what it is about, and the command that moves it.
pub fn item(item: &Item) -> String {
    let alias = item.alias.as_ref().map(|alias| format!("  {alias}")).unwrap_or_default();
    let asks = quoted(item.asks.as_deref().unwrap_or_default());
    let command =
        item.command.as_ref().map(|command| format!("  $ {command}\n")).unwrap_or_default();
    let detail = one_line(&item.detail);
    format!(
        "{}  {}{alias}  for {}\n  {detail}\n{asks}{command}",
        item.short_id(),
        item.kind,
        age(item.since)
    )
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
        one_line(&format!(
            "attached: {} ({} bytes, sha256 {})",
            file.path.display(),
            file.size,
            file.sha256
        ))
    };
    attachments.iter().map(|file| format!("  {}\n", line(file))).collect()
}

/// Each step of a message, with the time since its first.
pub fn timeline(events: &[Event], names: &Names) -> String {
    let start = events.first().map(|event| event.at).unwrap_or_default();
    let row = |event: &Event| {
        [
            format!("+{}", short_duration(event.at.seconds_since(start))),
            event.kind.to_string(),
            names.of(&event.actor).to_owned(),
            event.detail.clone(),
        ]
    };
    table(["WHEN", "STEP", "BY", "DETAIL"], events.iter().map(row))
}

pub fn message(status: &Status, thread: Vec<Status>, events: &[Event], names: &Names) -> String {
    let message = &status.message;
    let identity =
        message.receiver_identity.map(|identity| format!(", {identity}")).unwrap_or_default();
    let mut text = format!(
        "{}\nFrom  {} ({})\nTo    {} = {} (revision {}{identity})\n",
        headline(message),
        message.sender(),
        message.sender_identity,
        message.alias,
        message.recipient(),
        message.binding_revision,
    );
    text += &links(message);
    text.extend(message.remote.as_ref().map(|remote| format!("Link  {}\n", remote.describe())));
    text.extend(message.tag.as_ref().map(|tag| format!("Tag   {tag}\n")));
    text.extend(message.pooling.step.as_ref().map(|step| format!("Step  {step}\n")));
    text.extend(message.usage.map(|usage| format!("Used  tokens: {usage}\n")));
    let wake = status.obstacle().or_else(|| status.job.as_ref().map(Job::label));
    text.extend(
        wake.filter(|_| !message.gating.is_at_a_gate())
            .map(|wake| format!("Wake  {}\n", one_line(&wake))),
    );
    text += &format!(
        "\n{}\n{}{}",
        if message.kind == Kind::Task { "Task" } else { "Text" },
        quoted(&message.body),
        attachments(&message.attachments)
    );
    text.extend(
        message
            .progress
            .as_ref()
            .zip(message.progress_at)
            .map(|(progress, at)| format!("\nProgress, {} ago\n{}", age(at), quoted(progress))),
    );
    text.extend(message.pooling.lost_by.iter().map(|former| {
        let late = former.late_result.as_ref().map(|result| {
            format!(
                ". Its late result:\n{}{}",
                quoted(result),
                attachments(&former.late_result_attachments)
            )
        });
        format!(
            "\nLost by {}, {} ago{}",
            former.session,
            age(former.lost_at),
            late.unwrap_or("\n".into())
        )
    }));
    text.extend(message.gating.rounds.iter().map(round));
    text.extend(message.result.as_ref().map(|result| {
        format!("\nResult\n{}{}", quoted(result), attachments(&message.result_attachments))
    }));
    if !thread.is_empty() {
        let total = thread.len() as u64;
        text += &format!("\nThread\n{}", messages(&Page::new(thread, total), names));
    }
    format!("{text}\n{}", timeline(events, names))
}

fn round(round: &Round) -> String {
    let report = (round.outcome != RoundOutcome::Passed)
        .then(|| quoted(&round.report) + &attachments(&round.report_attachments));
    let evidence: String = round
        .evidence()
        .iter()
        .map(|(label, line)| format!("  {label:7} {}\n", one_line(line)))
        .collect();
    let remark = quoted(round.remark().unwrap_or_default());
    format!(
        "\n{}\n{}{evidence}{remark}",
        round.heading(Timestamp::now()),
        report.unwrap_or_default()
    )
}

/// `removed` is the word for one that has gone, or would.
pub fn worktrees(cleared: &[Cleared], removed: &str) -> String {
    let line = |Cleared { path, kept_because }: &Cleared| match kept_because {
        Some(why) => format!("Kept {}: {}.", path.display(), why.trim_end_matches('.')),
        None => format!("{removed} {}.", path.display()),
    };
    match cleared {
        [] => "There is no worktree of Courier's to remove.".into(),
        _ => cleared.iter().map(|it| one_line(&line(it))).collect::<Vec<_>>().join("\n"),
    }
}

pub fn memories(records: &[Memory]) -> String {
    let row = |record: &Memory| {
        let detail = match record.trouble() {
            Some((cause, remedy)) => format!("{}. {remedy}", cause.trim_end_matches('.')),
            None => record.object_id.clone().unwrap_or_else(|| {
                brief(record.envelope["assistant_text"].as_str().unwrap_or(&record.reason))
            }),
        };
        [
            record.event_id.to_string(),
            record.owner.presence().into(),
            age(record.enqueued_at),
            record.label().into(),
            detail,
        ]
    };
    table(["EVENT", "SEAT", "AGE", "STATE", "DETAIL"], records.iter().map(row))
}
