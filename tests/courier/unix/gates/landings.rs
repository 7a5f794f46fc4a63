//! `--land`: the branch moves only to a commit that has been checked, and no checkout is disturbed.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::{SLOW, rounds};
use crate::support::{Shop, assert_contains, git, text};
use crate::unix::supervision::{Agent, await_only_item};

/// `SLOW` only where the merged tree is checked.
fn slow_when_merged() -> String {
    format!("test \"$PWD\" = \"$COURIER_WORK_FOLDER\" || {{ {SLOW}; }}")
}

#[track_caller]
fn assert_no_scratch_is_left(shop: &Shop) {
    assert!(!git(shop, "shop", "worktree list").contains("scratch"));
    assert_eq!(shop.db.with_extension("sqlite3.scratch").read_dir().unwrap().count(), 0);
}

#[test]
fn a_missing_branch_is_created_and_later_work_is_merged_and_announced() {
    let shop = Shop::with(&["ada", "bo"]);
    let mut bystander = Agent::open_in(&shop, "claude", "bystander", "shop");
    let mut stranger = Agent::open_in(&shop, "claude", "stranger", "");
    let main = shop.tip("main");
    let [first, second] =
        ["ada", "bo"].map(|name| shop.give(name, &["--check", "true", "--land", "next"]));
    let commits = ["ada", "bo"].map(|name| shop.commit(name, name, "work"));
    shop.report("ada", &first);
    assert_eq!(shop.await_field(&first, "state", "completed")["landed"], commits[0]);
    let news = bystander.hook("UserPromptSubmit", json!({}));
    assert_contains(
        &news,
        &["`ada` has landed", &commits[0][..12], "`next`", "Mend the list.", "changes \\\"ada\\\""],
    );
    assert_eq!(
        [&mut bystander, &mut stranger].map(|it| it.hook("UserPromptSubmit", json!({}))),
        ["", ""]
    );

    shop.report("bo", &second);
    let landed = text(&shop.await_field(&second, "state", "completed")["landed"]);
    assert_eq!(
        git(&shop, "shop", "log -1 --format=%H,%P next").trim(),
        format!("{landed},{}", commits.join(" "))
    );
    assert_eq!(
        (shop.tip("main"), shop.tip("bo"), git(&shop, "shop", "status --short")),
        (main, Some(commits[1].clone()), String::new())
    );
    let mode = |file: &str| {
        shop.home.join("shop/.git/refs/heads").join(file).metadata().unwrap().permissions().mode()
    };
    assert_eq!(
        mode("next"),
        mode("main"),
        "what the worker writes has the user's usual permissions"
    );
    assert_no_scratch_is_left(&shop);
}

#[test]
fn uncommitted_empty_and_conflicting_work_goes_back_and_the_queue_moves_on() {
    let shop = Shop::with(&["ada", "bo", "cy"]);
    let [first, second, third] =
        ["ada", "bo", "cy"].map(|name| shop.give(name, &["--land", "next", "--rounds", "4"]));
    let landed = shop.commit("ada", "list", "ada's\n");
    shop.report("ada", &first);
    shop.await_state(&first, "completed");

    git(&shop, "bo", "commit --allow-empty -m nothing");
    shop.report("bo", &second);
    assert_contains(&shop.rework("bo", &second), &["nothing to land"]);
    shop.write("bo/list", "bo's\n");
    shop.report("bo", &second);
    assert_contains(&shop.rework("bo", &second), &["uncommitted: \"list\""]);
    git(&shop, "bo", "commit -am work");
    shop.report("bo", &second);
    assert_contains(
        &shop.rework("bo", &second),
        &["conflicts with `next`", &landed[..12], "\"list\""],
    );

    shop.commit("cy", "other", "");
    shop.report("cy", &third);
    shop.await_state(&third, "completed");
    git(&shop, "bo", "merge -X ours next");
    shop.report("bo", &second);
    shop.await_state(&second, "completed");
    assert_eq!(git(&shop, "shop", "show next:list"), "bo's\n");
}

#[test]
fn work_that_passes_alone_and_fails_when_merged_does_not_land() {
    let shop = Shop::with(&["ada", "bo"]);
    let tasks = ["ada", "bo"].map(|name| {
        (
            name,
            shop.give(
                name,
                &["--check", "! test -e ada -a -e bo", "--land", "next", "--rounds", "1"],
            ),
        )
    });
    tasks.iter().for_each(|(name, _)| drop(shop.commit(name, name, "")));
    tasks.iter().for_each(|(name, id)| shop.report(name, id));
    let outcome = shop.run(&["wait", &tasks[0].1, &tasks[1].1]);
    assert_contains(
        &outcome.stdout,
        &["completed, and landed as", "on the work as merged with `next`"],
    );
    assert_eq!(git(&shop, "shop", "ls-tree --name-only next").lines().count(), 2);
}

