//! The last gate: merge the work with its branch, check the merged tree, and move the branch.

use courier_core::fault::{self, Step};
use courier_core::git::{Branch, Checkout, Merge, ObjectId, ScratchWorktree, Snapshots};
use courier_core::mailbox::{NewCheckRun, StepResult};
use courier_core::model::{CheckOutcome, GateStep, Party};
use courier_core::{Error, Project, Result, platform, text};

use super::check::{self, Purpose};
use super::examining::change_since_check;
use super::gate::Gate;
use super::turns::Turns;
use crate::ops::gates::check_vacancy;
use crate::runtime::blocking;

const TITLE_WIDTH: usize = 72;

/// The task has its branch to itself from the merge to the move.
pub async fn land(gate: &mut Gate, turns: &Turns) -> Result<()> {
    let (project, branch) = (Project::of(gate.folder()?), branch_of(gate)?.clone());
    let Some(_turn) = gate.unless_called_off(turns.turn_on(&project, &branch)).await else {
        return Ok(());
    };
    if gate.place.step == GateStep::ReadyToLand {
        if !gate.advance(StepResult::Beginning).await? {
            return Ok(());
        }
        let Some(merged) = merge_and_check(gate, turns).await? else { return Ok(()) };
        if !gate.advance(merged).await? {
            return Ok(());
        }
    }
    let GateStep::Moving { from, to } = gate.place.step.clone() else { return Ok(()) };
    let moved = gate.off_thread(move |gate| move_branch(gate, from, to)).await?;
    gate.store(moved).await
}

/// `None` if it was called off.
async fn merge_and_check(gate: &Gate, turns: &Turns) -> Result<Option<StepResult>> {
    let (merged, command) = (gate.off_thread(merge).await?, &gate.gates.terms.check);
    let (StepResult::Merged { from, to, .. }, Some(command)) = (&merged, command) else {
        return Ok(Some(merged));
    };
    let room = turns.room_for_check(gate.config()?.checks.at_once);
    let Some(_room) = gate.unless_called_off(room).await else { return Ok(None) };
    let commit = to.clone();
    let scratch =
        gate.off_thread(move |gate| ScratchWorktree::add(&checkout_of(gate)?, &commit)).await?;
    fault::reach(Step::MergeCheckedOut);
    let run = check_merged(gate, command, &scratch).await;
    blocking(move || drop(scratch)).await?;
    let Some(run) = run? else { return Ok(None) };
    let merged = StepResult::Merged { from: from.clone(), to: to.clone(), check: Some(run.into()) };
    Ok(Some(gate.off_thread(change_since_check).await?.map_or(merged, StepResult::Changed)))
}

/// The check runs in the folder that corresponds to the author's, and `setup` at the top.
async fn check_merged(
    gate: &Gate,
    command: &str,
    scratch: &ScratchWorktree,
) -> Result<Option<NewCheckRun>> {
    if let Some(setup) = &gate.config()?.checks.setup {
        let run = check::run(gate, setup, &scratch.path(), Purpose::Setup).await?;
        if run.as_ref().is_none_or(|new| new.run.outcome != CheckOutcome::Passed) {
            return Ok(run);
        }
    }
    let folder = platform::canonical(gate.folder()?);
    let root = Checkout::root_of(&folder).unwrap_or_default();
    let within = folder
        .strip_prefix(root)
        .map_or_else(|_| scratch.path(), |inside| scratch.path().join(inside));
    let run = check::run(gate, command, &within, Purpose::Check).await?;
    if let Some(failed) = run.as_ref().filter(|new| new.run.outcome == CheckOutcome::Failed)
        && gate.config()?.checks.setup.is_none()
        && let [file, ..] =
            gate.off_thread(|gate| checkout_of(gate)?.filtered_files()).await?.as_slice()
    {
        return Err(Error::refused(format!(
            "the check of the merged work {}, perhaps only because a fresh checkout has files such as {} without their filter. \
             Set [checks] setup, as to `git lfs pull`, or to `true` if the check needs none of them",
            failed.run.describe(),
            text::quoted_json(file.as_str())
        )));
    }
    Ok(run)
}

