//! Guarded actions. A [`Verb`] on a row makes an [`Intent`]; the mailbox's facts turn that into a
//! dialog; and only a confirmed dialog yields a decision for the worker, which checks it again.

mod agents;
mod bind;
mod items;
mod mode;
mod plans;
mod project;
mod retry;
mod review;
mod send;
mod several;
mod withdraw;

use courier_core::mailbox::{PlanOrder, View};
use courier_core::model::{ItemKind, PlanState, StateName, Subject, Verdict};
use courier_core::wire::{Message, Phase};
use courier_core::workspace::Entrance;
use courier_core::{MessageId, Result, Timestamp};

use crate::agents::AgentRow;
use crate::dialog::Dialog;
use crate::intent::{Intent, Purpose};
use crate::outing::Outing;
use crate::plans::PlanRow;
use crate::snapshot::{Detail, Row};
use crate::verb::Verb;
use crate::workspace::Item;

impl Verb {
    /// Whether the key bar offers it. Its key works regardless, and then says why it is refused.
    pub fn suits(self, row: Option<&Row>, detail: &Detail) -> bool {
        let Some(row) = row else { return self.on(None).is_some() };
        match (self, row) {
            (_, Row::Agent(row)) => self.suits_agent(row, detail),
            (Self::Retry, Row::Mail(status)) => {
                status.message.is_on_its_way() || status.message.gating.gate_error.is_some()
            }
            (Self::Diff, Row::Mail(status)) => has_work(&status.message),
            (Self::Cancel, Row::Mail(status)) => status.message.state.is_open(),
            (Self::Resend, Row::Mail(status)) => withdraw::can_be_resent(&status.message),
            _ => self.on(Some(row)).is_some(),
        }
    }

    fn suits_agent(self, row: &AgentRow, detail: &Detail) -> bool {
        let (need, state) = (row.need.as_ref(), row.session().map(|session| session.state.name()));
        let is_question = need.is_some_and(|it| {
            it.kind == ItemKind::Question && matches!(it.subject, Subject::Message(_))
        });
        let is_answerable = need.is_some_and(|item| item.asks.is_some());
        let is_open = |id: &MessageId| {
            detail.subject.iter().all(|subject| subject.id != *id || subject.state.is_open())
        };
        let has_open_task = row.message().is_some_and(is_open);
        let is = |kind| need.is_some_and(|item| item.kind == kind);
        match self {
            Self::Answer | Self::Deny if is(ItemKind::Review) => true,
            Self::Dismiss | Self::Wake if is(ItemKind::Review) => false,
            Self::Dismiss | Self::Wake if is(ItemKind::Gate) => self == Self::Wake,
            Self::Diff => detail
                .subject
                .iter()
                .chain(row.agent.iter().flat_map(|agent| agent.task()))
                .any(has_work),
            Self::Answer => is_question || is_answerable,
            Self::Deny => is_answerable,
            Self::Dismiss => need.is_some() && !is_question,
            Self::Wake => {
                let is_busy = matches!(
                    state,
                    Some(StateName::Working | StateName::Blocked | StateName::Gone)
                );
                need.is_some() && has_open_task && !is_question && !is_busy
            }
            Self::Resume => detail.agent.as_ref().is_some_and(|agent| !agent.is_live()),
            Self::Visit => Outing::to_terminal(row, detail).is_ok(),
            Self::Stop => detail.agent.is_some(),
            Self::Cancel | Self::Resend => has_open_task,
            Self::Spawn => true,
            _ => row.agent.is_some(),
        }
    }

    fn on_agent(self, row: &AgentRow) -> Option<Intent> {
        let (item, session) = (row.need.clone().map(Box::new), row.session().map(|it| it.key()));
        let of_kind = |kind| item.clone().filter(|item| item.kind == kind);
        let decide =
            |verdict| of_kind(ItemKind::Approval).map(|item| Intent::Decide(item, verdict));
        let review = of_kind(ItemKind::Review).and_then(|item| match item.subject {
            Subject::Message(id) => Some(id),
            _ => None,
        });
        match self {
            Self::Answer if review.is_some() => review.map(Intent::Accept),
            Self::Deny if review.is_some() => review.map(Intent::WriteRejection),
            Self::Diff => row.message().cloned().map(Intent::ShowDiff),
            Self::Answer => {
                of_kind(ItemKind::Question).map(Intent::WriteAnswer).or(decide(Verdict::Approve))
            }
            Self::Deny => decide(Verdict::Deny),
            Self::Dismiss => item.map(Intent::Dismiss),
            Self::Wake => match of_kind(ItemKind::Held)
                .or(of_kind(ItemKind::Stalled))
                .or(of_kind(ItemKind::Gate))
            {
                Some(item) => item.message_id.map(Intent::Retry),
                None => session.map(Intent::Wake),
            },
            Self::Resume => session.map(Intent::Resume),
            Self::Bind => session.map(Intent::PickAlias),
            Self::Send => session.map(Intent::WriteToSession),
            Self::Stop => session.map(Intent::Stop),
            Self::Cancel => row.message().cloned().map(Intent::Cancel),
            Self::Resend => row.message().cloned().map(Intent::PickReceiver),
            _ => None,
        }
    }

