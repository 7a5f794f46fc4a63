//! `--check`: a report is a claim until the worker has run the command.

use serde_json::json;

use super::{SLOW, rounds};
use crate::support::{Mcp, Running, Sandbox, Shop, assert_contains, is_running, text, until};
use crate::unix::supervision::{Agent, await_only_item, items};

#[test]
fn a_false_report_goes_back_under_its_id_while_its_follower_and_its_sender_wait() {
    let shop = Shop::with(&["coder", "lead"]);
    let id = shop
        .give("coder", &["--check", "echo out; echo 'no fix' >&2; test -e fix", "--as", "lead"]);
    let follower = shop.ok(&["send", "coder", "Next.", "--after", &id]);
    shop.report("coder", &id);

    let why = shop.rework("coder", &id);
    assert_contains(&why, &["round 1 of 3", "exit code 1", "out\nno fix", "give up"]);
    assert_eq!(
        (&shop.status(&follower)["withheld"], &shop.status(&id)["result"]),
        (&json!(true), &json!(null))
    );
    assert_eq!(shop.json(&["inbox", "--as", "lead"]), json!([]));

    shop.write("coder/fix", "");
    shop.report("coder", &id);
    assert_eq!(shop.ok(&["wait", &id]), "All tests pass.");
    let status = shop.status(&id);
    assert_eq!(
        (rounds(&status), &status["stage"]),
        (vec!["1 failed".into(), "2 passed".into()], &json!(null))
    );
    assert_eq!(shop.read(text(&status["rounds"][0]["check"]["log"]["path"])), "out\nno fix\n");
    assert_eq!(shop.status(&follower)["withheld"], false);
    assert_eq!(shop.json(&["inbox", "--as", "lead"]).as_array().unwrap().len(), 1);
    let shown = shop.ok(&["status", &id]);
    assert_contains(
        &shown,
        &["Round 1, failed", "Round 2, passed", "check_failed", "sent_back", "check_passed"],
    );
    assert_contains(&shop.ok(&["diff", &id]), &["diff --git a/fix b/fix"]);
}

#[test]
fn the_last_round_fails_the_task_and_says_why_and_a_receiver_may_give_up_before() {
    let shop = Shop::with(&["coder"]);
    let id = shop.give("coder", &["--check", "echo 3 tests failed; false", "--rounds", "1"]);
    shop.report("coder", &id);
    assert_contains(&shop.refused(&["wait", &id]), &["last round (1 of 1)", "3 tests failed"]);

    let id = shop.give("coder", &["--check", "false"]);
    shop.report("coder", &id);
    shop.rework("coder", &id);
    shop.ok(&["reply", &id, "It cannot be done.", "--failed", "--as", "coder"]);
    assert_eq!(shop.await_field(&id, "state", "failed")["result"], "It cannot be done.");
}

#[test]
fn a_missing_program_goes_to_the_operator_and_spends_no_round() {
    let shop = Shop::with(&["coder", "lead"]);
    shop.configure("");
    let id = shop.give("coder", &["--check", "linter", "--rounds", "1", "--as", "lead"]);
    shop.report("coder", &id);
    let item = await_only_item(&shop, "gate");
    assert_contains(
        &item.to_string(),
        &["could not run (exit code 127)", "linter: command not found", "courier retry"],
    );
    assert_eq!(
        (&shop.status(&id)["state"], shop.json(&["inbox", "--as", "lead"])),
        (&json!("acknowledged"), json!([]))
    );

    shop.write("tools/keep", "");
    std::os::unix::fs::symlink("/bin/true", shop.home.join("tools/linter")).unwrap();
    let path = format!("{0}:{0}/tools", shop.home.display());
    Running::start(shop.command(&["retry", &id]).env("PATH", path)).finish();
    assert_eq!(rounds(&shop.await_field(&id, "state", "completed")), ["1 passed"]);
}

#[test]
fn a_check_that_runs_out_of_time_fails_and_leaves_no_process() {
    let shop = Shop::with(&["coder"]);
    shop.set("timeout_seconds = 1");
    let id = shop.give(
        "coder",
        &["--check", "setsid sleep 600 & echo $! > ~/pid; yes | head -c 50000000; sleep 600"],
    );
    shop.report("coder", &id);
    let why = shop.rework("coder", &id);
    assert!(why.contains("time limit") && why.len() < 2_000, "{why}");
    assert!(!is_running(shop.read("pid").trim().parse().unwrap()));
    assert!(shop.status(&id)["rounds"][0]["check"]["log"]["size"].as_u64().unwrap() < 1_100_000);
}