/// It moves no branch. A branch that has nothing of its own is fast-forwarded.
fn merge(gate: &Gate) -> Result<StepResult> {
    if let Some(change) = change_since_check(gate)? {
        return Ok(StepResult::Changed(change));
    }
    let (checkout, branch) = (checkout_of(gate)?.synced(), branch_of(gate)?);
    check_vacancy(&checkout, branch)?;
    let commit = gate.round.work.as_ref().and_then(|work| work.commit.clone());
    let commit = commit.ok_or_else(|| Error::refused("its work has no commit"))?;
    let Some(tip) = checkout.tip_of(branch)? else {
        return Ok(StepResult::Merged { from: None, to: commit, check: None });
    };
    let to = match checkout.merge(&tip, &commit)? {
        Merge::Conflict(paths) => {
            return Ok(StepResult::CannotLand(format!(
                "it conflicts with `{branch}`, which is now at {}, in {}. Merge `{branch}` into your branch, and commit.",
                tip.short(),
                text::listed(&paths)
            )));
        }
        Merge::Clean(tree) if tree == checkout.tree_of(&tip)? => {
            return Ok(StepResult::CannotLand(format!(
                "there is nothing to land: `{branch}` has all of these changes already."
            )));
        }
        Merge::Clean(_) if checkout.contains(&commit, &tip)? => commit,
        Merge::Clean(tree) => {
            let message =
                format!("Land: {}\n\nCourier-Task: {}", title_of(gate), gate.record.task.id);
            checkout.commit_merge(&tree, [&tip, &commit], &message)?
        }
    };
    Ok(StepResult::Merged { from: Some(tip), to, check: None })
}

/// It can be repeated: git moves the branch only from `from`, and the branch itself shows whether that has happened.
fn move_branch(gate: &Gate, from: Option<ObjectId>, to: ObjectId) -> Result<StepResult> {
    fault::reach(Step::MoveBegun);
    let (checkout, branch) = (checkout_of(gate)?, branch_of(gate)?);
    let why = format!("courier: land {}", gate.record.task.id);
    let moved = check_vacancy(&checkout, branch)
        .and_then(|()| checkout.move_branch(branch, from.as_ref(), &to, &why));
    if let Err(refusal) = moved {
        match checkout.tip_of(branch)? {
            tip if tip == from => return Err(refusal),
            Some(tip) if checkout.contains(&tip, &to)? => {}
            _ => return Ok(StepResult::BranchHasMoved),
        }
    }
    fault::reach(Step::BranchMoved);
    Ok(StepResult::Landed {
        listeners: listeners(gate, &checkout)?,
        news: news(gate, &checkout, from, &to)?,
        commit: to,
    })
}

/// The other agents that are open in this repository.
fn listeners(gate: &Gate, checkout: &Checkout) -> Result<Vec<Party>> {
    let project = Project::of(checkout.root());
    let mut sessions = gate.worker.read(|view| view.online_sessions())?;
    sessions.retain(|session| {
        super::collisions::takes_advice(&gate.worker, session)
            && Project::of(session.work_folder()) == project
    });
    Ok(sessions
        .iter()
        .map(|session| session.party())
        .filter(|party| party != gate.author())
        .collect())
}

/// Two lines. The paths are left out if git cannot list them, since the work has landed all the same.
fn news(gate: &Gate, checkout: &Checkout, from: Option<ObjectId>, to: &ObjectId) -> Result<String> {
    let before = from.or_else(|| gate.round.work.as_ref()?.base.clone());
    let paths =
        Snapshots::of(checkout).and_then(|snapshots| snapshots.paths_between(before.as_ref(), to));
    let changes =
        paths.map(|paths| format!("It changes {}. ", text::listed(&paths))).unwrap_or_default();
    let (author, branch, title) = (
        gate.worker.read(|view| view.receivers_name(&gate.record))?,
        branch_of(gate)?,
        text::quoted_json(title_of(gate)),
    );
    Ok(format!(
        "`{author}` has landed {} on `{branch}`, for the task {title}.\n{changes}Look at it if your work depends on that.",
        to.short()
    ))
}

fn title_of(gate: &Gate) -> String {
    text::brief(
        gate.record.task.brief.body.trim_start().lines().next().unwrap_or_default(),
        TITLE_WIDTH,
    )
}

fn branch_of(gate: &Gate) -> Result<&Branch> {
    gate.gates.terms.land.as_ref().ok_or_else(|| Error::refused("it has no branch to land on"))
}

fn checkout_of(gate: &Gate) -> Result<Checkout> {
    gate.checkout()?.ok_or_else(|| Error::refused("its work is in no Git repository"))
}
