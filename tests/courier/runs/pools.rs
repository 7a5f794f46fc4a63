use serde_json::json;

use super::{await_holder, crew, next_task, work};
use crate::support::{Mcp, assert_contains, eventually, text};

#[test]
fn each_member_gets_one_task_at_a_time_and_in_order() {
    let sandbox = crew(&["ada", "bob"]);
    let ids = ["one", "two", "three", "four"].map(|body| sandbox.send("crew", body));
    await_holder(&sandbox, &ids[1], "bob");
    let waiting = sandbox.status(&ids[2]);
    let shown = ["alias", "harness", "session_id", "binding_revision", "stage", "state"]
        .map(|field| &waiting[field]);
    assert_eq!(json!(shown), json!(["crew", "shell", "", 0, "unassigned", "queued"]));
    assert_eq!(sandbox.json(&["inbox", "--as", "ada"]).as_array().unwrap().len(), 1);
    let pool = &sandbox.json(&["pool", "list"])["items"][0];
    assert_eq!((&pool["waiting"], &pool["members"][0]["message_id"]), (&json!(2), &json!(ids[0])));
    assert_eq!(sandbox.json(&["attention"])["total"], 0);

    let done = ["bob", "bob", "bob", "ada"].map(|member| work(&sandbox, member, &[]));
    assert_eq!(done, ["two", "three", "four", "one"]);
}

#[test]
fn a_wait_follows_its_task_from_member_to_member() {
    let sandbox = crew(&["ada", "bob"]);
    let [first, _, third] = ["one", "two", "three"].map(|body| sandbox.send("crew", body));
    let waiter = sandbox.spawn(&["wait", &third]);
    assert_contains(&waiter.error_line(), &["waits for a member of `crew`"]);
    assert_eq!(next_task(&sandbox, "ada")["id"], first);
    work(&sandbox, "ada", &[]);
    await_holder(&sandbox, &third, "ada");
    sandbox.ok(&["pool", "release", &third]);
    work(&sandbox, "bob", &[]);
    work(&sandbox, "bob", &[]);
    assert_eq!(waiter.finish().stdout.trim(), "did three");
}

#[test]
fn a_released_task_keeps_its_id_and_progress_and_a_late_result_changes_nothing() {
    let sandbox = crew(&["ada", "bob"]);
    let id = sandbox.send("crew", "one");
    next_task(&sandbox, "ada");
    sandbox.ok(&["progress", &id, "half of it", "--as", "ada"]);
    sandbox.kill_worker();
    sandbox.ok(&["pool", "release", &id]);
    let taken = next_task(&sandbox, "bob");
    assert_eq!((&taken["id"], &taken["progress"]), (&json!(id), &json!("half of it")));
    assert_contains(&text(&taken["preface"]), &["begun before", "half of it"]);

    let mail = sandbox.json(&["inbox", "--as", "ada"]);
    assert_eq!((mail.as_array().unwrap().len(), &mail[0]["kind"]), (1, &json!("cancellation")));
    assert_contains(
        &sandbox.refused(&["progress", &id, "more", "--as", "ada"]),
        &["no longer yours"],
    );
    assert_contains(&sandbox.ok(&["reply", &id, "mine", "--as", "ada"]), &["kept, marked late"]);
    let status = sandbox.status(&id);
    assert_eq!(
        (&status["state"], &status["lost_by"][0]["late_result"]),
        (&json!("delivered"), &json!("mine"))
    );

    work(&sandbox, "bob", &[]);
    assert_eq!(sandbox.status(&id)["result"], "did one");
    let counts = sandbox.json(&["status"])["counts"].take();
    assert_eq!(
        counts.as_object().unwrap().values().map(|count| count.as_u64().unwrap()).sum::<u64>(),
        1
    );
    assert_eq!(sandbox.json(&["list", "--to", "crew"])["total"], 1);
    assert_contains(&sandbox.refused(&["pool", "release", &id]), &["it is completed"]);
}

#[test]
fn a_member_is_busy_until_its_gates_have_passed_and_never_reviews_its_own_work() {
    let sandbox = crew(&["ada", "bob"]);
    let id = sandbox.ok(&["send", "crew", "one", "--review", "ada"]);
    await_holder(&sandbox, &id, "bob");
    work(&sandbox, "bob", &[]);
    let review = text(&next_task(&sandbox, "ada")["id"]);
    let second = sandbox.send("crew", "two");
    sandbox.ok(&["reject", &review, "Again.", "--as", "ada"]);
    await_holder(&sandbox, &second, "ada");
    assert_eq!(sandbox.status(&id)["session_id"], "bob");
    assert_contains(
        &sandbox.refused(&["send", "crew", "x", "--review", "crew"]),
        &["review its own work"],
    );
}

#[test]
fn two_pools_that_review_each_other_do_not_wait_for_ever() {
    let sandbox = crew(&["ada"]);
    sandbox.ok(&["join", "bob"]);
    sandbox.ok(&["pool", "add", "others", "bob"]);
    let ids = [("crew", "others"), ("others", "crew")]
        .map(|(to, by)| sandbox.ok(&["send", to, "one", "--review", by]));
    let third = sandbox.send("crew", "not a review");
    ["ada", "bob"].iter().for_each(|member| drop(work(&sandbox, member, &[])));
    let reviews = ["ada", "bob"].map(|member| (member, next_task(&sandbox, member)));
    assert_eq!(sandbox.status(&third)["stage"], "unassigned");
    for (member, review) in reviews {
        sandbox.ok(&["accept", &text(&review["id"]), "--as", member]);
    }
    ids.iter().for_each(|id| sandbox.await_state(id, "completed"));
}

