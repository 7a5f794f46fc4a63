//! Pools, plans and gates with a party on another machine.

use serde_json::json;

use crate::support::{Shop, assert_contains, hub_with, join, text, until};
use crate::{await_field, next, offer, offer_agent, pair, work};

crate::tests![
    a_pool_gives_each_task_to_one_member_and_takes_it_back_from_one_that_has_gone,
    an_offered_pool_chooses_its_member_on_its_own_machine,
    a_plan_runs_across_machines,
    a_check_or_a_landing_on_remote_work_is_refused,
    remote_work_is_reviewed_here_and_goes_back_with_the_reason,
    work_is_checked_here_reviewed_there_and_lands,
    a_review_for_a_revoked_machine_goes_to_the_operator,
    rework_follows_a_task_that_was_moved_and_nothing_else_does,
];

fn a_pool_gives_each_task_to_one_member_and_takes_it_back_from_one_that_has_gone() {
    let [build, laptop] = pair();
    offer_agent(&build, "ada@build", &laptop);
    laptop.ok(&["pool", "add", "crew", "ada@build", "coder@build", "lead"]);
    let ids = ["one", "two", "three"].map(|body| laptop.send("crew", body));
    await_field(&laptop, &ids[0], "/remote/arrived", true);
    assert_eq!(work(&build, "coder", "2")["body"], "two");
    assert_eq!(next(&laptop, "lead", "task")["body"], "three");

    build.hook("codex", "ada", "SessionEnd", json!({}));
    assert_eq!(work(&build, "coder", "1")["body"], "one");
    let moved = await_field(&laptop, &ids[0], "/result", "1");
    assert_eq!(
        (&moved["session_id"], &moved["lost_by"][0]["session"]["session_id"]),
        (&json!("coder@build"), &json!("ada@build"))
    );
    build.await_state(&ids[0], "cancelled");
}

fn an_offered_pool_chooses_its_member_on_its_own_machine() {
    let [build, laptop] = pair();
    offer(&laptop, "lead@laptop", &build);
    build.ok(&["pool", "add", "crew", "lead@laptop", "coder"]);
    offer(&build, "crew@build", &laptop);
    let id = laptop.send("crew@build", "whoever is free");
    work(&build, "coder", "done");
    laptop.await_state(&id, "completed");
    assert_eq!(laptop.message_count(), 1, "a machine passes on no mail");
}

fn a_plan_runs_across_machines() {
    let [build, laptop] = pair();
    let steps = "[[tasks]]\nid = 'a'\nto = 'coder@build'\nbody = 'build'\n[[tasks]]\nid = 'b'\nto = 'lead'\nbody = 'ship'\nafter = ['a']";
    laptop.write("checked.toml", format!("name = 'job'\ncheck = 'true'\n{steps}"));
    assert_contains(
        &laptop.refused(&["plan", "start", "checked.toml"]),
        &["neither checked nor landed"],
    );
    laptop.write("plan.toml", format!("name = 'job'\n{steps}"));
    laptop.ok(&["plan", "start", "plan.toml"]);
    work(&build, "coder", "built");
    assert_eq!(work(&laptop, "lead", "shipped")["inputs"][0]["result"], "built");
    until("the plan is done", || laptop.json(&["plan", "status", "job"])["state"] == "completed");
}

fn a_check_or_a_landing_on_remote_work_is_refused() {
    let [_build, laptop] = pair();
    laptop.ok(&["pool", "add", "crew", "lead", "coder@build"]);
    for (target, gate) in
        [("coder@build", "--check"), ("coder@build", "--land"), ("crew", "--check")]
    {
        assert_contains(
            &laptop.refused(&["send", target, "x", gate, "true"]),
            &["on the machine `build`", "a review works"],
        );
    }
    let id = laptop.ok(&["send", "lead", "x", "--check", "true"]);
    assert_contains(
        &laptop.refused(&["resend", &id, "--to", "coder@build"]),
        &["neither checked nor landed"],
    );
    assert_eq!(laptop.message_count(), 1);
}

fn remote_work_is_reviewed_here_and_goes_back_with_the_reason() {
    let [build, laptop] = pair();
    let id = laptop.ok(&["send", "coder@build", "Write it", "--review", "lead"]);
    work(&build, "coder", "a draft");
    assert_contains(
        &text(&next(&laptop, "lead", "task")["body"]),
        &["> a draft", "on the machine build"],
    );
    laptop.ok(&["reject", &id, "Too short", "--as", "lead"]);
    assert_contains(&text(&work(&build, "coder", "a draft")["rework"]), &["Too short"]);
    next(&laptop, "lead", "task");
    laptop.ok(&["accept", &id, "--as", "lead"]);
    assert_eq!(
        await_field(&laptop, &id, "/state", "completed")["rounds"].as_array().unwrap().len(),
        2
    );
}

fn work_is_checked_here_reviewed_there_and_lands() {
    let ([build], shop) = (hub_with(["build"]), Shop::with(&["coder"]));
    join(&build, &shop, "laptop");
    build.ok(&["join", "critic"]);
    offer(&build, "critic@build", &shop);
    let id = shop.give("coder", &["--check", "true", "--review", "critic@build", "--land", "next"]);
    shop.commit("coder", "fix", "first try\n");
    shop.report("coder", &id);
    let review = next(&build, "critic", "task");
    assert_contains(&text(&review["body"]), &["+first try", "The check `true` passed"]);
    assert_eq!(review["attachments"][0]["name"], "work.diff");
    assert_contains(
        &build.refused(&["reply", &text(&review["id"]), "fine", "--as", "critic"]),
        &["only a verdict"],
    );
    build.ok(&["reject", &text(&review["id"]), "Try again", "--as", "critic"]);

    assert_contains(&shop.rework("coder", &id), &["critic@build rejected it.\nTry again"]);
    let commit = shop.commit("coder", "fix", "second try\n");
    shop.report("coder", &id);
    build.ok(&["accept", &text(&next(&build, "critic", "task")["id"]), "--as", "critic"]);
    shop.await_state(&id, "completed");
    assert_eq!(shop.tip("next"), Some(commit));
}

fn a_review_for_a_revoked_machine_goes_to_the_operator() {
    let [build, laptop] = pair();
    offer(&laptop, "lead@laptop", &build);
    let id = build.ok(&["send", "coder", "Write it", "--review", "lead@laptop"]);
    build.ok(&["hub", "revoke", "laptop"]);
    work(&build, "coder", "done");
    until("the operator is asked", || build.json(&["attention"])["items"][0]["kind"] == "review");
    build.ok(&["accept", &id]);
    build.await_state(&id, "completed");
}

fn rework_follows_a_task_that_was_moved_and_nothing_else_does() {
    let [build, laptop] = pair();
    let id = laptop.ok(&["send", "coder@build", "Write it", "--review", "lead"]);
    await_field(&laptop, &id, "/remote/arrived", true);
    build.ok(&["join", "private"]);
    build.ok(&["resend", &id, "--to", "private"]);
    for verdict in [&["reject", &id, "Again"][..], &["accept", &id]] {
        work(&build, "private", "done");
        next(&laptop, "lead", "task");
        laptop.ok(&[verdict, &["--as", "lead"]].concat());
    }
    laptop.await_state(&id, "completed");
    let more = laptop.ok(&["send", "And now this", "--reply-to", &id]);
    assert_contains(
        &text(&await_field(&laptop, &more, "/state", "failed")["end_reason"]),
        &["is not offered"],
    );
}
