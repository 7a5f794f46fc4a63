//! What a send must settle before its gates can be stored: who may name them, and where the work begins.
//! Also the one way in which the worker moves a task on through them.

use std::path::{Path, PathBuf};

use courier_core::config::Checks;
use courier_core::git::{Branch, Checkout, Git, ObjectId};
use courier_core::mailbox::{GatePlace, NewGates, Starts, StepResult, Tx};
use courier_core::model::{Gates, Party, StateName, TaskKind, Terms};
use courier_core::protocol::{SendRequest, Shell};
use courier_core::{Alias, Error, Project, Result};

use super::identity::Overseen;
use super::{Call, Who};
use crate::runtime::{Mode, blocking};
use crate::{memory, platform, programs};

/// Who has named the gates.
pub(super) enum Namer {
    Operator {
        search_path: Option<String>,
    },
    /// An agent or a check, with the config file that says what it may name.
    Agent(PathBuf),
}

/// `None` for a send with no gates. With `is_repeat`, nothing is looked at: its outcome is stored.
pub(super) async fn settle(
    call: &Call,
    request: &SendRequest,
    is_repeat: bool,
) -> Result<Option<NewGates>> {
    let terms = &request.gates;
    if terms.is_empty() {
        return Ok(None);
    }
    let mut gates = Gates { terms: terms.clone(), config: call.config_file(), ..Gates::default() };
    if is_repeat {
        return Ok(Some(NewGates { gates, starts: Starts::new() }));
    }
    terms.check_limits()?;
    if request.kind == TaskKind::Note {
        return Err(Error::invalid("a note has no report, and so no gates. Send it as a task."));
    }
    let worker = call.worker();
    match namer(call, request.shell.as_ref()).await? {
        Namer::Operator { search_path } => gates.search_path = remember(call, search_path).await?,
        Namer::Agent(config) => {
            check_authority(call, terms, &worker.settings.of_client(Some(&config))?.checks)?;
            (gates.config, gates.search_path) = (config, known_search_path(call)?);
        }
    }
    if terms.check.is_some() && worker.settings.of_client(Some(&gates.config))?.checks.confine {
        check_fence()?;
    }
    let (sender, parent) =
        (call.sender()?.party, request.reply_to.clone().map(|id| call.whole_id(id)).transpose()?);
    let recipients =
        worker.read(|view| view.recipients(&request.aliases, parent.as_ref(), &sender))?;
    check_pools(call, &gates, &recipients).await?;
    Ok(Some(NewGates { starts: starts(call, &gates, recipients).await?, gates }))
}

/// Refuses at the send what would hold the task later: a member in whose folder the gates could not be passed.
async fn check_pools(call: &Call, gates: &Gates, recipients: &[(Alias, Party)]) -> Result<()> {
    for (pool, _) in recipients
        .iter()
        .filter(|(_, party)| *party == Party::Nobody && gates.terms.needs_a_folder())
    {
        call.worker().read(|view| view.check_members_for(pool, &gates.terms))?;
        let members = call.worker().read(|view| view.pool(pool))?.members.into_iter();
        let mut present: Vec<_> = members.filter(|it| it.state != Some(StateName::Gone)).collect();
        present.sort_by_cached_key(|member| {
            member.folder.as_ref().map(Project::of).map(|it| it.as_str().to_owned())
        });
        present.dedup_by_key(|member| member.folder.as_ref().map(Project::of));
        starts(
            call,
            gates,
            present.into_iter().filter_map(|it| Some((it.alias, it.session?))).collect(),
        )
        .await?;
    }
    Ok(())
}

/// The PATH of a typed command, if the person typed it.
pub(super) async fn operators_search_path(
    call: &Call,
    shell: Option<&Shell>,
) -> Result<Option<String>> {
    Ok(match namer(call, shell).await? {
        Namer::Operator { search_path } => search_path,
        Namer::Agent(_) => None,
    })
}

pub(super) async fn namer(call: &Call, shell: Option<&Shell>) -> Result<Namer> {
    let Some(shell) = shell.filter(|_| !matches!(call.who, Who::Tool(_))) else {
        return Ok(Namer::Agent(call.config_file()));
    };
    let settings = &call.worker().settings;
    Ok(match call.overseen(shell.pid).await? {
        None => Namer::Operator { search_path: shell.search_path.clone() },
        // A command can name any file with --apps, and a session's hooks name the user's.
        Some(Overseen::Agent { session, .. }) => {
            Namer::Agent(settings.file_of_client(session.endpoint.config.as_deref()))
        }
        Some(Overseen::Check { .. }) => Namer::Agent(settings.own_file()),
    })
}