#[test]
fn checks_run_few_at_once_and_a_cancel_ends_one() {
    let shop = Shop::with(&["ada", "bo"]);
    shop.set("at_once = 1");
    let [first, second] = ["ada", "bo"].map(|name| shop.give(name, &["--check", SLOW]));
    shop.report("ada", &first);
    until("the first check runs", || {
        shop.home.join("begun").metadata().is_ok_and(|it| it.len() > 0)
    });
    shop.report("bo", &second);
    let at_gate = shop.status(&first);
    assert_eq!((&at_gate["state"], &at_gate["stage"]), (&json!("acknowledged"), &json!("check")));
    assert_eq!(shop.status(&second)["stage"], "reported");
    shop.report("ada", &first);
    assert_contains(&shop.refused(&["reply", &first, "More.", "--as", "ada"]), &["at its gates"]);

    let pid = shop.read("begun").trim().parse().unwrap();
    shop.ok(&["cancel", &first]);
    shop.await_field(&second, "stage", "check");
    assert!(!is_running(pid));
    assert_eq!(
        (rounds(&shop.status(&first)), shop.json(&["inbox", "--as", "ada"])),
        (vec!["1 abandoned".into()], json!([]))
    );
    shop.write("go", "");
    shop.await_state(&second, "completed");
}

#[test]
fn the_check_waits_for_the_turn_to_end_and_its_author_is_neither_reminded_nor_missed() {
    let shop = Shop::with(&[]);
    let mut coder = Agent::open_in(&shop, "codex", "coder", "shop");
    coder.hook("UserPromptSubmit", json!({}));
    let id = shop.ok(&[
        "send",
        "coder",
        "Mend it.",
        "--no-dispatch",
        "--check",
        &format!("test -e late && {SLOW}"),
    ]);
    coder.call("courier_receive_messages", json!({}));
    let receipt = coder.call("courier_return_result", json!({"message_id": id, "body": "Done."}));
    assert_contains(&text(&receipt["note"]), &["End your turn"]);
    coder.hook("PostToolUse", json!({}));
    assert_eq!(shop.status(&id)["stage"], "reported");

    shop.write("shop/late", "");
    assert_eq!(coder.hook("Stop", json!({})), "");
    shop.await_file("begun");
    coder.hook("SessionEnd", json!({}));
    assert_eq!(items(&shop), Vec::<serde_json::Value>::new());
    shop.write("go", "");
    assert_eq!(rounds(&shop.await_field(&id, "state", "completed")), ["1 passed"]);
}

#[test]
fn a_change_during_the_check_voids_it_and_what_the_check_leaves_is_no_change() {
    let shop = Shop::with(&["coder"]);
    let check = format!(
        "grep -q good list; good=$?; mkdir -p out; echo $$ > out/$$; echo $$ >> runs; {SLOW}; exit $good"
    );
    let id = shop.give("coder", &["--check", &check]);
    shop.write("coder/list", "good");
    shop.report("coder", &id);
    shop.await_file("begun");
    shop.write("coder/list", "bad");
    shop.write("go", "");
    shop.rework("coder", &id);
    let status = shop.status(&id);
    assert_eq!(
        (rounds(&status), &status["rounds"][1]["work"]["changed_files"]),
        (vec!["1 voided".into(), "1 failed".into()], &json!(1))
    );
}

#[test]
fn a_check_that_always_changes_the_work_goes_to_the_operator() {
    let shop = Shop::with(&["coder"]);
    let id = shop.give("coder", &["--check", "echo more >> list"]);
    shop.report("coder", &id);
    assert_contains(
        &text(&await_only_item(&shop, "gate")["detail"]),
        &["begun 6 times", "changed while the check ran"],
    );
}

#[test]
fn a_check_needs_no_repository_and_gets_none_of_its_senders_variables() {
    let sandbox = Sandbox::joined();
    sandbox.configure("[checks]\nenv.MODE = 'strict'");
    let mut send = sandbox.command(&[
        "send",
        "eng",
        "Do it.",
        "--check",
        "echo \"$MODE,$SECRET,$PATH,$COURIER_TASK,$PWD\"",
    ]);
    let id = Running::start(send.env("SECRET", "key").env("PATH", "/operators"))
        .finish()
        .stdout
        .trim()
        .to_owned();
    sandbox.ok(&["inbox", "--as", "eng"]);
    sandbox.ok(&["reply", &id, "Done.", "--as", "eng"]);
    sandbox.ok(&["wait", &id]);
    let expected = format!("strict,,/operators,{id},{}", sandbox.home.display());
    assert_eq!(sandbox.status(&id)["rounds"][0]["check"]["tail"], expected);
    assert_contains(&sandbox.refused(&["diff", &id]), &["no Git repository"]);
}

