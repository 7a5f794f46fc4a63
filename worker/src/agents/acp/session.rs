//! The one session of a driver: its turns, its approvals, and the operator's lines.

use agent_client_protocol::v1::schema::{
    CancelNotification, ContentBlock, PermissionOption, PermissionOptionKind, PromptRequest,
    PromptResponse, RequestPermissionOutcome, RequestPermissionResponse, SelectedPermissionOutcome,
    SessionNotification, SessionUpdate, StopReason, TextContent,
};
use agent_client_protocol::v1::{ConnectionTo, Responder};
use agent_client_protocol::{Agent, Error as AcpError};
use courier_core::model::{Failure, ModelRequest, Usage, Verdict};
use courier_core::{Error, Result, Timestamp};
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, sleep_until};

use super::door::{Door, Knock, Wish};
use super::opening::{self, Opened};
use super::reporter::Reporter;
use super::turn::{Turn, usage_of};
use super::{AcpAgent, Inbox, News, broken};
use crate::agents::Drive;
use crate::agents::desk::{Questions, say, typed_lines};
use crate::agents::driver::WINDING_UP;

const CANCEL: &str = "cancel";

struct Session<'a> {
    link: ConnectionTo<Agent>,
    drive: &'a Drive,
    opened: Opened,
    inbox: Inbox,
    reporter: Reporter,
    questions: Questions<Permission>,
    phase: Phase,
    spending: Spending,
}

enum Phase {
    Idle,
    InTurn(Turn),
    /// The last turn was cancelled, so the operator decides when the next begins.
    Interrupted,
}

struct Permission {
    options: Vec<PermissionOption>,
    responder: Responder<RequestPermissionResponse>,
}

/// An agent tells only the running total of its session's cost, in dollars.
struct Spending {
    /// `None` while it is not known what a resumed session had cost before.
    counted: Option<f64>,
    total: Option<f64>,
}

pub async fn run(
    link: ConnectionTo<Agent>,
    agent: &AcpAgent,
    drive: &Drive,
    inbox: Inbox,
    mut news: UnboundedReceiver<News>,
) -> Result<()> {
    let opened = opening::open(&link, agent, drive).await?;
    let door = Door::open(inbox.clone())
        .map_err(|cause| Error::other(format!("cannot listen for wakes: {cause}")))?;
    say(&format!(
        "Session {}. A line that you type is a prompt, and `{CANCEL}` ends a turn.",
        opened.key
    ));
    let mut session = Session {
        reporter: Reporter {
            setup: drive.setup.clone(),
            session: opened.key.clone(),
            socket: door.address.clone(),
        },
        questions: Questions::new(agent.name(), &drive.setup, opened.key.clone()),
        spending: Spending { counted: drive.resume.is_none().then_some(0.0), total: None },
        phase: Phase::Idle,
        link,
        drive,
        opened,
        inbox,
    };
    session.reporter.report("session.opened", json!({})).await;
    let mut lines = typed_lines();
    loop {
        let deadline =
            if let Phase::InTurn(turn) = &session.phase { Some(turn.until) } else { None };
        tokio::select! {
            Some(news) = news.recv() => session.follow(news).await?,
            Some(verdict) = session.questions.verdict() => session.settle(verdict)?,
            () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => session.time_out()?,
            line = lines.recv() => match line {
                Some(line) => session.obey(line.trim()).await?,
                None => return Ok(()),
            },
        }
    }
}

