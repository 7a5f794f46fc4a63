//! A git worktree of an agent's own, in the repository's `.worktrees`. There, most hosts take it to
//! be as trusted as the repository.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use courier_core::{Error, Result};

pub struct Worktree {
    repository: PathBuf,
    path: PathBuf,
    branch: String,
    /// The folder in it that corresponds to the one it was made from.
    pub cwd: PathBuf,
}

impl Worktree {
    pub fn add(folder: &Path, name: &str) -> Result<Self> {
        let name = name.replace([':', '.'], "-");
        let repository = PathBuf::from(git(folder, &["rev-parse", "--show-toplevel"])?);
        let inside = git(folder, &["rev-parse", "--show-prefix"])?;
        let (relative, branch) = (format!(".worktrees/{name}"), format!("courier/{name}"));
        git(&repository, &["worktree", "add", "-b", &branch, &relative])?;
        let (path, ignore) = (repository.join(relative), repository.join(".worktrees/.gitignore"));
        if !ignore.exists() {
            fs::write(&ignore, "*\n").map_err(|cause| Error::file("write", &ignore, cause))?;
        }
        let cwd =
            Some(path.join(inside)).filter(|cwd| cwd.is_dir()).unwrap_or_else(|| path.clone());
        Ok(Self { repository, path, branch, cwd: courier_core::platform::canonical(&cwd) })
    }

    /// For an agent that never started. git keeps both if they hold any work.
    pub fn discard(self) {
        let _ = git(&self.repository, &["worktree", "remove", &self.path.to_string_lossy()])
            .and_then(|_| git(&self.repository, &["branch", "-d", &self.branch]));
    }
}

fn git(folder: &Path, arguments: &[&str]) -> Result<String> {
    let failed = |cause: &str| {
        Error::refused(format!(
            "cannot make a worktree of {}: {cause}. --worktree needs git, a repository with a commit, and an unused name.",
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
