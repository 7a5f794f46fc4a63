//! Finds the worktrees whose work would conflict in a merge, uncommitted work included.
//!
//! Sessions that share one folder have nothing to merge. Their clashes come from their hooks' word of each edit.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use courier_core::git::{Changes, Checkout, Git, Merge, ObjectId, Snapshots};
use courier_core::model::{Party, Session, StateName};
use courier_core::{Project, Result};
use tracing::warn;

use crate::programs;
use crate::runtime::{Worker, blocking};

/// The pause after a pass is this many times its length, so the search takes at most 4% of a core.
const PAUSE_PER_PASS: u32 = 24;
const SHORTEST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(1_800);
const PATHS_KEPT: usize = 100;

/// The live sessions of one repository, by the checkout that each works in.
type Crew = BTreeMap<PathBuf, Vec<Session>>;
/// The paths at which the work in two checkouts would conflict.
type Conflicts = Vec<([PathBuf; 2], Vec<String>)>;

#[derive(Default)]
struct Search {
    /// The count of each session's hooks at the last pass.
    seen: HashMap<Party, u64>,
    /// What the log has been told.
    complaints: HashSet<String>,
}

/// Makes passes while a shared repository has a session at work, and otherwise sleeps until the next commit.
pub async fn find_collisions(worker: &Worker) {
    let mut search = Search::default();
    loop {
        let commits = worker.changes.commits_other_than(None).await;
        let began = Instant::now();
        let has_looked =
            search.pass(worker).await.inspect_err(|cause| search.complain(&cause.message));
        tokio::time::sleep((began.elapsed() * PAUSE_PER_PASS).clamp(SHORTEST_PAUSE, LONGEST_PAUSE))
            .await;
        if has_looked == Ok(false) {
            worker.changes.commits_other_than(Some(commits)).await;
        }
    }
}

pub fn takes_advice(worker: &Worker, session: &Session) -> bool {
    let is_wanted =
        || worker.settings.last_valid(session.endpoint.config.as_deref()).policy.collision_notices;
    session.party().is_agent() && !session.cwd.is_empty() && is_wanted()
}

impl Search {
    /// Returns whether any repository was due for a look.
    async fn pass(&mut self, worker: &Worker) -> Result<bool> {
        let mut sessions = worker.read(|view| view.online_sessions())?;
        sessions.retain(|session| takes_advice(worker, session));
        let hooks = |session: &Session| session.last_hook.as_ref().map_or(0, |hook| hook.revision);
        let former = std::mem::replace(
            &mut self.seen,
            sessions.iter().map(|it| (it.party(), hooks(it))).collect(),
        );
        let is_active = |session: &Session| {
            session.state.name() == StateName::Working
                || former.get(&session.party()) != Some(&hooks(session))
        };
        if sessions.len() < 2 || !sessions.iter().any(is_active) {
            return Ok(false);
        }
        let mut crews = blocking(move || crews_of(sessions)).await?;
        crews.retain(|crew| crew.len() > 1 && crew.values().flatten().any(is_active));
        for crew in &crews {
            let git = programs::git(worker, worker.read(|view| view.operators_search_path())?);
            let roots: Vec<_> = crew.keys().cloned().collect();
            match blocking(move || find_conflicts(&git, &roots)).await? {
                Ok(conflicts) => store(worker, crew, conflicts).await?,
                Err(cause) => self.complain(&cause.message),
            }
        }
        Ok(!crews.is_empty())
    }

    fn complain(&mut self, cause: &str) {
        const REMEMBERED: usize = 100;
        if self.complaints.len() < REMEMBERED && self.complaints.insert(cause.to_owned()) {
            warn!("cannot look for collisions: {cause}");
        }
    }
}

fn crews_of(sessions: Vec<Session>) -> Vec<Crew> {
    let mut crews = HashMap::<PathBuf, Crew>::new();
    for session in sessions {
        if let Some(root) = Checkout::root_of(session.work_folder()) {
            crews
                .entry(Project::root_of(&root))
                .or_default()
                .entry(root)
                .or_default()
                .push(session);
        }
    }
    crews.into_values().collect()
}

/// One checkout's work.
struct Side {
    checkout: Checkout,
    changes: Changes,
    head: ObjectId,
    /// A commit of all of it, once that has been needed.
    whole: Option<ObjectId>,
}

impl Side {
    /// `None` before the first commit.
    fn read(git: &Git, root: &Path) -> Result<Option<Self>> {
        let Some(checkout) = Checkout::find(git, root)? else { return Ok(None) };
        let changes = checkout.changes()?;
        Ok(changes.head.clone().map(|head| Self {
            checkout,
            whole: changes.is_clean().then(|| head.clone()),
            changes,
            head,
        }))
    }

    fn commit(&mut self, snapshots: &Snapshots) -> Result<ObjectId> {
        if let Some(whole) = &self.whole {
            return Ok(whole.clone());
        }
        let whole =
            snapshots.commit(&self.head, &snapshots.take(&self.checkout, &self.changes)?.tree)?;
        Ok(self.whole.insert(whole).clone())
    }
}

/// One checkout that git cannot read, or a pair that it cannot merge, does not hide the clashes of the others.
fn find_conflicts(git: &Git, roots: &[PathBuf]) -> Result<Conflicts> {
    let read: Vec<_> = roots.iter().filter_map(|root| Side::read(git, root).transpose()).collect();
    let failure = read.iter().find_map(|side| side.as_ref().err().cloned());
    let mut sides: Vec<_> = read.into_iter().flatten().collect();
    let [first, _, ..] = sides.as_slice() else { return failure.map_or(Ok(Vec::new()), Err) };
    let (snapshots, mut conflicts) = (Snapshots::of(&first.checkout)?, Vec::new());
    while let Some(mut one) = sides.pop() {
        for other in &mut sides {
            let pair = [&one, &*other].map(|side| side.checkout.root().to_owned());
            conflicts
                .extend(conflicts_of(&snapshots, &mut one, other).ok().map(|paths| (pair, paths)));
        }
    }
    Ok(conflicts)
}

fn conflicts_of(snapshots: &Snapshots, one: &mut Side, other: &mut Side) -> Result<Vec<String>> {
    if one.head == other.head && (one.changes.is_clean() || other.changes.is_clean()) {
        return Ok(Vec::new());
    }
    let Merge::Conflict(mut paths) =
        snapshots.merge(&one.commit(snapshots)?, &other.commit(snapshots)?)?
    else {
        return Ok(Vec::new());
    };
    paths.sort();
    paths.dedup();
    paths.truncate(PATHS_KEPT);
    Ok(paths)
}

/// It commits only what has changed.
async fn store(worker: &Worker, crew: &Crew, conflicts: Conflicts) -> Result<()> {
    let parties_in = |root: &PathBuf| {
        crew.get(root).into_iter().flatten().map(Session::party).collect::<Vec<_>>()
    };
    for ([one, other], paths) in &conflicts {
        let (ones, others) = (parties_in(one), parties_in(other));
        let pairs: Vec<_> = ones
            .iter()
            .flat_map(|one| others.iter().map(|other| (one.clone(), other.clone())))
            .collect();
        for (one, other) in pairs {
            if worker.read(|view| view.conflicts_between(&one, &other))? != *paths {
                let paths = paths.clone();
                worker
                    .write_unsynced(move |tx| tx.record_conflicts([&one, &other], &paths))
                    .await?;
            }
        }
    }
    Ok(())
}
