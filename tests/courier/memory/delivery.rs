//! From `pending` to `verified`, and every way of not getting there.

use std::net::TcpListener;

use serde_json::{Value, json};

use super::musubi::{Call, Quirk, TOKEN};
use super::{VERIFIED_MODE, await_record, envelope, is_on_disk, newest, seated};
use crate::support::{Running, Sandbox, assert_contains, until};

fn remember(sandbox: &Sandbox) {
    sandbox.ok(&["memory", "remember", "a fact", "--event-id", "e1"]);
}

fn drain(sandbox: &Sandbox) -> Value {
    sandbox.json(&["memory", "drain"])[0].clone()
}

#[test]
fn the_published_vector_goes_from_shadow_to_verified_and_only_when_asked() {
    let (sandbox, musubi) = seated("");
    sandbox.run_with(&["memory", "enqueue"], envelope().to_string());
    assert_eq!((newest(&sandbox)["state"].take(), drain(&sandbox)), (json!("shadow"), Value::Null));
    let staged = sandbox.json(&["memory", "stage", "--event-id", "e1"]);
    assert_eq!(
        staged["request"]["digest"],
        "194902c0e81b980f2792b4eb21ebf73dcc371ef4edcf75df3e6b59cbbbc0276d"
    );
    assert_eq!((&staged["state"], musubi.state().calls.len()), (&json!("pending"), 0));
    assert_eq!(drain(&sandbox)["state"], "verified");
    let calls = musubi.state().calls.clone();
    assert_eq!(
        calls.iter().map(|call| call.0).collect::<Vec<_>>(),
        [Call::Lookup, Call::Post, Call::Get]
    );
    assert_eq!(calls[1].1, "9821d4359c47dadeb53e5f060365f457301803670e77f6a41a7d3d651f53d9fa");
    assert_eq!(
        calls[1].2,
        r#"{"namespace":"ada/main/episodic","content":"User: hi\n\nAssistant: héllo","tags":["src:codex-auto"],"importance":4}"#
    );
}

#[test]
fn a_post_that_was_turned_away_before_it_was_stored_is_sent_again() {
    for status in [401, 403, 429] {
        let (sandbox, musubi) = seated("");
        musubi.set(Call::Post, Quirk::Status(status));
        remember(&sandbox);
        assert_eq!(drain(&sandbox)["failure"]["http_status"], status);
        musubi.state().quirks.clear();
        assert_eq!(drain(&sandbox)["state"], "verified", "{status}");
    }
}

#[test]
fn a_topic_that_musubi_would_reject_is_refused_at_staging() {
    let (sandbox, _musubi) = seated("");
    for topic in ["kind:decision", " staleness:old"] {
        assert_contains(
            &sandbox.refused(&["memory", "remember", "x", "--topic", topic]),
            &["takes only"],
        );
    }
    assert_eq!(newest(&sandbox), Value::Null);
    sandbox.ok(&[
        "memory",
        "remember",
        "x",
        "--topic",
        "kind:open-loop",
        "--topic",
        "area:uploads",
    ]);
}

#[test]
fn a_kill_at_each_step_leaves_one_post_and_no_false_verified() {
    for (call, stores, left_as) in [
        (Call::Lookup, false, "pending"),
        (Call::Post, true, "pending"),
        (Call::Get, false, "accepted"),
        (Call::Post, false, "pending"),
    ] {
        let (sandbox, musubi) = seated(VERIFIED_MODE);
        musubi.set(call, Quirk::Hang { stores });
        remember(&sandbox);
        until("the call has come", || musubi.count(call) > 0);
        sandbox.kill_worker();
        assert_eq!(newest(&sandbox)["state"], left_as, "{call:?}");
        musubi.recover();
        sandbox.start_worker();
        if (call, stores) == (Call::Post, false) {
            let parked = await_record(&sandbox, |record| {
                record["receipt_observation"].is_object() && record["attempts"].as_u64() > Some(2)
            });
            assert_eq!(parked["state"], "pending");
        } else {
            assert_eq!(
                await_record(&sandbox, |record| record["state"] == "verified")["object_id"],
                "object/0"
            );
        }
        assert_eq!(musubi.count(Call::Post), 1, "{call:?}");
    }
}

