//! Each kind of attention item in the operator's words, with the command that moves it.

use rusqlite::params;

use super::View;
use super::rows::Json;
use crate::agents::Interface;
use crate::model::{
    HoldReason, Item, ItemKind, Mail, Pause, RetryVerdict, Session, StallCause, StateCause,
    StateEvidence, StateName, Subject, Task, TaskKind, TaskRecord,
};
use crate::wire::Status;
use crate::{Alias, MessageId, Result, Tag, Timestamp, text};

/// How much of a question or a result an item quotes.
const QUOTED_CHARS: usize = 500;

impl View<'_> {
    /// `None` if the session's state needs nobody.
    pub(super) fn session_item(
        &self,
        session: &Session,
        tag: Option<&Tag>,
    ) -> Result<Option<Item>> {
        let (oldest, open) = self.open_with(&session.party(), tag)?;
        let kind = match session.state.cause {
            _ if tag.is_some() && open == 0 => return Ok(None),
            StateCause::Approval => ItemKind::Approval,
            StateCause::Question => ItemKind::Question,
            StateCause::UsageLimit => ItemKind::Limited,
            StateCause::ApiError | StateCause::Retrying => ItemKind::Failed,
            cause if cause.state() == StateName::Gone && open > 0 => ItemKind::Gone,
            StateCause::OutOfReach if self.has_stalled_out_of_reach(session)? => ItemKind::Stalled,
            _ => return Ok(None),
        };
        let alias = self.label_of(&session.party())?;
        let task = oldest.map(|seq| self.task(seq)).transpose()?.map(|record| record.task.id);
        let interface = self.agents().hosting(session)?.map(|agent| agent.recipe.interface);
        let tasks = match open {
            0 => String::new(),
            1 => " 1 task is open.".into(),
            _ => format!(" {open} tasks are open."),
        };
        let is_noticed_late = match session.party().is_remote() {
            true => kind == ItemKind::Stalled,
            false => kind == ItemKind::Gone,
        };
        Ok(Some(Item {
            kind,
            subject: Subject::Session(session.key()),
            detail: format!("{}{tasks}", trouble_of(session, interface)),
            since: session.state.since,
            occasion: if is_noticed_late { session.seen_at } else { session.state.since },
            command: session_command(
                session,
                alias.as_ref().filter(|_| interface.is_some()),
                task.as_ref(),
            ),
            asks: None,
            party: Some(session.party()),
            alias,
            message_id: task,
        }))
    }

    fn has_stalled_out_of_reach(&self, session: &Session) -> Result<bool> {
        let sql = "SELECT 1 FROM assignments a INDEXED BY assignments_live_by_party CROSS JOIN stalls ON stalls.task = a.task
                   WHERE live AND party = ? AND cause = ?";
        self.exists(sql, params![session.party(), Json(StallCause::OutOfReach)])
    }

    pub(super) fn question_item(&self, TaskRecord { task, .. }: &TaskRecord) -> Result<Item> {
        if let Some(reviewed) = &task.brief.review_of {
            return Ok(review_item(task, &self.task(self.seq_of(reviewed)?)?));
        }
        let command = match task.brief.kind {
            TaskKind::Task => format!("courier answer {} TEXT", task.id.short()),
            TaskKind::Note => format!("courier dismiss {}", task.id.short()),
        };
        Ok(Item {
            kind: ItemKind::Question,
            subject: Subject::Message(task.id.clone()),
            party: Some(task.brief.sender.party.clone()),
            alias: self.label_of(&task.brief.sender.party)?,
            asks: None,
            message_id: Some(task.id.clone()),
            detail: text::cut(&task.brief.body, QUOTED_CHARS).to_owned(),
            since: task.created_at,
            occasion: task.created_at,
            command: Some(command),
        })
    }

    /// For a stalled task, or a wake that waits for the operator.
    pub(super) fn stuck_item(&self, mail: Mail) -> Option<Item> {
        let stall = match &mail {
            Mail::Task(record) => record
                .assignment
                .stalls
                .iter()
                .copied()
                .find(|cause| *cause != StallCause::Question),
            Mail::Notice(_) => None,
        };
        let verdict = RetryVerdict::of(&mail);
        let status = Status::of(mail, self.paths);
        let job = status.job.as_ref()?;
        let (kind, detail) = match job.stall() {
            Some(_) => (ItemKind::Stalled, format!("The task has stalled: {}.", stall?)),
            None => (ItemKind::Held, status.obstacle()?.trim_start_matches("held: ").to_owned()),
        };
        let id = status.message.id.short();
        let command = match verdict {
            _ if status.message.pooling.pooled && job.reason == Some(HoldReason::NoListener) => {
                Some(format!("courier pool release {id}"))
            }
            // Another try would meet the same hold, and the detail says what lifts it.
            _ if job
                .reason
                .is_some_and(|it| it.awaits_a_person() && it != HoldReason::Interrupted) =>
            {
                None
            }
            RetryVerdict::Safe => Some(format!("courier retry {id}")),
            RetryVerdict::NeedsForce(_) => Some(format!("courier retry {id} --force")),
            RetryVerdict::Refused(_) => Some(format!("courier resend {id}")),
        };
        Some(Item {
            kind,
            subject: Subject::Message(status.message.id.clone()),
            detail,
            since: job.updated_at,
            occasion: job.updated_at,
            command,
            asks: None,
            party: Some(status.message.recipient()),
            alias: Some(status.message.alias),
            message_id: Some(status.message.id),
        })
    }

    pub(super) fn failure_item(&self, record: &TaskRecord) -> Item {
        let TaskRecord { task, assignment, .. } = record;
        let end = task.state.end();
        let reason = end.and_then(|end| end.reason.as_deref());
        let why = reason.or(assignment.report.as_ref().map(|report| report.text.as_str()));
        Item {
            kind: ItemKind::Failed,
            subject: Subject::Message(task.id.clone()),
            party: Some(assignment.pin.party.clone()),
            alias: Some(task.target.clone()),
            asks: None,
            message_id: Some(task.id.clone()),
            detail: format!(
                "The task has {}: {}",
                record.state(),
                text::cut(why.unwrap_or_default(), QUOTED_CHARS)
            ),
            since: end.map_or(task.created_at, |end| end.at),
            occasion: end.map_or(task.created_at, |end| end.at),
            command: Some(match task.brief.plan_and_step() {
                Some((plan, step)) => format!("courier plan retry {plan} {step}"),
                None => format!("courier dismiss {}", task.id.short()),
            }),
        }
    }

    pub(super) fn memories_item(&self) -> Result<Option<Item>> {
        let failed = self.memories_in_trouble(1)?;
        Ok(failed.items.first().map(|memory| Item {
            kind: ItemKind::Failed,
            subject: Subject::Memories,
            party: None,
            alias: None,
            asks: None,
            message_id: None,
            detail: format!("The memory outbox has not delivered {} record(s).", failed.total),
            since: memory.enqueued_at,
            occasion: memory.enqueued_at,
            command: Some("courier memory inspect".into()),
        }))
    }
}

