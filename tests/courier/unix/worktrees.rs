//! `spawn --worktree`, with the real git.

use std::fs;
use std::path::PathBuf;

use courier_core::Project;

use crate::support::{Staffed, assert_contains, git, text};

/// A team, and the repository `app` with one commit.
fn with_repository() -> Staffed {
    let team = Staffed::new();
    std::os::unix::fs::symlink("/usr/bin/git", team.home.join("git")).unwrap();
    git(&team, ".", "init app");
    commit(&team, "app", "first");
    team
}

fn commit(team: &Staffed, folder: &str, file: &str) {
    team.write(format!("{folder}/{file}"), file);
    git(team, folder, "add .");
    git(team, folder, "commit -m work");
}

/// Returns the agent's folder.
fn spawn(team: &Staffed, name: &str, from: &str) -> PathBuf {
    text(&team.start(name, &["--worktree", "--cwd", from])["cwd"]).into()
}

fn refusal(team: &Staffed, name: &str, from: &str) -> String {
    let spawn = ["spawn", "gemini", "--headless", "--worktree", "--name", name, "--cwd", from];
    team.refused(&[&spawn[..], &["--", "--fail"]].concat())
}

#[test]
fn a_worktree_made_from_inside_another_is_its_sibling_and_starts_at_its_commit() {
    let team = with_repository();
    spawn(&team, "ada", "app");
    commit(&team, "app/.worktrees/ada", "src/adas");
    let bo = spawn(&team, "bo", "app/.worktrees/ada/src");
    assert_eq!(bo, team.home.join("app/.worktrees/bo/src"));

    assert_contains(&refusal(&team, "cy", "app/.worktrees/ada"), &["exited with code 7"]);
    assert_eq!(git(&team, "app", "branch --list courier/cy"), "");

    team.ok(&["stop", "ada"]);
    git(&team, "app", "worktree remove .worktrees/ada");
    assert_eq!(team.read(bo.join("adas")), "src/adas");
    assert_eq!(git(&team, "app", "status --porcelain"), "");
}

#[test]
fn a_name_gets_its_worktree_again_and_a_failed_start_leaves_that() {
    let team = with_repository();
    let first = spawn(&team, "ada", "app");
    team.ok(&["stop", "ada"]);
    assert_contains(&refusal(&team, "ada", "app"), &["exited with code 7"]);
    assert!(first.join("first").exists());

    team.write(first.join("draft"), "unsaved");
    assert_eq!(spawn(&team, "ada", "app"), first);
    assert_eq!(team.read(first.join("draft")), "unsaved");
}

#[test]
fn a_branch_outlasts_its_worktree_however_that_went() {
    let team = with_repository();
    let path = spawn(&team, "ada", "app");
    commit(&team, "app/.worktrees/ada", "adas");
    // git would now let the branch be deleted.
    git(&team, "app", "merge courier/ada");
    commit(&team, "app", "later");
    let removals: [&dyn Fn(); 3] = [
        &|| drop(git(&team, "app", "worktree remove .worktrees/ada")),
        &|| fs::remove_dir_all(&path).unwrap(),
        &|| fs::remove_dir_all(team.home.join("app/.worktrees")).unwrap(),
    ];
    for remove in removals {
        team.ok(&["stop", "ada"]);
        remove();
        assert_contains(&refusal(&team, "ada", "app"), &["exited with code 7"]);
        assert_eq!(spawn(&team, "ada", "app"), path);
        assert!(path.join("adas").exists() && !path.join("later").exists());
    }
}

#[test]
fn two_live_agents_never_get_one_worktree() {
    let team = with_repository();
    let path = spawn(&team, "a-b", "app");
    for name in ["a-b", "a.b"] {
        assert_contains(&refusal(&team, name, "app"), &["already works in"]);
    }
    assert!(path.join("first").exists());
}

#[test]
fn what_is_not_couriers_worktree_is_refused_and_left() {
    let team = with_repository();
    team.write("app/.worktrees/ada/notes", "mine");
    assert_contains(&refusal(&team, "ada", "app"), &["is in the way"]);
    assert_eq!(team.read("app/.worktrees/ada/notes"), "mine");
    assert_eq!(git(&team, "app", "branch --list courier/ada"), "");

    git(&team, "app", "switch -c courier/bo");
    assert_contains(&refusal(&team, "bo", "app"), &["checked out elsewhere"]);
}

#[test]
fn a_worktree_that_an_older_version_nested_is_used_where_it_is() {
    let team = with_repository();
    git(&team, "app", "worktree add -b courier/ada .worktrees/ada");
    git(&team, "app/.worktrees/ada", "worktree add -b courier/bo .worktrees/bo");
    assert_eq!(spawn(&team, "bo", "app"), team.home.join("app/.worktrees/ada/.worktrees/bo"));
}

#[test]
fn the_worktrees_of_a_bare_repository_or_a_submodule_are_siblings_and_one_project() {
    let team = with_repository();
    git(&team, ".", "clone --bare app bare.git");
    git(&team, "bare.git", "worktree add ../checkout");
    git(&team, ".", "clone --bare app hub/.bare");
    team.write("hub/.git", "gitdir: ./.bare\n");
    git(&team, "hub", "worktree add trunk");
    git(&team, ".", "init outer");
    git(&team, "outer", "submodule add ../app worktrees/lib");
    for (name, checkout, root) in [
        ("a", "checkout", "bare.git"),
        ("b", "hub/trunk", "hub"),
        ("c", "outer/worktrees/lib", "outer/worktrees/lib"),
    ] {
        let root = team.home.join(root);
        let first = spawn(&team, name, checkout);
        let second = spawn(&team, &format!("{name}2"), first.to_str().unwrap());
        assert_eq!(first, root.join(".worktrees").join(name));
        assert_eq!(second.parent(), first.parent());
        for folder in [&root, &team.home.join(checkout), &first, &second] {
            assert_eq!(Project::of(folder).as_str(), root.to_str().unwrap(), "{folder:?}");
        }
    }
}

#[test]
fn only_a_vacant_worktree_whose_work_has_landed_is_removed() {
    let team = with_repository();
    let [landed, unlanded, dirty, running] =
        ["landed", "unlanded", "dirty", "running"].map(|name| spawn(&team, name, "app"));
    commit(&team, "app/.worktrees/landed", "one");
    git(&team, "app", "branch next courier/landed");
    commit(&team, "app/.worktrees/unlanded", "two");
    git(&team, "app", "branch courier/copy courier/unlanded");
    team.write(dirty.join("notes"), "unsaved");

    let stopped = team.ok(&["stop", "unlanded", "dirty", "--remove-worktree"]);
    assert_contains(
        &stopped,
        &["unlanded: it has commits that have not landed", "dirty: it has uncommitted work"],
    );
    team.ok(&["stop", "landed"]);
    let prune = |flags: &[&str]| {
        team.command(&[&["prune", "--worktrees"], flags].concat())
            .current_dir(team.home.join("app"))
            .output()
            .unwrap()
    };
    assert_contains(
        &String::from_utf8_lossy(&prune(&["--dry-run"]).stdout),
        &["Would remove", "running: a session is open"],
    );
    assert!(landed.exists());
    assert!(prune(&[]).status.success());
    assert_eq!(
        [&landed, &unlanded, &dirty, &running].map(|it| it.exists()),
        [false, true, true, true]
    );
    assert_eq!(git(&team, "app", "branch --list courier/landed"), "");

    assert_contains(&team.ok(&["stop", "running", "--remove-worktree"]), &["Removed"]);
    assert!(!running.exists());
}
