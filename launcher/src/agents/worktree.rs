//! A git worktree of an agent's own.
//!
//! All of a repository's lie side by side in the `.worktrees` of its main checkout, where most hosts
//! take them to be as trusted as the repository. One never lies inside another, because removing the
//! outer one would delete the work in the inner one.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::time::Duration;

use courier_core::agents::{BRANCH_PREFIX, WORKTREES_FOLDER, lock_file_of, own_worktree_of};
use courier_core::{Error, Project, Result, locked, platform, poll};

/// Long enough for the keeper of an agent that has just ended to let go of its worktree.
const VACANCY_PATIENCE: Duration = Duration::from_secs(1);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Keep it until the agent has started: meanwhile no other agent is given the same worktree.
pub struct Worktree {
    /// The folder that it was asked for from.
    source: PathBuf,
    path: PathBuf,
    branch: String,
    made: Made,
    _occupancy: Occupancy,
    /// The folder in it that corresponds to the one it was asked for from.
    pub cwd: PathBuf,
}

/// What did not exist before, and so may be discarded.
#[derive(Clone, Copy, PartialEq)]
enum Made {
    Nothing,
    Worktree,
    WorktreeAndBranch,
}

impl Worktree {
    /// The worktree of this name. A new branch starts at the commit that `folder` has checked out.
    pub fn add(folder: &Path, name: &str) -> Result<Self> {
        // git can trip over a worktree that is only half made.
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = locked(&TURN);
        let name = name.replace([':', '.'], "-");
        let branch = format!("{BRANCH_PREFIX}{name}");
        let checkout = PathBuf::from(git(folder, &["rev-parse", "--show-toplevel"])?);
        let inside = git(folder, &["rev-parse", "--show-prefix"])?;
        let known = registered(folder)?;
        // Version 0.1.0 may have put it inside another worktree, and its work is there.
        let earlier = known.iter().find(|path| is_worktree_named(path, &name, &known)).cloned();
        let path = match earlier {
            Some(path) => path,
            None => make_parent_folder(&checkout)?.join(&name),
        };
        let occupancy = Occupancy::of_vacant(&path)?;
        let made = check_out(folder, &path, &branch)?;
        let cwd =
            Some(path.join(inside)).filter(|cwd| cwd.is_dir()).unwrap_or_else(|| path.clone());
        let cwd = platform::canonical(&cwd);
        Ok(Self { source: folder.to_owned(), path, branch, made, _occupancy: occupancy, cwd })
    }

    /// All of the repository that a commit on one of Courier's branches writes to. Its hooks and settings are not among it.
    pub fn folders_for_commits(&self) -> Result<Vec<PathBuf>> {
        let path_of = |option| {
            git(&self.path, &["rev-parse", "--path-format=absolute", option]).map(PathBuf::from)
        };
        let (shared, branches) = (
            path_of("--git-common-dir")?,
            Path::new("refs/heads").join(BRANCH_PREFIX.trim_end_matches('/')),
        );
        let folders = vec![
            path_of("--git-dir")?,
            shared.join("objects"),
            shared.join(&branches),
            shared.join("logs").join(branches),
        ];
        for folder in &folders {
            fs::create_dir_all(folder).map_err(|cause| Error::file("create", folder, cause))?;
        }
        Ok(folders)
    }

    /// For an agent that never started: removes what `add` made. git keeps whatever holds work.
    pub fn discard(self) {
        let remove = || git(&self.source, &["worktree", "remove", &self.path.to_string_lossy()]);
        if self.made == Made::Nothing || remove().is_err() {
            return;
        }
        if self.made == Made::WorktreeAndBranch {
            let _ = git(&self.source, &["branch", "-d", &self.branch]);
        }
        let _ = fs::remove_file(lock_file_of(&self.path));
    }
}

/// The paths of the repository's worktrees, including those whose folder has been deleted.
fn registered(folder: &Path) -> Result<Vec<PathBuf>> {
    let list = git(folder, &["worktree", "list", "--porcelain"])?;
    let paths = list.lines().filter_map(|line| line.strip_prefix("worktree "));
    Ok(paths.map(|path| platform::canonical(Path::new(path))).collect())
}