#[test]
fn a_confined_check_writes_only_its_checkout_or_is_refused() {
    let shop = Shop::with(&["coder"]);
    shop.set("confine = true");
    let sent = shop.run(&[
        "send",
        "coder",
        "Do it.",
        "--check",
        "touch inside && git log -1 && ! touch ~/outside",
    ]);
    if sent.code != Some(0) {
        return assert_contains(&sent.stderr, &["[checks] confine"]);
    }
    shop.ok(&["inbox", "--as", "coder"]);
    shop.report("coder", sent.stdout.trim());
    shop.ok(&["wait", sent.stdout.trim()]);
    assert!(shop.home.join("coder/inside").exists() && !shop.home.join("outside").exists());
}

#[test]
fn a_script_whose_report_is_at_a_gate_is_pointed_to_its_inbox() {
    let shop = Shop::with(&["ada"]);
    let id = shop.give("ada", &["--check", "false"]);
    let receipt = shop.ok(&["reply", &id, "Done.", "--as", "ada"]);
    assert_contains(&receipt, &["at the task's gates", "`courier inbox`"]);
}

#[test]
fn a_resend_keeps_the_gates_and_the_spent_rounds() {
    let shop = Shop::with(&["ada", "bo"]);
    let old = shop.give("ada", &["--check", "false", "--rounds", "2"]);
    shop.report("ada", &old);
    shop.rework("ada", &old);
    let new = text(&shop.json(&["resend", &old, "--to", "bo"])["id"]);
    shop.ok(&["inbox", "--as", "bo"]);
    shop.report("bo", &new);
    assert_eq!(rounds(&shop.await_field(&new, "state", "failed")), ["2 failed"]);
}

#[test]
fn a_compact_session_is_told_of_its_gates_and_its_closing_line_is_a_claim() {
    let shop = Shop::with(&[]);
    let mut coder = Agent::open_in(&shop, "claude", "coder", "shop");
    Mcp::start(&shop, &["--harness", "claude", "--role", "both", "--compact"])
        .call("courier_receive_messages", json!({"caller_session_id": "coder"}));
    let id = shop.ok(&["send", "coder", "Mend it.", "--check", "test -e fix", "--land", "next"]);
    let wake = json!({"prompt": format!("[COURIER_WAKE:{id}:1]")});
    let done = json!({"last_assistant_message": format!("Done.\nCOURIER_DONE {id}")});
    assert_contains(
        &coder.hook("UserPromptSubmit", wake.clone()),
        &["test -e fix", "Commit your work"],
    );
    assert_eq!(coder.hook("Stop", done.clone()), "");

    shop.await_field(&id, "stage", "rework");
    assert_contains(
        &coder.hook("UserPromptSubmit", wake),
        &["Mend it.", "nothing to land", "COURIER_DONE"],
    );
    let commit = shop.commit("shop", "fix", "");
    coder.hook("Stop", done);
    assert_eq!(shop.await_field(&id, "state", "completed")["landed"], commit);
}

#[test]
fn gates_that_make_no_sense_are_refused_and_nothing_is_stored() {
    let shop = Shop::with(&["coder"]);
    shop.ok(&["join", "outside"]);
    let long = "x".repeat(2_001);
    for (arguments, remedy) in [
        (&["coder", "--rounds", "2"][..], "Name a check"),
        (&["coder", "--check", "true", "--rounds", "0"], "1 to 20"),
        (&["coder", "--check", " "], "shell command"),
        (&["coder", "--check", &long], "in a script"),
        (&["coder", "--review", "coder"], "its own work"),
        (&["coder", "--review", "nobody"], "nobody"),
        (&["coder", "--land", "a..b"], "no branch's name"),
        (&["coder", "--land", "main"], "is checked out in"),
        (&["coder", "--check", "true", "--note"], "cannot be used with"),
        (&["coder,outside", "--land", "next"], "no Git repository"),
        (&["operator", "--check", "true"], "has no folder"),
    ] {
        let run = shop.run(&[&["send", arguments[0], "Do it."], &arguments[1..]].concat());
        assert!(run.code != Some(0) && run.stderr.contains(remedy), "{arguments:?}: {run:?}");
    }
    assert_eq!(shop.message_count(), 0);
    let keyed = |check| shop.run(&["send", "coder", "Do it.", "--key", "k", "--check", check]);
    assert_eq!((keyed("true").stdout, keyed("false").code), (keyed("true").stdout, Some(1)));
}

#[test]
fn a_file_that_each_run_of_the_check_writes_anew_is_the_checks_and_hides_no_work() {
    let shop = Shop::with(&["coder"]);
    shop.write("coder/junit.xml", "from the author's own run");
    let id = shop.give(
        "coder",
        &[
            "--check",
            "sleep 0.1; echo $$ > junit.xml; mkdir -p out; touch out/log; test -e out/new",
        ],
    );
    shop.report("coder", &id);
    shop.rework("coder", &id);
    shop.write("coder/out/new", "");
    shop.report("coder", &id);
    shop.await_state(&id, "completed");
    assert_contains(&shop.ok(&["diff", &id]), &["out/new", "1 file changed"]);
}
