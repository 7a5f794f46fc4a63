//! Opening and closing the project that HTTP clients have.

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};

use courier_core::mailbox::View;
use courier_core::protocol::Request;
use courier_core::workspace::{Grant, PermissionMode};
use courier_core::{Result, platform};

use crate::dialog::{Ask, Choice, Dialog, Guard, Novelty, Picker};
use crate::intent::Decision;
use crate::prose::Prose;
use crate::theme;

pub fn pick(view: &View) -> Result<Dialog> {
    let of_sessions = view.online_sessions()?.into_iter().map(|session| PathBuf::from(session.cwd));
    let folders: BTreeSet<_> =
        of_sessions.chain(env::current_dir()).filter(|it| it.is_dir()).collect();
    let choices = folders.into_iter().map(Choice::of_folder).collect();
    let mut prose = Prose::default();
    prose.say("Choose a folder, or type its whole path.", theme::PLAIN);
    let ask = Ask::Pick(Picker { choices, novelty: Novelty::Folder, ..Picker::default() });
    Ok(Dialog { title: "Open which project to HTTP clients?".into(), prose, ask })
}

pub fn open(folder: &Path) -> Result<Dialog> {
    let Grant { project, mode } = Grant::new(folder, PermissionMode::ReadOnly)?;
    let mut prose = named(&project);
    prose.field(
        "Effect",
        format!(
            "Each client with the token gets it, in place of any other. {} m changes that.",
            mode.meaning()
        ),
        theme::PLAIN,
    );
    if env::home_dir().is_some_and(|home| platform::canonical(&home).starts_with(&project)) {
        prose.field("Risk", "That is all of your home folder.", theme::ALERT);
    }
    let request = Request::SetHttpProject { project: Some(project) };
    let decision = Decision::new(request, "The project is open".into());
    Ok(Dialog::confirm("Open it to HTTP clients?".into(), prose, Guard::yes_or_no(), decision))
}

pub fn close(project: &Path) -> Dialog {
    let mut prose = named(project);
    prose.field(
        "Effect",
        "HTTP clients lose its files and its shell. Calls that are running go on.",
        theme::PLAIN,
    );
    let decision =
        Decision::new(Request::SetHttpProject { project: None }, "The project is closed".into());
    Dialog::confirm("Close it to HTTP clients?".into(), prose, Guard::yes_or_no(), decision)
}

fn named(project: &Path) -> Prose {
    let mut prose = Prose::default();
    prose.field("Project", project.to_string_lossy(), theme::STRONG);
    prose
}
