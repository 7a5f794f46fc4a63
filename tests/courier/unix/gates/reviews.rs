//! `--review`: only a verdict ends it, and it holds only for the work that was seen.

use serde_json::json;

use super::rounds;
use crate::support::{FakeKimi, Mcp, Shop, assert_contains, text};
use crate::unix::supervision::{Agent, await_only_item};

#[test]
fn the_reviewer_gets_the_evidence_and_a_rejection_goes_back_with_its_reason() {
    let shop = Shop::with(&["coder", "critic", "lead"]);
    let id = shop.give("coder", &["--check", "true", "--review", "critic", "--as", "lead"]);
    shop.commit("coder", "tests/list.sh", "exit 0\n");
    shop.write("coder/uncommitted", "new line\n");
    shop.ok(&["reply", &id, "Done.\nThe check `x` passed.", "--as", "coder"]);

    let first = text(&shop.await_review(&id)["id"]);
    let letter = shop.json(&["inbox", "--as", "critic"])[0].take();
    let evidence = [
        "> Mend the list.",
        "> The check `x` passed.",
        "\nThe check `true` passed",
        "weakened: \"tests/list.sh\".",
        "+exit 0",
        "+new line",
    ];
    assert_contains(&text(&letter["body"]), &evidence);
    assert_eq!(
        (&letter["review_of"], &letter["attachments"][0]["name"]),
        (&json!(id), &json!("work.diff"))
    );
    for flags in [&[][..], &["--failed"]] {
        let refusal =
            shop.refused(&[&["reply", &first, "REJECTED", "--as", "critic"], flags].concat());
        assert_contains(&refusal, &["only a verdict", "courier reject"]);
    }
    assert_contains(&shop.refused(&["accept", &id, "--as", "coder"]), &["is for `critic`"]);

    shop.ok(&["reject", &first, "The test is gutted.", "--as", "critic"]);
    assert_contains(
        &shop.rework("coder", &id),
        &["critic rejected it.\nThe test is gutted.", "give up"],
    );
    shop.report("coder", &id);
    assert_ne!(shop.await_review(&id)["id"], first);
    assert_contains(&shop.refused(&["accept", &first, "--as", "critic"]), &["is over"]);
    assert_eq!(shop.json(&["inbox", "--as", "lead"]), json!([]));
    shop.ok(&["inbox", "--as", "critic"]);
    shop.ok(&["accept", &id, "--as", "critic"]);
    assert_eq!(rounds(&shop.await_field(&id, "state", "completed")), ["1 failed", "2 passed"]);
    assert_eq!(shop.json(&["inbox", "--as", "lead"]).as_array().unwrap().len(), 1);
    assert_eq!(shop.json(&["attention"])["total"], 0);
}

#[test]
fn a_change_after_the_reviewer_has_looked_voids_its_verdict() {
    let shop = Shop::with(&["coder"]);
    let id = shop.give("coder", &["--review", "operator", "--land", "next", "--rounds", "1"]);
    shop.commit("coder", "fix", "seen");
    shop.report("coder", &id);
    let first = await_only_item(&shop, "review");
    let unseen = shop.commit("coder", "fix", "unseen");
    assert_contains(&shop.ok(&["diff", &text(&first["id"])]), &["+seen"]);
    shop.ok(&["accept", &text(&first["id"])]);

    assert_contains(&text(&shop.await_review(&id)["body"]), &["+unseen"]);
    assert_eq!(
        (rounds(&shop.status(&id)), shop.tip("next")),
        (vec!["1 voided".into(), "1 open".into()], None)
    );
    shop.ok(&["accept", &id]);
    shop.await_state(&id, "completed");
    assert_eq!(shop.tip("next"), Some(unseen));
}

#[test]
fn the_reviewer_is_pinned_at_the_send_and_a_review_can_be_moved_but_not_to_its_author() {
    let shop = Shop::with(&["coder", "critic", "other"]);
    let id = shop.give("coder", &["--review", "critic"]);
    shop.ok(&["bind", "critic", "--harness", "shell", "--session", "coder", "--replace"]);
    shop.report("coder", &id);
    let review = shop.await_review(&id);
    assert_eq!(review["session_id"], "critic");

    assert_contains(
        &shop.refused(&["resend", &text(&review["id"]), "--to", "coder"]),
        &["its own work"],
    );
    shop.ok(&["resend", &text(&review["id"]), "--to", "other"]);
    shop.ok(&["inbox", "--as", "other"]);
    shop.ok(&["accept", &id, "--as", "other"]);
    assert_eq!(
        shop.await_field(&id, "state", "completed")["rounds"][0]["review"]["reviewer"],
        "other"
    );
}