/// Whether `path` is a checkout at `.worktrees/NAME` in one of the `known` worktrees.
fn is_worktree_named(path: &Path, name: &str, known: &[PathBuf]) -> bool {
    path.join(".git").exists()
        && known.iter().any(|outer| outer.join(WORKTREES_FOLDER).join(name) == path)
}

/// Makes the project's `.worktrees`, and has git ignore it.
fn make_parent_folder(checkout: &Path) -> Result<PathBuf> {
    let parent = Project::root_of(checkout).join(WORKTREES_FOLDER);
    let ignore = parent.join(".gitignore");
    if !ignore.exists() {
        fs::create_dir_all(&parent)
            .and_then(|()| fs::write(&ignore, "*\n"))
            .map_err(|cause| Error::file("write", &ignore, cause))?;
    }
    Ok(parent)
}

/// Makes `path` a worktree, unless it is one.
fn check_out(folder: &Path, path: &Path, branch: &str) -> Result<Made> {
    let is_registered = registered(folder)?.contains(&platform::canonical(path));
    if is_registered && path.join(".git").exists() {
        return Ok(Made::Nothing);
    }
    // This removes only an empty folder.
    if path.exists() && fs::remove_dir(path).is_err() {
        return Err(Error::refused(format!(
            "{} is in the way, and is not a worktree of this repository. Move it, or choose another name.",
            path.display()
        )));
    }
    let path = path.to_string_lossy();
    if is_registered {
        // Its folder was deleted by hand, and git still counts its branch as checked out.
        git(folder, &["worktree", "remove", &path])?;
    }
    if git(folder, &["show-ref", "--verify", &format!("refs/heads/{branch}")]).is_ok() {
        git(folder, &["worktree", "add", &path, branch]).map(|_| Made::Worktree)
    } else {
        git(folder, &["worktree", "add", "-b", branch, &path]).map(|_| Made::WorktreeAndBranch)
    }
}

/// Shows that an agent works in a worktree, or is starting there. It is a shared lock on a file
/// beside the worktree, so it ends with its process and holds across mailboxes.
pub(super) struct Occupancy {
    _file: File,
}

impl Occupancy {
    /// For a keeper. `None` if its agent's folder is in no worktree of Courier's.
    pub fn of_folder(cwd: &Path) -> Option<Self> {
        let file = File::open(lock_file_of(&own_worktree_of(cwd)?)).ok()?;
        file.lock_shared().ok().map(|()| Self { _file: file })
    }

    /// Refuses a worktree that has an agent.
    pub fn of_vacant(worktree: &Path) -> Result<Self> {
        let path = lock_file_of(worktree);
        let failed = |cause| Error::file("lock", &path, cause);
        let file =
            File::options().read(true).append(true).create(true).open(&path).map_err(failed)?;
        poll::until(VACANCY_PATIENCE, POLL_INTERVAL, || file.try_lock().ok()).ok_or_else(|| {
            Error::refused(format!(
                "an agent already works in {}. Choose another name, or end it with `courier stop`.",
                worktree.display()
            ))
        })?;
        // The new agent's keeper must be able to join in.
        file.unlock().and_then(|()| file.lock_shared()).map_err(failed)?;
        Ok(Self { _file: file })
    }
}

fn git(folder: &Path, arguments: &[&str]) -> Result<String> {
    let failed = |cause: &str| {
        Error::refused(format!(
            "cannot make a worktree of {}: {cause}. --worktree needs git, a repository with a commit, and a name whose \
             branch is not checked out elsewhere.",
            folder.display()
        ))
    };
    let output =
        Command::new("git").args(arguments).current_dir(folder).stdin(Stdio::null()).output();
    let output = output.map_err(|cause| failed(&cause.to_string()))?;
    if !output.status.success() {
        return Err(failed(
            String::from_utf8_lossy(&output.stderr).lines().last().unwrap_or_default(),
        ));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim_end_matches(['\r', '\n']).to_owned())
}
