//! Starting an agent, and resuming or ending one that Courier started.

use courier_core::agents::{Errand, Placement, Record};
use courier_core::mailbox::View;
use courier_core::{Error, Harness, Result, SessionKey};

use crate::dialog::{Ask, Choice, Dialog, Guard, Picker};
use crate::intent::{Decision, Deed, Intent};
use crate::prose::Prose;
use crate::theme;

pub fn pick_host() -> Dialog {
    let choice = |harness: &Harness| Choice {
        label: harness.to_string(),
        keywords: harness.to_string(),
        intent: Intent::Spawn(*harness),
    };
    let picker = Picker {
        choices: Harness::with_programs().iter().map(choice).collect(),
        ..Picker::default()
    };
    Dialog { title: "Start which host?".into(), prose: Prose::default(), ask: Ask::Pick(picker) }
}

pub fn spawn(harness: Harness) -> Result<Dialog> {
    let cwd = std::env::current_dir().map_err(|cause| Error::file("read", ".".as_ref(), cause))?;
    let mut prose = Prose::default();
    prose.field("Folder", cwd.to_string_lossy(), theme::PLAIN);
    let effect = "It runs headless, under a two-word name, until it is stopped. It is listed once it has a session.";
    prose.field("Effect", effect, theme::PLAIN);
    let decision = Decision::new(Deed::Errand(Errand::Spawn { harness, cwd }), "Started".into());
    Ok(Dialog::confirm(format!("Start {harness}?"), prose, Guard::yes_or_no(), decision))
}

fn record_of(view: &View, key: &SessionKey) -> Result<Option<Record>> {
    view.session(key)?.map_or(Ok(None), |session| view.agents().hosting(&session))
}

pub fn resume(view: &View, key: &SessionKey) -> Result<Dialog> {
    let agent = match record_of(view, key)? {
        Some(agent) if agent.is_live() => {
            return Ok(Dialog::refusal(
                "Resume refused",
                &format!("{} is still running.", agent.label()),
            ));
        }
        Some(agent) => agent,
        None => {
            let reason = format!(
                "Courier did not start {key}. Open it again in its host, or press m to move its task."
            );
            return Ok(Dialog::refusal("Resume refused", &reason));
        }
    };
    let mut prose = Prose::default();
    prose.field("Session", key.to_string(), theme::PLAIN);
    prose.field(
        "Effect",
        "Its host starts again as it was started, and takes up its open tasks.",
        theme::PLAIN,
    );
    let title = format!("Resume {}?", agent.label());
    let decision = Decision::new(Deed::Errand(Errand::Resume(agent.id)), "Resumed".into());
    Ok(Dialog::confirm(title, prose, Guard::yes_or_no(), decision))
}

pub fn stop(view: &View, key: &SessionKey) -> Result<Dialog> {
    let Some(agent) = record_of(view, key)? else {
        return Ok(Dialog::refusal("Stop refused", "Courier did not start this session."));
    };
    let open = view.open_count(&key.into())?;
    let mut prose = Prose::default();
    prose.field("Session", key.to_string(), theme::PLAIN);
    prose.field("Effect", "Its host and all that it started are ended.", theme::PLAIN);
    if open > 0 {
        prose.field("Risk", format!("{open} open message(s) stay unfinished."), theme::ALERT);
    }
    if agent.placement == Placement::Wrapped {
        prose.field("Risk", "Someone has it open with `courier run`.", theme::ALERT);
    }
    let is_in_use = open > 0 || agent.placement == Placement::Wrapped;
    let guard = if is_in_use { Guard::typed("stop") } else { Guard::yes_or_no() };
    let (title, done) = (format!("Stop {}?", agent.label()), format!("Stopped {}", agent.label()));
    let decision = Decision::new(Deed::Stop(agent.into()), done);
    Ok(Dialog::confirm(title, prose, guard, decision))
}
