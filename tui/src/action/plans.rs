//! Steering a plan, and taking a task back from a pool's member.

use courier_core::agents::Errand;
use courier_core::mailbox::{PlanOrder, View};
use courier_core::plan::PlanName;
use courier_core::protocol::Request;
use courier_core::{MessageId, Result};

use crate::dialog::{Dialog, Guard};
use crate::intent::{Decision, Deed};
use crate::prose::Prose;
use crate::theme;

pub fn steer(view: &View, name: PlanName, order: PlanOrder) -> Result<Dialog> {
    let plan = view.plan_status(&view.check_order(&name, &order)?)?;
    let (title, effect) = match &order {
        PlanOrder::Pause => (
            format!("Pause {name}"),
            "No more of its tasks are given out. Those that have begun go on.",
        ),
        PlanOrder::Resume => (
            format!("Resume {name}"),
            "Its tasks are given out again. Its agents start if they do not run.",
        ),
        PlanOrder::Cancel => (
            format!("Cancel {name}"),
            "Its open tasks are cancelled, and its agents stopped. What is done stays done.",
        ),
        PlanOrder::Retry(step) => (
            format!("Retry {step}"),
            "It gets a new task, and the plan goes on. Its agents start if they do not run.",
        ),
    };
    let mut prose = Prose::default();
    prose.field("Now", format!("{}: {}", plan.state, plan.tally()), theme::PLAIN);
    prose.field("Effect", effect, theme::PLAIN);
    let deed = match order {
        PlanOrder::Resume => Deed::Errand(Errand::Plan(name, None)),
        PlanOrder::Retry(step) => Deed::Errand(Errand::Plan(name, Some(step))),
        order => Request::SteerPlan { plan: name, order, pid: std::process::id(), is_trial: false }
            .into(),
    };
    Ok(Dialog::confirm(
        format!("{title}?"),
        prose,
        Guard::yes_or_no(),
        Decision::new(deed, format!("{title}: done.")),
    ))
}

pub fn release(view: &View, id: MessageId) -> Result<Dialog> {
    let message = view.status(&id)?.message;
    let mut prose = Prose::default();
    prose.field("Now", format!("{} at {}", message.state, message.recipient()), theme::PLAIN);
    prose.field(
        "Effect",
        format!(
            "It goes back to {}, with its progress. Its member is told to stop.",
            message.alias
        ),
        theme::PLAIN,
    );
    prose.field("Risk", "A member that is still at work may not stop at once.", theme::WAITING);
    let (title, done) = (
        format!("Take {} back?", id.short()),
        format!("{} is back with {}", id.short(), message.alias),
    );
    Ok(Dialog::confirm(
        title,
        prose,
        Guard::yes_or_no(),
        Decision::new(Request::Release { message: id, pid: std::process::id() }, done),
    ))
}