/// A review that is the operator's to give.
fn review_item(review: &Task, TaskRecord { task, assignment, .. }: &TaskRecord) -> Item {
    let id = review.id.short();
    let has_diff = !review.brief.is_review_from_elsewhere() && !assignment.pin.party.is_remote();
    let shows = if has_diff { "diff" } else { "status" };
    Item {
        kind: ItemKind::Review,
        subject: Subject::Message(review.id.clone()),
        party: Some(assignment.pin.party.clone()),
        alias: Some(task.target.clone()),
        asks: None,
        message_id: Some(task.id.clone()),
        detail: format!(
            "Its work on \"{}\" awaits your verdict. `courier {shows} {id}` shows it, and `courier reject {id} REASON` sends it back.",
            text::brief(&task.brief.body, 80)
        ),
        since: review.created_at,
        occasion: review.created_at,
        command: Some(format!("courier accept {id}")),
    }
}

/// `None` unless the task's gate is blocked.
pub(super) fn gate_item(record: &TaskRecord) -> Option<Item> {
    let (task, trouble) = (&record.task, record.open_round()?.trouble()?);
    Some(Item {
        kind: ItemKind::Gate,
        subject: Subject::Message(task.id.clone()),
        party: Some(record.assignment.pin.party.clone()),
        alias: Some(task.target.clone()),
        asks: None,
        message_id: Some(task.id.clone()),
        detail: format!(
            "Its gate is blocked: {}. Mend the cause first.",
            trouble.detail.trim_end_matches('.')
        ),
        since: trouble.since,
        occasion: trouble.since,
        command: Some(format!("courier retry {}", task.id.short())),
    })
}

