//! The first gate: once the receiver is at rest, look at its work, and check it where it lies.

use std::time::SystemTime;

use courier_core::fault::{self, Step};
use courier_core::git::{Checkout, Sight};
use courier_core::mailbox::{Examined, NewWork, Staged, StepResult};
use courier_core::model::{StateCause, StateName, Work};
use courier_core::{Error, Result, Timestamp, text};

use super::check::{self, Purpose};
use super::gate::Gate;
use super::leftovers::{self, Before};
use super::test_files::is_a_test;
use super::turns::{Room, Turns};

const TESTS_NAMED: usize = 100;

pub async fn examine(gate: &mut Gate, turns: &Turns) -> Result<()> {
    let Some(ready) = gate.unless_called_off(await_rest_and_room(gate, turns)).await else {
        return Ok(());
    };
    let _room = ready?;
    if !gate.advance(StepResult::Beginning).await? {
        return Ok(());
    }
    fault::reach(Step::CheckBegun);
    let last_step = author_last_went_on(gate)?;
    let (mut examined, untracked) = gate.off_thread(look).await?;
    let before = Before { untracked, at: SystemTime::now() };
    if let Some(command) = gate.gates.terms.check.as_ref().filter(|_| examined.flaw.is_none()) {
        let Some(run) = check::run(gate, command, gate.folder()?, Purpose::Check).await? else {
            return Ok(());
        };
        fault::reach(Step::CheckRan);
        examined.check = Some(run);
        let has_gone_on = author_last_went_on(gate)? != last_step;
        examined =
            gate.off_thread(move |gate| look_again(gate, examined, &before, has_gone_on)).await?;
    }
    gate.store(StepResult::Examined(examined.into())).await
}

/// After the reviewer has accepted.
pub async fn confirm(gate: &Gate) -> Result<()> {
    let change = gate.off_thread(change_since_check).await?;
    gate.store(change.map_or(StepResult::Unchanged, StepResult::Changed)).await
}

/// How the work differs from what its round has seen, if it does.
pub fn change_since_check(gate: &Gate) -> Result<Option<String>> {
    Sight::change_since(&gate.git(), &gate.round)
}

async fn await_rest_and_room<'a>(gate: &Gate, turns: &'a Turns) -> Result<Option<Room<'a>>> {
    loop {
        gate.worker
            .changes
            .wait_for([gate.author()], None, || Ok(is_at_rest(gate)?.then_some(())))
            .await?;
        if gate.gates.terms.check.is_none() {
            return Ok(None);
        }
        let room = turns.room_for_check(gate.config()?.checks.at_once).await;
        if is_at_rest(gate)? {
            return Ok(Some(room));
        }
    }
}

/// A job in the background, such as a development server, may never end.
fn is_at_rest(gate: &Gate) -> Result<bool> {
    let session = gate.worker.read(|view| view.session(&gate.author().key()))?;
    Ok(session.is_none_or(|session| {
        session.state.cause == StateCause::BackgroundJob
            || !matches!(session.state.name(), StateName::Working | StateName::Blocked)
    }))
}

/// When the author last took a prompt or called a tool.
fn author_last_went_on(gate: &Gate) -> Result<Option<Timestamp>> {
    let session = gate.worker.read(|view| view.session(&gate.author().key()))?;
    Ok(session.and_then(|session| session.last_hook?.last_progress_at))
}

/// The work as it stands, and its untracked files.
fn look(gate: &Gate) -> Result<(Examined, Vec<String>)> {
    let Some(checkout) = gate.checkout()? else { return Ok(Default::default()) };
    let sight = Sight::take(&checkout, &gate.round.leftovers)?;
    let base = sight.base(Some(&gate.gates))?;
    let diff = sight.diff(base.as_ref())?;
    let paths = &gate.worker.paths;
    let file = Staged::copy(paths, "work.diff", diff.patch.as_slice())
        .map_err(|cause| Error::file("write to", &paths.attachments(), cause))?;
    let tests = diff.paths.iter().filter(|path| is_a_test(path, gate.gates.terms.check.as_deref()));
    let work = Work {
        commit: sight.snapshot.head.clone(),
        tree: sight.snapshot.tree.clone(),
        base,
        changed_files: diff.paths.len(),
        changed_tests: tests.take(TESTS_NAMED).cloned().collect(),
        diff: file.attachment().clone(),
    };
    let flaw = flaw(gate, &checkout, &sight, &work)?;
    Ok((
        Examined { work: Some(NewWork { work, diff: file }), flaw, ..Examined::default() },
        sight.untracked,
    ))
}

/// Only a commit that changes something can land.
fn flaw(gate: &Gate, checkout: &Checkout, sight: &Sight, work: &Work) -> Result<Option<String>> {
    let Some(branch) = &gate.gates.terms.land else { return Ok(None) };
    let uncommitted = sight.uncommitted()?;
    if !uncommitted.is_empty() {
        let paths = text::listed(&uncommitted);
        return Ok(Some(format!(
            "only commits can land, and these are uncommitted: {paths}. Commit, remove or ignore them."
        )));
    }
    let is_empty =
        work.changed_files == 0 || sight.has_nothing_of_its_own(gate.gates.start.as_ref())?;
    let Some(commit) = work.commit.as_ref().filter(|_| !is_empty) else {
        return Ok(Some(format!(
            "there is nothing to land: no commit of yours changes anything for `{branch}`."
        )));
    };
    let commits = checkout.commits_since(work.base.as_ref(), commit)?;
    let stowaway = gate.worker.read(|view| view.unpassed_among(&commits, &gate.gates.terms))?;
    Ok(stowaway.map(|(task, commit)| {
        format!(
            "it would also land {}, which is work on {task} that has not passed that task's stricter gates. Take it out of your branch's history.",
            commit.short()
        )
    }))
}

/// Finds out whether the check has seen the work as it is now. New files are taken for the check's own, unless the author has been at work.
fn look_again(
    gate: &Gate,
    mut examined: Examined,
    before: &Before,
    has_gone_on: bool,
) -> Result<Examined> {
    let Some((NewWork { work, .. }, checkout)) = examined.work.as_ref().zip(gate.checkout()?)
    else {
        examined.change =
            has_gone_on.then(|| "its receiver was at work while the check ran".into());
        return Ok(examined);
    };
    if !has_gone_on {
        examined.leftovers = leftovers::find(&checkout, &gate.round, before)?;
    }
    let leftovers = [gate.round.leftovers.as_slice(), &examined.leftovers].concat();
    examined.change = Sight::take(&checkout, &leftovers)?.change_from(work, "while the check ran");
    Ok(examined)
}
