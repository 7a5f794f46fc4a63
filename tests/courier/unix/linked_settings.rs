//! Settings and skills that are links, as dotfile managers make them.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::{Sandbox, assert_contains, contents};

#[test]
fn skills_in_a_folder_that_two_clis_share_are_installed_once_and_removed() {
    let sandbox = Sandbox::new();
    let shared = sandbox.home.join("shared");
    fs::create_dir(&shared).unwrap();
    for home in [".claude", ".codex"] {
        fs::create_dir(sandbox.home.join(home)).unwrap();
        symlink(&shared, sandbox.home.join(home).join("skills")).unwrap();
    }
    let run = |verb| {
        sandbox.json(&["skills", verb, "--cli", "claude", "--cli", "codex"])["files"]
            .as_array()
            .unwrap()
            .len()
    };
    assert_eq!((run("install"), contents(&shared).len()), (3, 3));
    assert_eq!((run("uninstall"), contents(&shared).len()), (3, 0));
}

#[test]
fn a_link_into_a_read_only_store_is_refused_and_nothing_is_left() {
    let sandbox = Sandbox::new();
    let target = sandbox.write("store/settings.json", "{}");
    fs::set_permissions(&target, fs::Permissions::from_mode(0o444)).unwrap();
    sandbox.write(".claude.json", "{}");
    fs::create_dir(sandbox.home.join(".claude")).unwrap();
    symlink(&target, sandbox.home.join(".claude/settings.json")).unwrap();
    let all = || ["", ".claude", "store"].map(|folder| contents(&sandbox.home.join(folder)));
    let before = all();

    let refusal = sandbox.refused(&["install", "--harness", "claude", "--apply"]);
    assert_contains(&refusal, &[&target.to_string_lossy(), "read-only", "Nothing was changed"]);
    assert_eq!(all(), before);
}

#[test]
fn an_install_that_fails_halfway_leaves_no_backup() {
    let sandbox = Sandbox::new();
    sandbox.write(".claude.json", "{}");
    fs::create_dir(sandbox.home.join(".claude")).unwrap();
    symlink("/dev/fd/no-such-folder/settings.json", sandbox.home.join(".claude/settings.json"))
        .unwrap();
    let before = contents(&sandbox.home);
    assert_contains(
        &sandbox.refused(&["install", "--harness", "claude", "--apply"]),
        &["no-such-folder"],
    );
    assert_eq!(contents(&sandbox.home), before);
}
