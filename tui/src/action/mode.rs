//! Changing what a workspace's client may do.

use courier_core::protocol::Request;
use courier_core::workspace::{OpenWorkspace, PermissionMode};

use crate::dialog::{Ask, Choice, Dialog, Guard, Picker};
use crate::intent::{Decision, Intent};
use crate::prose::Prose;
use crate::theme;

pub fn pick(workspace: &OpenWorkspace) -> Dialog {
    let choice = |mode: &PermissionMode| Choice {
        label: mode.to_string(),
        keywords: mode.to_string(),
        intent: Intent::SetMode(workspace.clone(), *mode),
    };
    let choices =
        PermissionMode::ALL.iter().filter(|mode| **mode != workspace.mode).map(choice).collect();
    let ask = Ask::Pick(Picker { choices, ..Picker::default() });
    Dialog { title: "Which mode?".into(), prose: facts(workspace), ask }
}

pub fn confirm(workspace: OpenWorkspace, mode: PermissionMode) -> Dialog {
    let mut prose = facts(&workspace);
    prose.field("New", mode.to_string(), theme::STRONG);
    prose.field(
        "Effect",
        format!("{} Calls that are running go on as they began.", mode.meaning()),
        theme::PLAIN,
    );
    let guard = if mode == PermissionMode::Full {
        prose.field(
            "Risk",
            "Whatever the model reads can steer a command that nothing confines.",
            theme::ALERT,
        );
        Guard::typed("full")
    } else {
        Guard::yes_or_no()
    };
    let decision =
        Decision::new(Request::SetMode { workspace, mode }, format!("The mode is {mode}"));
    Dialog::confirm(format!("Change the mode to {mode}?"), prose, guard, decision)
}

fn facts(workspace: &OpenWorkspace) -> Prose {
    let mut prose = Prose::default();
    prose.field("Project", workspace.grant.project.to_string_lossy(), theme::PLAIN);
    prose.field("Now", format!("{} over {}", workspace.mode, workspace.entrance), theme::PLAIN);
    prose
}