impl Session<'_> {
    async fn follow(&mut self, news: News) -> Result<()> {
        match (news, &mut self.phase) {
            (News::Update(update), _) => self.take_update(*update).await,
            (News::Asked(request, responder), Phase::InTurn(turn)) if !turn.is_cancelled => {
                self.questions.add(
                    turn.describe(&request),
                    Permission { options: request.options, responder },
                );
            }
            (News::Asked(_, responder), _) => {
                Permission { options: Vec::new(), responder }.answer(None)?
            }
            (News::TurnEnded(outcome), _) => self.end_turn(outcome).await?,
            (News::Knock(knock), _) => self.answer(knock).await,
        }
        Ok(())
    }

    /// Outside a turn, an update is the history that the agent replays when it loads a session.
    async fn take_update(
        &mut self,
        SessionNotification { session_id, update, .. }: SessionNotification,
    ) {
        match (update, &mut self.phase) {
            _ if session_id != self.opened.id => {}
            (SessionUpdate::UsageUpdate(usage), phase) => {
                self.spending.total =
                    usage.cost.filter(|cost| cost.currency == "USD").map(|cost| cost.amount);
                if !matches!(phase, Phase::InTurn(_)) {
                    self.spending.counted = self.spending.counted.or(self.spending.total);
                }
            }
            (update, Phase::InTurn(turn)) => {
                if let Some(payload) = turn.follow(update) {
                    self.reporter.report("tool.execute.after", payload).await;
                }
            }
            _ => {}
        }
    }

    async fn answer(&mut self, Knock { wish, reply }: Knock) {
        let state = match self.phase {
            Phase::Idle => "idle",
            Phase::Interrupted => "interrupted",
            Phase::InTurn(_) if self.questions.is_empty() => "occupied",
            Phase::InTurn(_) => "approval_requested",
        };
        let is_free = !matches!(self.phase, Phase::InTurn(_));
        let _ = reply.send(
            json!({"state": state, "accepted": is_free && matches!(wish, Wish::Wake { .. })}),
        );
        if let (Wish::Wake { text }, true) = (wish, is_free) {
            say("Courier wakes it with mail.");
            self.prompt(&text).await;
        }
    }

    async fn obey(&mut self, line: &str) -> Result<()> {
        match (line.parse::<Verdict>().ok(), matches!(self.phase, Phase::InTurn(_))) {
            _ if line.is_empty() => {}
            (Some(_), _) if self.questions.is_empty() => say("Nothing awaits approval."),
            (Some(verdict), _) => self.settle(verdict)?,
            (None, true) if line == CANCEL => self.cancel()?,
            (None, false) if line == CANCEL => say("No turn is running."),
            (None, true) if !self.questions.is_empty() => self.questions.show(),
            // Some agents would abort the running turn for a second prompt.
            (None, true) => {
                say(&format!("That was not sent: a turn is running. Wait, or type `{CANCEL}`."))
            }
            (None, false) => self.prompt(line).await,
        }
        Ok(())
    }

    async fn prompt(&mut self, text: &str) {
        let mail = self.reporter.report("chat.message", json!({"prompt": text})).await;
        let whole = mail.map_or(text.to_owned(), |mail| format!("{text}\n{mail}"));
        let request = PromptRequest::new(
            self.opened.id.clone(),
            vec![ContentBlock::Text(TextContent::new(whole))],
        );
        let (reply, inbox) = (self.link.send_request(request), self.inbox.clone());
        tokio::spawn(async move { inbox.send(News::TurnEnded(reply.block_task().await)).is_ok() });
        self.phase = Phase::InTurn(Turn::new(Instant::now() + self.drive.turn_timeout));
    }

    async fn end_turn(&mut self, outcome: Result<PromptResponse, AcpError>) -> Result<()> {
        let Phase::InTurn(mut turn) = std::mem::replace(&mut self.phase, Phase::Idle) else {
            return Ok(());
        };
        self.withdraw_questions()?;
        let mut payload = json!({
            "last_assistant_message": turn.take_message(),
            "requests": Vec::from_iter(self.used(outcome.as_ref().ok())),
        });
        let is_cancelled = turn.is_cancelled
            || outcome.as_ref().is_ok_and(|end| end.stop_reason == StopReason::Cancelled);
        match outcome {
            _ if is_cancelled => {
                say("The turn was interrupted.");
                self.phase = Phase::Interrupted;
            }
            Ok(end) if end.stop_reason == StopReason::EndTurn => say("The turn is complete."),
            Ok(end) => {
                payload["failure"] = json!(end.stop_reason);
                say(&format!("The turn was cut short: {}.", payload["failure"]));
            }
            Err(cause) => {
                say(&format!("The turn failed: {cause}"));
                payload["failure"] = kind_of(&cause);
            }
        }
        self.reporter
            .report(if is_cancelled { "session.aborted" } else { "session.idle" }, payload)
            .await;
        Ok(())
    }

    /// The turn, counted as one request. `None` if the agent has told nothing of it.
    fn used(&mut self, end: Option<&PromptResponse>) -> Option<ModelRequest> {
        let Spending { counted, total } = &mut self.spending;
        let cost_usd =
            total.zip(*counted).map(|(total, counted)| total - counted).filter(|cost| *cost > 0.0);
        *counted = total.or(*counted);
        let tokens = end.and_then(|end| end.usage.as_ref()).map(usage_of);
        (tokens.is_some() || cost_usd.is_some()).then(|| ModelRequest {
            at: Timestamp::now(),
            model: self.opened.model.clone(),
            usage: Usage { cost_usd, ..tokens.unwrap_or_default() },
        })
    }

    fn settle(&mut self, verdict: Verdict) -> Result<()> {
        self.questions.take_first().map_or(Ok(()), |permission| permission.answer(Some(verdict)))
    }

    fn withdraw_questions(&mut self) -> Result<()> {
        self.questions.take_all().into_iter().try_for_each(|permission| permission.answer(None))
    }

    fn cancel(&mut self) -> Result<()> {
        say("Cancelling the turn.");
        if let Phase::InTurn(turn) = &mut self.phase {
            (turn.is_cancelled, turn.until) = (true, Instant::now() + WINDING_UP);
        }
        self.link
            .send_notification(CancelNotification::new(self.opened.id.clone()))
            .map_err(broken)?;
        self.withdraw_questions()
    }

    fn time_out(&mut self) -> Result<()> {
        if matches!(&self.phase, Phase::InTurn(turn) if turn.is_cancelled) {
            return Err(Error::other("a turn went on after it was cancelled"));
        }
        say(&format!("The turn has run for {:?}, which is its limit.", self.drive.turn_timeout));
        self.cancel()
    }
}

impl Permission {
    /// Never for good: an agent that offers no answer for this call alone is told that the request was withdrawn.
    /// Options differ in their ids, and where two are of one kind, the later does more.
    fn answer(self, verdict: Option<Verdict>) -> Result<()> {
        let kind = verdict.map(|verdict| match verdict {
            Verdict::Approve => PermissionOptionKind::AllowOnce,
            Verdict::Deny => PermissionOptionKind::RejectOnce,
        });
        let outcome =
            match self.options.into_iter().find(|option| Some(&option.kind) == kind.as_ref()) {
                Some(option) => RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(
                    option.option_id,
                )),
                None if verdict == Some(Verdict::Approve) => {
                    say("The agent offers no way to allow this call alone, so it was not allowed.");
                    RequestPermissionOutcome::Cancelled
                }
                None => RequestPermissionOutcome::Cancelled,
            };
        self.responder.respond(RequestPermissionResponse::new(outcome)).map_err(broken)
    }
}

/// The agent's own message may quote a prompt, so only its kind is reported.
fn kind_of(cause: &AcpError) -> Value {
    let is_limit = Failure::named(&json!(cause).to_string()).is_limit;
    json!(if is_limit { "rate_limit" } else { "APIError" })
}