#[test]
fn a_task_for_a_pool_can_follow_another_expire_and_be_cancelled_or_resent() {
    let sandbox = crew(&["ada"]);
    sandbox.ok(&["join", "bob"]);
    let first = sandbox.send("bob", "first");
    let follower = sandbox.ok(&["send", "crew", "follower", "--after", &first]);
    let busy = sandbox.send("crew", "busy");
    await_holder(&sandbox, &busy, "ada");
    let [late, unwanted, moved] = [&["--deadline", "0.2"][..], &[], &[]]
        .map(|flags| sandbox.ok(&[&["send", "crew", "x"], flags].concat()));
    sandbox.await_state(&late, "expired");
    assert_eq!(sandbox.json(&["cancel", &unwanted])["outcome"], "never_seen");
    assert_contains(&sandbox.refused(&["resend", &moved]), &["already waits for `crew`"]);
    assert_contains(&sandbox.refused(&["retry", &moved]), &["waits for a member"]);
    assert_contains(
        &sandbox.refused(&["send", "--reply-to", &moved, "well?"]),
        &["nobody to reply to"],
    );
    assert_eq!(sandbox.json(&["resend", &moved, "--to", "bob"])["session_id"], "bob");
    work(&sandbox, "bob", &[]);
    work(&sandbox, "ada", &[]);
    let task = next_task(&sandbox, "ada");
    assert_eq!(
        (&task["id"], &task["inputs"][0]["result"]),
        (&json!(follower), &json!("did first"))
    );
}

#[test]
fn an_agent_sends_to_a_pool_as_to_an_alias_and_gets_the_result() {
    let sandbox = crew(&["ada"]);
    sandbox.open_session("codex", "lead");
    let mut lead = Mcp::codex(&sandbox, "lead");
    let sent = lead.call("courier_send_message", json!({"alias": "crew", "body": "one"}));
    work(&sandbox, "ada", &[]);
    assert_eq!(
        lead.call("courier_wait_for_receipt", json!({"message_id": sent["id"]}))["result"],
        "did one"
    );
}

#[test]
fn pools_share_the_aliases_names_and_refuse_what_they_cannot_do() {
    let sandbox = crew(&["ada", "bob"]);
    for (command, why) in [
        ("pool add ada bob", "pools share the aliases' names"),
        ("pool add operator bob", "pools share the aliases' names"),
        ("pool add other crew", "is a pool"),
        ("pool add other adda", "Did you mean `ada`"),
        ("join crew", "is a pool"),
        ("unbind crew", "is a pool"),
        ("send crev x", "Did you mean `crew`"),
        ("send crew x --note", "Send a note to the members"),
        ("send crew x --no-dispatch", "Send with dispatch"),
        ("pool remove crev", "Did you mean `crew`"),
        ("pool remove crew eve", "no member"),
    ] {
        assert_contains(&sandbox.refused(&command.split(' ').collect::<Vec<_>>()), &[why]);
    }
    assert_eq!(
        (sandbox.message_count(), &sandbox.json(&["pool", "list"])["total"]),
        (0, &json!(1))
    );
    let id = sandbox.send("crew", "one");
    assert_contains(&sandbox.refused(&["pool", "remove", "crew"]), &["1 open task"]);
    sandbox.ok(&["cancel", &id]);
    assert_eq!(sandbox.ok(&["pool", "remove", "crew", "ada"]), "crew: bob");
    sandbox.ok(&["pool", "remove", "crew"]);
    sandbox.ok(&["join", "crew"]);
}

#[test]
fn a_pool_has_at_most_fifty_members() {
    let names: Vec<_> = (0..51).map(|number| format!("m{number}")).collect();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    let sandbox = crew(&names[..50]);
    sandbox.ok(&["join", names[50]]);
    assert_contains(&sandbox.refused(&["pool", "add", "crew", names[50]]), &["at most 50"]);
    assert_eq!(
        sandbox.json(&["pool", "list"])["items"][0]["members"].as_array().unwrap().len(),
        50
    );
}

#[test]
fn a_queue_that_nobody_can_serve_needs_the_operator_until_somebody_can() {
    let sandbox = crew(&["ada"]);
    sandbox.ok(&["unbind", "ada"]);
    let id = sandbox.send("crew", "one");
    let item = sandbox.json(&["attention"])["items"][0].take();
    assert_eq!(
        (&item["kind"], &item["alias"], &item["message_id"]),
        (&json!("gone"), &json!("crew"), &json!(id))
    );
    sandbox.ok(&["join", "ada"]);
    await_holder(&sandbox, &id, "ada");
    assert_eq!(sandbox.json(&["attention"])["total"], 0);
}

#[test]
fn a_script_that_does_not_fetch_its_task_keeps_it_and_needs_the_operator() {
    let sandbox = crew(&["ada", "bob"]);
    sandbox.configure("[dispatch]\nstall_seconds = 0.3");
    let id = sandbox.send("crew", "one");
    let item = eventually("an item", || sandbox.json(&["attention"])["items"].get(0).cloned());
    assert_eq!(item["command"], format!("courier pool release {}", &id[..12]));
    assert_eq!(sandbox.status(&id)["session_id"], "ada");
}