#[test]
fn only_the_exact_object_verifies() {
    let merged = json!({"content": "merged"});
    for (readback, state, by) in [
        (json!({"object_id": "object/7"}), "dead", Value::Null),
        (json!({"namespace": "bo/main/episodic"}), "dead", Value::Null),
        (merged.clone(), "verified", json!("durable_receipt_dedup")),
    ] {
        let (sandbox, musubi) = seated("");
        musubi.set(Call::Get, Quirk::Alter(readback));
        remember(&sandbox);
        let record = drain(&sandbox);
        assert_eq!((&record["state"], &record["verified_by"]), (&json!(state), &by));
    }
    let (sandbox, musubi) = seated("");
    musubi.set(Call::Get, Quirk::Alter(merged));
    musubi.set(Call::Lookup, Quirk::Alter(json!({"object_id": "object/7"})));
    remember(&sandbox);
    assert_eq!(drain(&sandbox)["state"], "dead");
}

#[test]
fn a_receipt_that_is_not_absent_leads_to_no_post() {
    for (status, state) in
        [("in_flight", "pending"), ("unknown", "pending"), ("conflict", "dead"), ("found", "dead")]
    {
        let (sandbox, musubi) = seated("");
        musubi.set(Call::Lookup, Quirk::Alter(json!({"status": status})));
        remember(&sandbox);
        assert_eq!(
            (drain(&sandbox)["state"].take(), musubi.count(Call::Post)),
            (json!(state), 0),
            "{status}"
        );
    }
}

#[test]
fn an_outage_keeps_its_status_shows_in_status_and_passes_by_itself() {
    let (sandbox, musubi) = seated(VERIFIED_MODE);
    for status in [302, 403, 503] {
        musubi.set(Call::Lookup, Quirk::Status(status));
        remember(&sandbox);
        await_record(&sandbox, |record| record["failure"]["http_status"] == status);
    }
    assert_eq!(musubi.count(Call::Status), 0, "it followed the redirect");
    let check = sandbox.run(&["status", "--check"]);
    assert_eq!(check.code, Some(1));
    assert_contains(&check.stdout, &["e1", "HTTP 503"]);
    musubi.recover();
    await_record(&sandbox, |record| record["state"] == "verified");
    sandbox.ok(&["status", "--check"]);
    assert!(!is_on_disk(&sandbox, TOKEN));
}

#[test]
fn a_parked_record_is_posted_again_only_by_the_operator_and_under_its_key() {
    let (sandbox, musubi) = seated("");
    musubi.set(Call::Post, Quirk::Status(503));
    remember(&sandbox);
    assert_contains(&sandbox.refused(&["memory", "resend", "--event-id", "e1"]), &["not parked"]);
    drain(&sandbox);
    musubi.recover();
    assert_contains(&sandbox.ok(&["memory", "drain"]), &["parked", "HTTP 503", "memory resend"]);
    assert_eq!(musubi.count(Call::Post), 1);
    assert_eq!(sandbox.json(&["memory", "resend", "--event-id", "e1"])["state"], "verified");
    let posts: Vec<_> =
        musubi.state().calls.iter().filter(|call| call.0 == Call::Post).cloned().collect();
    assert_eq!(posts, [posts[0].clone(), posts[0].clone()]);
}