/// `interface` is known if Courier started the agent. `courier attach` then leads to its terminal, if it has one.
fn trouble_of(session: &Session, interface: Option<Interface>) -> String {
    if let Some(machine) = session.key().machine() {
        let state = session.describe_state(Timestamp::now());
        return match session.state.cause {
            StateCause::OutOfReach => {
                format!("Its state is {state}. Its tasks go on when {machine} is back.")
            }
            _ => format!("It is {state}. See to it on {machine}."),
        };
    }
    let state = &session.state;
    let terminal = match (interface, &session.endpoint.access.pane) {
        (Some(Interface::Terminal), _) => "its terminal".to_owned(),
        (Some(_), _) => "Courier's console".to_owned(),
        (None, Some(pane)) => format!("tmux pane {}", pane.id),
        (None, None) => format!("the {} session in {}", session.harness, session.cwd),
    };
    let failure = state.failure.as_ref().map_or("", |failure| &failure.name);
    match state.cause {
        StateCause::UsageLimit | StateCause::ApiError
            if state.evidence == StateEvidence::Screen =>
        {
            format!(
                "Its model's service has refused it ({failure}), and it asks what to do. Answer in {terminal}."
            )
        }
        StateCause::Approval => format!("It asks for a permission. Answer in {terminal}."),
        StateCause::Question => format!("It asks a question. Answer in {terminal}."),
        StateCause::UsageLimit => match (state.pause, state.resets_at()) {
            (Some(Pause::ForGood), _) => {
                format!(
                    "It has met a usage limit ({failure}) at every try, and Courier has stopped trying."
                )
            }
            (_, Some(reset)) => {
                format!("It has met a usage limit ({failure}), which resets at {reset}.")
            }
            (_, None) => format!("It has met a usage limit ({failure}), with no time of reset."),
        },
        StateCause::Retrying => {
            format!("Its model's service has failed ({failure}), and its host will try again.")
        }
        StateCause::ApiError => {
            format!("Its model's service has failed ({failure}), and its turn has ended.")
        }
        StateCause::HostEnded => "Its host has ended.".into(),
        StateCause::Cleared => "Its conversation was cleared.".into(),
        _ => "Its session was closed.".into(),
    }
}

/// `agent` is the session's name if Courier started it.
fn session_command(
    session: &Session,
    agent: Option<&Alias>,
    task: Option<&MessageId>,
) -> Option<String> {
    let state = &session.state;
    let host_goes_on = state.failure.as_ref().is_some_and(|failure| failure.host_goes_on);
    let takes_a_wake = !host_goes_on && state.evidence != StateEvidence::Screen;
    match (state.name(), agent, task.map(MessageId::short)) {
        (StateName::Gone, Some(agent), _) if state.cause != StateCause::Cleared => {
            Some(format!("courier resume {agent}"))
        }
        (StateName::Gone, _, Some(task)) => Some(format!("courier resend {task} --to ALIAS")),
        (StateName::Unknown, ..) if session.party().is_remote() => {
            Some("courier hub status".into())
        }
        _ if session.party().is_remote() => None,
        (StateName::Idle | StateName::Limited, _, Some(task)) if takes_a_wake => {
            Some(format!("courier retry {task}"))
        }
        _ => agent.map(|agent| format!("courier attach {agent}")),
    }
}