    fn on_plan(self, row: &PlanRow) -> Option<Intent> {
        let steer = |order| Some(Intent::SteerPlan(row.plan.name.clone(), order));
        let (step, task) = (row.step(), row.step().and_then(|step| step.message_id.clone()));
        match (self, step.map(|step| step.phase)) {
            (Self::Pause, _) if row.plan.state == PlanState::Running => steer(PlanOrder::Pause),
            (Self::Pause, _) if row.plan.state == PlanState::Paused => steer(PlanOrder::Resume),
            (Self::Cancel, None) if row.plan.state.is_open() => steer(PlanOrder::Cancel),
            (Self::Cancel, Some(Phase::Queued | Phase::Running | Phase::AtGate | Phase::Stuck)) => {
                task.map(Intent::Cancel)
            }
            (Self::Retry, Some(Phase::Failed)) => steer(PlanOrder::Retry(step?.id.clone())),
            (Self::Retry, Some(Phase::Stuck)) => task.map(Intent::Retry),
            (Self::Release, Some(Phase::Running | Phase::Stuck)) => task.map(Intent::Release),
            (Self::Diff, _) if step?.member.is_some() => task.map(Intent::ShowDiff),
            _ => None,
        }
    }

    pub fn on(self, row: Option<&Row>) -> Option<Intent> {
        if self == Self::Spawn {
            return Some(Intent::PickHost);
        }
        if self == Self::OpenProject {
            return Some(Intent::PickProject);
        }
        match (self, row?) {
            (_, Row::Agent(row)) => self.on_agent(row),
            (_, Row::Plan(row)) => self.on_plan(row),
            (Self::Release, Row::Mail(status)) if is_with_a_member(&status.message) => {
                Some(Intent::Release(status.message.id.clone()))
            }
            (Self::Retry, Row::Mail(status)) => Some(Intent::Retry(status.message.id.clone())),
            (Self::Diff, Row::Mail(status)) => Some(Intent::ShowDiff(status.message.id.clone())),
            (Self::Rebind, Row::Mail(status)) => {
                Some(Intent::PickSession(status.message.alias.clone()))
            }
            (Self::Send, Row::Mail(status)) => {
                Some(Intent::WriteToAlias(status.message.alias.clone()))
            }
            (Self::Cancel, Row::Mail(status)) => Some(Intent::Cancel(status.message.id.clone())),
            (Self::Resend, Row::Mail(status)) => {
                Some(Intent::PickReceiver(status.message.id.clone()))
            }
            (Self::CloseProject, Row::Workspace(row)) => match &row.item {
                Item::Open(open) if open.entrance == Entrance::Http => {
                    Some(Intent::CloseProject(open.grant.project.clone()))
                }
                _ => None,
            },
            (Self::Mode, Row::Workspace(row)) => match &row.item {
                Item::Open(workspace) => Some(Intent::PickMode(workspace.clone())),
                _ => None,
            },
            _ => None,
        }
    }
}

fn is_with_a_member(message: &Message) -> bool {
    message.pooling.pooled
        && message.state.is_open()
        && !message.withheld
        && !message.gating.is_at_a_gate()
}

/// Whether the key bar offers its diff. Any other task's can be asked for too.
fn has_work(message: &Message) -> bool {
    message.gating.gates.is_some() || message.gating.review_of.is_some()
}

impl Intent {
    pub fn dialog(self, view: &View, now: Timestamp) -> Result<Dialog> {
        match self {
            Self::Each(intents) => {
                let dialogs = intents.into_iter().map(|intent| intent.dialog(view, now));
                dialogs.collect::<Result<_>>().map(several::merge)
            }
            Self::WriteAnswer(item) => items::write_answer(view, item),
            Self::Decide(item, verdict) => Ok(items::decide(&item, verdict)),
            Self::Dismiss(item) => Ok(items::dismiss(&item)),
            Self::Wake(session) => retry::of_session(view, &session, now),
            Self::Resume(session) => agents::resume(view, &session),
            Self::Retry(id) => retry::dialog(view, id, now),
            Self::PickSession(alias) => bind::pick_session(view, alias),
            Self::PickAlias(session) => bind::pick_alias(view, session),
            Self::Bind { alias, former, session } => bind::confirm(view, alias, former, session),
            Self::WriteToAlias(alias) => send::write_to_alias(view, &alias),
            Self::WriteToSession(session) => send::write_to_session(view, &session),
            Self::Send(draft) => match draft.purpose.clone() {
                Purpose::Task(to) => Ok(send::confirm(to, draft.terms()?, draft.text)),
                Purpose::Answer(item) => Ok(items::confirm_answer(&item, draft.text)),
                Purpose::Rejection(id) => review::confirm(view, id, Some(draft.text)),
            },
            Self::Accept(id) => review::confirm(view, id, None),
            Self::WriteRejection(id) => review::write_rejection(view, id),
            Self::ShowDiff(id) => review::diff(view, &id),
            Self::Cancel(id) => withdraw::cancel(view, id),
            Self::PickReceiver(id) => withdraw::pick_receiver(view, id),
            Self::Resend(id, to) => withdraw::resend(view, id, to),
            Self::Release(id) => plans::release(view, id),
            Self::SteerPlan(name, order) => plans::steer(view, name, order),
            Self::PickMode(workspace) => Ok(mode::pick(&workspace)),
            Self::SetMode(workspace, to) => Ok(mode::confirm(workspace, to)),
            Self::PickProject => project::pick(view),
            Self::OpenProject(folder) => project::open(&folder),
            Self::CloseProject(folder) => Ok(project::close(&folder)),
            Self::PickHost => Ok(agents::pick_host()),
            Self::Spawn(harness) => agents::spawn(harness),
            Self::Stop(session) => agents::stop(view, &session),
        }
    }
}