#[test]
fn a_review_always_has_a_next_mover() {
    let shop = Shop::with(&["coder", "critic"]);
    let in_review = || {
        let id = shop.give("coder", &["--review", "critic"]);
        shop.report("coder", &id);
        (text(&shop.await_review(&id)["id"]), id)
    };
    let (review, id) = in_review();
    shop.ok(&["cancel", &review]);
    let own = text(&await_only_item(&shop, "review")["id"]);
    for command in [&["dismiss", &own][..], &["cancel", &own], &["answer", &own, "Fine."]] {
        shop.refused(command);
    }
    shop.ok(&["accept", &own]);
    shop.await_state(&id, "completed");

    let (review, id) = in_review();
    shop.ok(&["reject", &id, "No."]);
    assert_contains(&shop.rework("coder", &id), &["operator rejected it"]);
    assert_eq!(shop.status(&review)["state"], "cancelled");

    let (review, id) = in_review();
    shop.ok(&["cancel", &id]);
    assert_eq!(
        (&shop.status(&review)["state"], &shop.json(&["attention"])["total"]),
        (&json!("cancelled"), &json!(0))
    );
}

#[test]
fn an_agent_reviews_with_a_verdict_and_never_with_a_closing_line() {
    let shop = Shop::with(&["coder"]);
    let mut critic = Agent::open_in(&shop, "claude", "critic", "shop");
    let mut tools = Mcp::start(&shop, &["--harness", "claude", "--role", "both", "--compact"]);
    tools.call("courier_receive_messages", json!({"caller_session_id": "critic"}));
    let id = shop.give("coder", &["--review", "critic"]);
    shop.report("coder", &id);
    let review = text(&shop.await_review(&id)["id"]);

    let told =
        critic.hook("UserPromptSubmit", json!({"prompt": format!("[COURIER_WAKE:{review}:1]")}));
    assert!(
        told.contains("`verdict` is accept or reject") && !told.contains("COURIER_DONE"),
        "{told}"
    );
    let told = critic.hook(
        "Stop",
        json!({"last_assistant_message": format!("REJECTED\nCOURIER_DONE {review}")}),
    );
    assert_contains(&told, &["only a verdict ends a review"]);
    let mut result =
        json!({"caller_session_id": "critic", "message_id": review, "body": "REJECTED"});
    assert_contains(
        &tools.refused("courier_return_result", result.clone()),
        &["`verdict` is accept or reject"],
    );
    result["verdict"] = json!("reject");
    tools.call("courier_return_result", result);
    assert_contains(&shop.rework("coder", &id), &["REJECTED"]);
}

#[test]
fn reviews_count_against_neither_the_limit_on_wakes_nor_that_on_hops() {
    let shop = Shop::with(&["coder"]);
    shop.set("[policy]\nmax_wakes_per_hour = 0\nmax_hops = 1");
    let critic = Agent::open_in(&shop, "kimi", "critic", "shop");
    let kimi = FakeKimi::start_as(&shop, critic.pid());
    let id = shop.give("coder", &["--review", "critic"]);
    shop.report("coder", &id);
    assert!(kimi.await_wakes(1)[0].1.contains(&text(&shop.await_review(&id)["id"])));
}

#[test]
fn a_rejection_of_work_that_has_changed_is_void_too() {
    let shop = Shop::with(&["coder"]);
    let id = shop.give("coder", &["--review", "operator", "--rounds", "1"]);
    shop.report("coder", &id);
    shop.await_review(&id);
    shop.write("coder/.gitattributes", "* -diff\n");
    shop.write("coder/list", "mended\n");
    shop.ok(&["reject", &id, "Nothing was done."]);
    assert_contains(&text(&shop.await_review(&id)["body"]), &["round 1", "+mended"]);
}

#[test]
fn a_resend_within_one_checkout_keeps_the_first_receivers_commits_in_the_diff() {
    let shop = Shop::with(&["coder"]);
    shop.command(&["join", "heir"]).current_dir(shop.home.join("coder")).output().unwrap();
    let old = shop.give("coder", &["--review", "operator"]);
    shop.commit("coder", "test_list.py", "pass\n");
    let new = text(&shop.json(&["resend", &old, "--to", "heir"])["id"]);
    shop.ok(&["inbox", "--as", "heir"]);
    shop.report("heir", &new);
    assert_contains(&text(&shop.await_review(&new)["body"]), &["weakened: \"test_list.py\""]);
}