#[test]
fn setup_prepares_the_scratch_worktree_and_its_failure_goes_to_the_operator() {
    let shop = Shop::with(&["coder"]);
    shop.set("setup = 'echo no network; false'");
    let id = shop.give("coder", &["--check", "test -e modules", "--land", "next", "--rounds", "1"]);
    shop.commit("coder", ".gitignore", "modules");
    shop.write("coder/modules", "");
    shop.report("coder", &id);
    assert_contains(
        &text(&await_only_item(&shop, "gate")["detail"]),
        &["setup failed", "no network"],
    );
    assert_eq!(shop.tip("next"), None);

    shop.set("setup = 'cp \"$COURIER_WORK_FOLDER\"/modules .'");
    shop.ok(&["retry", &id]);
    assert_eq!(rounds(&shop.await_field(&id, "state", "completed")), ["1 passed"]);
}

#[test]
fn a_branch_that_moves_during_the_check_is_merged_and_checked_again() {
    let shop = Shop::with(&["coder"]);
    git(&shop, "shop", "branch next");
    let id = shop.give("coder", &["--check", &slow_when_merged(), "--land", "next"]);
    shop.commit("coder", "fix", "");
    shop.report("coder", &id);
    shop.await_file("begun");
    shop.commit("shop", "persons", "");
    git(&shop, "shop", "branch -f next main");
    shop.write("go", "");
    shop.await_state(&id, "completed");
    assert_eq!(git(&shop, "shop", "ls-tree --name-only next"), "fix\nlist\npersons\n");
    assert_eq!(shop.read("begun").lines().count(), 2);
}

#[test]
fn a_cancel_or_a_checkout_during_the_check_keeps_the_branch_where_it_is() {
    let shop = Shop::with(&["ada", "bo"]);
    git(&shop, "shop", "branch next");
    let before = shop.tip("next");
    let [first, second] = ["ada", "bo"]
        .map(|name| shop.give(name, &["--check", &slow_when_merged(), "--land", "next"]));
    ["ada", "bo"].iter().for_each(|name| drop(shop.commit(name, name, "")));
    shop.report("ada", &first);
    shop.await_file("begun");
    shop.report("bo", &second);
    shop.await_field(&second, "stage", "land");
    assert_eq!(shop.read("begun").lines().count(), 1, "one task at a time has the branch");
    shop.ok(&["cancel", &first]);
    crate::support::until("the second is checked", || shop.read("begun").lines().count() == 2);

    git(&shop, "shop", "switch next");
    shop.write("go", "");
    assert_contains(
        &text(&await_only_item(&shop, "gate")["detail"]),
        &["`next` is checked out in"],
    );
    assert_eq!((shop.tip("next"), git(&shop, "shop", "status --short")), (before, String::new()));
    git(&shop, "shop", "switch main");
    shop.ok(&["retry", &second]);
    shop.await_state(&second, "completed");
    assert_eq!(git(&shop, "shop", "ls-tree --name-only next"), "bo\nlist\n");
    assert_no_scratch_is_left(&shop);
}

#[test]
fn an_error_of_gits_is_no_answer() {
    let shop = Shop::with(&["coder"]);
    let id = shop.give("coder", &["--land", "next", "--rounds", "1"]);
    shop.commit("coder", "fix", "");
    let lock = shop.write("shop/.git/refs/heads/next.lock", "");
    shop.report("coder", &id);
    assert_contains(
        &text(&await_only_item(&shop, "gate")["detail"]),
        &["`git update-ref`", "next.lock"],
    );
    assert_eq!((&shop.status(&id)["state"], shop.tip("next")), (&json!("acknowledged"), None));
    std::fs::remove_file(lock).unwrap();
    shop.ok(&["retry", &id]);
    assert_eq!(shop.await_field(&id, "state", "completed")["landed"], json!(shop.tip("next")));
}

#[test]
fn no_program_that_the_repository_names_is_run() {
    let shop = Shop::with(&["coder"]);
    git(&shop, "shop", "branch next");
    let id = shop.give("coder", &["--check", "true", "--review", "operator", "--land", "next"]);
    shop.commit("shop", ".gitattributes", "* filter=a=b diff=trap merge=trap\n");
    shop.commit("shop", "list", "one\n2\n3\n4\n5\n6\n7\n8\n9\n");
    git(&shop, "shop", "branch -f next main");
    git(&shop, "coder", "merge main~1");
    shop.commit("coder", "list", "1\n2\n3\n4\n5\n6\n7\n8\nnine\n");
    let trap = format!("#!/bin/sh\necho \"$0 $*\" >> {}/trapped\n", shop.home.display());
    for hook in ["trap", "post-checkout", "reference-transaction", "post-index-change"] {
        let file = shop.write(format!("shop/.git/hooks/{hook}"), &trap);
        std::fs::set_permissions(file, PermissionsExt::from_mode(0o755)).unwrap();
    }
    let programs = [
        "core.fsmonitor",
        "filter.a=b.clean",
        "filter.a=b.smudge",
        "filter.a=b.process",
        "diff.external",
        "diff.trap.textconv",
        "diff.trap.command",
        "merge.trap.driver",
    ];
    for name in programs {
        git(&shop, "shop", &format!("config {name} {}/shop/.git/hooks/trap", shop.home.display()));
    }
    git(&shop, "shop", "config filter.a=b.required true");

    shop.write("coder/list", "dirty\n");
    assert_contains(&shop.ok(&["diff", &id]), &["+dirty"]);
    shop.write("coder/list", "1\n2\n3\n4\n5\n6\n7\n8\nnine\n");
    shop.report("coder", &id);
    shop.await_review(&id);
    shop.ok(&["accept", &id]);
    shop.await_state(&id, "completed");
    assert_eq!(std::fs::read_to_string(shop.home.join("trapped")).ok(), None);
    assert_eq!(git(&shop, "shop", "cat-file -p next:list"), "one\n2\n3\n4\n5\n6\n7\n8\nnine\n");
}