pub(super) async fn remember(call: &Call, search_path: Option<String>) -> Result<Option<String>> {
    let known = call.worker().read(|view| view.operators_search_path())?;
    if let Some(path) = search_path.clone().filter(|_| search_path != known) {
        call.worker().write_unsynced(move |tx| tx.remember_operators_path(&path)).await?;
    }
    Ok(search_path)
}

/// A worker that a client has started may have an agent's PATH.
pub(super) fn known_search_path(call: &Call) -> Result<Option<String>> {
    let own = || courier_core::variable("PATH").filter(|_| call.worker().mode != Mode::Background);
    Ok(call.worker().read(|view| view.operators_search_path())?.or_else(own))
}

pub(super) fn check_authority(call: &Call, terms: &Terms, checks: &Checks) -> Result<()> {
    if call.is_from_chat() && terms.needs_a_folder() {
        return Err(Error::refused(
            "a chat client can name no check and no branch. Ask the user to send this task.",
        ));
    }
    let refusal = |what: &str, setting: &str, allowed: serde_json::Value| {
        Err(Error::refused(format!(
            "an agent may name only the {what} in [checks] {setting}, which has {allowed}. Choose one of those, or ask the user to add yours."
        )))
    };
    match (&terms.check, &terms.land) {
        (Some(command), _) if !checks.allow.contains(command) => {
            refusal("checks", "allow", serde_json::json!(checks.allow))
        }
        (_, Some(branch)) if !checks.land.contains(branch) => {
            refusal("branches", "land", serde_json::json!(checks.land))
        }
        _ => Ok(()),
    }
}

/// Looks at each receiver's folder, and refuses one in which the gates could not be passed.
pub(super) async fn starts(
    call: &Call,
    gates: &Gates,
    recipients: Vec<(Alias, Party)>,
) -> Result<Starts> {
    let mut starts = Starts::new();
    // A pool's member is looked at when it gets the task.
    for (alias, party) in recipients.into_iter().filter(|(_, party)| *party != Party::Nobody) {
        gates.terms.check_for(&alias, &party)?;
        let session = call.worker().read(|view| view.session(&party.key()))?;
        let folder = session.map(|session| session.work_folder().to_owned()).unwrap_or_default();
        let (git, terms) =
            (programs::git(call.worker(), gates.search_path.clone()), gates.terms.clone());
        starts.insert(party, blocking(move || start_in(&git, &folder, &terms, &alias)).await??);
    }
    Ok(starts)
}

/// The commit that work in this folder would be counted from. It refuses a folder in which the gates could not be passed.
pub fn start_in(
    git: &Git,
    folder: &Path,
    terms: &Terms,
    alias: &Alias,
) -> Result<Option<ObjectId>> {
    if terms.needs_a_folder() && !folder.is_dir() {
        return Err(Error::refused(format!(
            "`{alias}` has no folder in which its work could be checked. `courier sessions` shows each session's."
        )));
    }
    match (Checkout::find(git, folder)?, &terms.land) {
        (Some(checkout), branch) => {
            branch.iter().try_for_each(|branch| check_vacancy(&checkout, branch))?;
            checkout.start_of_work(terms)
        }
        (None, None) => Ok(None),
        (None, Some(_)) => Err(Error::refused(format!(
            "`{alias}` works in {}, which is in no Git repository, so nothing could land. Leave the branch out.",
            folder.display()
        ))),
    }
}

/// Moving a branch under a checkout would leave the reverse change staged there.
pub fn check_vacancy(checkout: &Checkout, branch: &Branch) -> Result<()> {
    if let Some(rival) = checkout.rival_of(branch)? {
        return Err(Error::refused(format!(
            "git cannot have a branch `{branch}` beside `{rival}`. Choose another name."
        )));
    }
    checkout.holder_of(branch)?.map_or(Ok(()), |folder| {
        Err(Error::refused(format!(
            "`{branch}` is checked out in {}, and Courier disturbs no checkout. Switch that to another branch, or land on one that nobody has checked out.",
            folder.display()
        )))
    })
}

pub fn check_fence() -> Result<()> {
    platform::can_confine().map_err(|cause| {
        Error::refused(format!(
            "[checks] confine lets a check run only if the system confines it, and {cause}. Leave the check out, or turn that setting off."
        ))
    })
}

/// Stores what the worker has found at a gate. A report becomes a memory only once it has become the result.
pub async fn advance(call: &Call, place: GatePlace, result: StepResult) -> Result<()> {
    let seat = super::finish::capturing_seat(call);
    let advance = move |tx: &Tx| {
        if let Some((status, seat)) = tx.advance_gate(&place, result)?.zip(seat) {
            memory::capture_task(tx, &seat, &status.message);
        }
        Ok(())
    };
    call.worker().write(advance).await
}