#[test]
fn a_resolution_needs_exact_evidence_and_never_changes() {
    let (sandbox, musubi) = seated("");
    musubi.set(Call::Post, Quirk::Status(500));
    remember(&sandbox);
    drain(&sandbox);
    let seen = drain(&sandbox)["receipt_observation"].take();
    let evidence = json!({
        "schema_version": 1, "resolution_kind": "operator_abandon", "event_id": "e1", "namespace": seen["namespace"], "operation_id": seen["operation_id"],
        "expected_request_digest": seen["request_digest"], "receipt_observation": seen, "delivery_state": "unknown", "reason": "Not needed.",
    });
    let resolve = |evidence: &Value| {
        sandbox.run_with(
            &["memory", "resolve", "--event-id", "e1", "--evidence-file", "-"],
            evidence.to_string(),
        )
    };
    for (name, value) in [
        ("schema_version", json!(2)),
        ("expected_request_digest", json!("0".repeat(64))),
        ("delivery_state", json!("lost")),
        ("reason", json!(" ")),
        ("extra", json!(1)),
    ] {
        let mut wrong = evidence.clone();
        wrong[name] = value;
        assert_eq!(
            (resolve(&wrong).code, newest(&sandbox)["state"].take()),
            (Some(1), json!("pending")),
            "{name}"
        );
    }
    assert_eq!([resolve(&evidence).code, resolve(&evidence).code], [Some(0); 2]);
    assert_eq!(newest(&sandbox)["state"], "dead");
    assert_contains(
        &sandbox.refused(&[
            "memory",
            "resolve",
            "--event-id",
            "e1",
            "--abandon",
            "Another reason.",
        ]),
        &["other evidence"],
    );
    sandbox.ok(&["status", "--check"]);
}

#[test]
fn what_is_too_large_is_refused_at_staging_or_else_dies_with_its_status() {
    let (sandbox, musubi) = seated("");
    let remember = |bytes| sandbox.run_with(&["memory", "remember"], "x".repeat(bytes));
    assert_contains(&remember(32_769).stderr, &["32769 bytes", "32768"]);
    assert_eq!((newest(&sandbox), remember(32_768).code), (Value::Null, Some(0)));
    musubi.set(Call::Post, Quirk::Status(422));
    let record = drain(&sandbox);
    assert_eq!(json!([record["state"], record["failure"]["http_status"]]), json!(["dead", 422]));
}

#[test]
fn a_record_whose_readback_keeps_failing_blocks_no_other() {
    let (sandbox, musubi) = seated("");
    musubi.set(Call::Get, Quirk::Status(404));
    remember(&sandbox);
    assert_eq!(drain(&sandbox)["state"], "accepted");
    sandbox.ok(&["memory", "remember", "another", "--event-id", "e2"]);
    assert_eq!(drain(&sandbox)["event_id"], "e2");
}

#[test]
fn a_pruned_record_loses_its_text_and_is_never_posted_again() {
    let (sandbox, musubi) = seated("");
    remember(&sandbox);
    drain(&sandbox);
    assert_eq!(sandbox.json(&["prune", "--older-than", "0"])["memories"], 1);
    assert!(!newest(&sandbox).to_string().contains("a fact"));
    sandbox.refused(&["memory", "remember", "a fact", "--event-id", "e1"]);
    let refusal = sandbox.refused(&["memory", "stage", "--event-id", "e1"]);
    assert_contains(&refusal, &["its text was pruned"]);
    assert_eq!((drain(&sandbox), musubi.count(Call::Post)), (Value::Null, 1));
}

#[test]
fn the_token_goes_through_no_proxy() {
    let (sandbox, _musubi) = seated("");
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    proxy.set_nonblocking(true).unwrap();
    let url = format!("http://{}", proxy.local_addr().unwrap());
    // A worker that starts itself keeps none of these variables.
    let variables = ["ALL_PROXY", "HTTP_PROXY", "HTTPS_PROXY"].map(|name| (name, &url));
    let _worker = Running::start(sandbox.command(&["worker"]).envs(variables));
    until("the worker runs", || sandbox.worker_pid().is_some());
    remember(&sandbox);
    assert_eq!(drain(&sandbox)["state"], "verified");
    assert!(proxy.accept().is_err());
}