#[test]
fn one_receivers_tasks_take_turns_and_none_lands_work_that_anothers_gates_refused() {
    let shop = Shop::with(&["coder"]);
    let first = shop.give("coder", &["--review", "operator", "--land", "next", "--rounds", "1"]);
    let [second, third] = [(); 2].map(|()| shop.give("coder", &["--land", "next"]));
    let withheld = || [&second, &third].map(|id| shop.status(id)["withheld"] == true);
    assert_eq!(withheld(), [true, true]);
    let refused = shop.commit("coder", "bad", "");
    shop.report("coder", &first);
    shop.await_review(&first);
    shop.ok(&["reject", &first, "No."]);
    assert_eq!(withheld(), [false, true]);

    shop.ok(&["inbox", "--as", "coder"]);
    shop.commit("coder", "good", "");
    shop.report("coder", &second);
    assert_contains(&shop.rework("coder", &second), &[&refused[..12], &first]);
    git(&shop, "coder", &format!("rebase --onto main {refused}"));
    shop.report("coder", &second);
    shop.await_state(&second, "completed");
    assert_eq!(
        (git(&shop, "shop", "ls-tree --name-only next"), withheld()),
        ("good\nlist\n".into(), [false, false])
    );
}

#[test]
fn merging_main_is_no_work_and_a_change_during_the_merged_check_voids_it() {
    let shop = Shop::with(&["coder"]);
    let id = shop.give("coder", &["--check", &slow_when_merged(), "--land", "next"]);
    shop.commit("shop", "persons", "");
    git(&shop, "coder", "merge main");
    shop.report("coder", &id);
    assert_contains(&shop.rework("coder", &id), &["nothing to land"]);

    shop.commit("coder", "fix", "first");
    shop.report("coder", &id);
    shop.await_file("begun");
    let second = shop.commit("coder", "fix", "second");
    shop.write("go", "");
    let status = shop.await_field(&id, "state", "completed");
    assert_eq!(
        (rounds(&status).join(", "), &status["landed"]),
        ("1 failed, 2 voided, 2 passed".into(), &json!(second))
    );
}

#[test]
fn a_filters_files_are_not_uncommitted_and_a_check_that_needs_them_is_not_the_authors_fault() {
    let shop = Shop::with(&["coder"]);
    let filter = "[filter \"rot\"]\nclean = tr a-z n-za-m\nsmudge = tr a-z n-za-m\n";
    shop.write("shop/.git/config", shop.read("shop/.git/config") + filter);
    let id =
        shop.give("coder", &["--check", "grep -q plain x.bin", "--land", "next", "--rounds", "1"]);
    shop.write("coder/.gitattributes", "*.bin filter=rot\n");
    shop.commit("coder", "x.bin", "plain");
    shop.report("coder", &id);
    assert_contains(&text(&await_only_item(&shop, "gate")["detail"]), &["x.bin", "[checks] setup"]);
    assert_contains(&shop.refused(&["dismiss", &id]), &["would wait for ever"]);
    shop.set("setup = 'rm x.bin; git checkout x.bin'");
    shop.ok(&["retry", &id]);
    shop.await_state(&id, "completed");
}

#[test]
fn uncommitted_work_in_a_submodule_is_seen() {
    let shop = Shop::with(&["coder"]);
    git(&shop, ".", "init library");
    shop.commit("library", "file", "");
    git(&shop, "coder", &format!("submodule add {}/library", shop.home.display()));
    let id = shop.give("coder", &["--land", "next"]);
    shop.commit("coder", "fix", "");
    shop.write("coder/library/file", "edited");
    shop.report("coder", &id);
    assert_contains(&shop.rework("coder", &id), &["uncommitted: \"library\""]);
}

#[test]
fn a_branch_that_git_would_not_move_is_refused_at_the_send() {
    let shop = Shop::with(&["coder", "other"]);
    git(&shop, "shop", "branch next/ui");
    ["1", "2", "3"].iter().for_each(|content| drop(shop.commit("other", "file", content)));
    git(&shop, "other", "bisect start HEAD main");
    for (branch, cause) in
        [("next", "beside `next/ui`"), ("main/x", "beside `main`"), ("other", "is checked out in")]
    {
        assert_contains(&shop.refused(&["send", "coder", "Do it.", "--land", branch]), &[cause]);
    }
}
