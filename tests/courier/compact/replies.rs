//! The size of replies: short under the compact contract, and within the host's limit under both.

use serde_json::{Value, json};

use super::Agent;
use crate::support::{Mcp, Sandbox, assert_contains, text};

/// What Codex passes on whole to a model that it does not know, less its own framing.
const HOST_LIMIT: usize = 9_000;

#[test]
fn no_reply_repeats_what_its_caller_has() {
    let sandbox = Sandbox::new();
    let (mut lead, mut helper) =
        (Agent::open(&sandbox, "codex", "lead"), Agent::open(&sandbox, "codex", "helper"));
    let (body, result) = ("b".repeat(5_000), "r".repeat(5_000));
    let listed = lead.reply("list_sessions", json!({}));
    assert!(listed.len() <= 600, "{listed}");

    let sent = lead.reply("send_message", json!({"alias": "helper", "body": body}));
    assert!(sent.len() <= 250, "{sent}");
    let id = text(&serde_json::from_str::<Value>(&sent).unwrap()["id"]);
    let fetched = helper.reply("receive_messages", json!({}));
    assert!(fetched.contains(&body) && fetched.len() - body.len() <= 400, "{}", fetched.len());
    assert_eq!(lead.call("get_message_status", json!({"message_id": id}))["state"], "delivered");
    let returned = helper.reply("return_result", json!({"message_id": id, "body": result}));
    assert_eq!(returned, r#"{"state":"completed"}"#);
    let sizes = [sent.len(), returned.len(), fetched.len() - body.len(), listed.len()];
    println!("send, result, fetch, two sessions: {sizes:?}");
    for tool in ["wait_for_receipt", "get_message_status"] {
        let read = lead.reply(tool, json!({"message_id": id}));
        println!("{tool}: {}", read.len() - result.len());
        assert!(read.contains(&result) && read.len() - result.len() <= 300, "{}", read.len());
    }
}

#[test]
fn the_tool_list_is_short_and_what_it_leaves_out_stays_callable() {
    let sandbox = Sandbox::new();
    let mut agent = Agent::open(&sandbox, "claude", "helper");
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}});
    let instructions = text(&agent.mcp.request("initialize", hello)["result"]["instructions"]);
    let tools = json!(agent.mcp.tools());
    let bytes = tools.to_string().len() + instructions.len();
    println!("tools and instructions: {bytes}");
    assert!(bytes <= 6_000, "{bytes}");
    insta::assert_snapshot!(format!("{bytes} bytes\n{instructions}\n{tools:#}"));

    assert!(!tools.to_string().contains("courier_get_agent_status"));
    assert_eq!(
        agent.mcp.call("courier_get_agent_status", json!({"alias": "helper"}))["agent_state"],
        "idle"
    );
    let id = text(
        &agent.call("send_message", json!({"alias": "helper", "body": "x", "tag": "t"}))["id"],
    );
    assert_eq!(agent.mcp.call("bridge_status", json!({"message_id": id}))["state"], "queued");
}

#[test]
fn the_sessions_listed_are_the_live_ones_of_the_callers_project() {
    let sandbox = Sandbox::new();
    let mut lead = Agent::open(&sandbox, "codex", "lead");
    let folder = |name: &str| {
        sandbox
            .write(format!("{name}/.git/HEAD"), "")
            .parent()
            .unwrap()
            .parent()
            .unwrap()
            .to_owned()
    };
    let (ours, theirs) = (folder("ours"), folder("theirs"));
    lead.hook("SessionStart", json!({"cwd": ours}));
    for (name, cwd) in [("busy", ours.join("src")), ("closed", ours.clone()), ("far", theirs)] {
        std::fs::create_dir_all(&cwd).unwrap();
        sandbox.open_session("kimi", name);
        sandbox.hook("kimi", name, "SessionStart", json!({"cwd": cwd}));
    }
    sandbox.hook("kimi", "closed", "SessionEnd", json!({"cwd": ours}));
    sandbox.hook("kimi", "busy", "UserPromptSubmit", json!({"prompt": "Go."}));
    sandbox.send("busy", "Count.");

    let listed = lead.call("list_sessions", json!({}));
    let row = |it: &Value| json!([it["name"], it["agent_state"], it["open_tasks"], it["you"]]);
    let mut rows: Vec<_> = listed["items"].as_array().unwrap().iter().map(row).collect();
    rows.sort_by_key(Value::to_string);
    assert_eq!(json!(rows), json!([["busy", "working", 1, null], ["lead", "idle", 0, true]]));
    assert_eq!(listed["in_other_projects"], 1);
    for (filter, total) in [
        (json!({"all_projects": true}), 3),
        (json!({"closed": true}), 3),
        (json!({"state": "gone"}), 1),
        (json!({"harness": "kimi", "all_projects": true}), 2),
        (json!({"query": "FAR", "all_projects": true}), 1),
    ] {
        assert_eq!(lead.call("list_sessions", filter.clone())["total"], total, "{filter}");
    }
}

/// A Codex thread under each contract.
fn leads(sandbox: &Sandbox) -> [Mcp; 2] {
    [Mcp::codex(sandbox, "full"), Agent::open(sandbox, "codex", "compact").mcp]
}

#[track_caller]
fn within_limit(mcp: &mut Mcp, tool: &str, arguments: Value) -> Value {
    let result = mcp.result(tool, arguments);
    let blocks = result["content"].as_array().unwrap();
    let bytes: usize = blocks.iter().map(|block| text(&block["text"]).len()).sum();
    assert!(result["isError"] == false && bytes <= HOST_LIMIT, "{bytes} bytes: {result}");
    serde_json::from_str(&text(&blocks[0]["text"])).unwrap()
}

#[test]
fn sixty_aliases_do_not_crowd_out_the_sessions() {
    let sandbox = Sandbox::new();
    (0..60).for_each(|number| drop(sandbox.ok(&["join", &format!("script-{number}")])));
    for (mut lead, field) in leads(&sandbox).into_iter().zip(["peers", "items"]) {
        let (mut found, mut offset) = (std::collections::HashSet::new(), json!(0));
        while !offset.is_null() {
            let mut page = within_limit(
                &mut lead,
                "courier_list_sessions",
                json!({"offset": offset, "all_projects": true}),
            );
            let sessions = page[field].as_array().unwrap();
            assert!(sessions.len() >= 10 || page["next_offset"].is_null(), "{page}");
            found.extend(sessions.iter().map(|session| text(&session["session_id"])));
            offset = page["next_offset"].take();
        }
        assert_eq!(found.iter().filter(|id| id.starts_with("script-")).count(), 60);
    }
}

#[test]
fn fifty_long_results_fit_one_wait_and_those_left_out_stay_unread() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["join", "script"]);
    let mut script = Mcp::both(&sandbox, "shell");
    for mut lead in leads(&sandbox) {
        let sent = within_limit(
            &mut lead,
            "courier_send_message",
            json!({"alias": "script", "body": "x", "each": vec!["y"; 50]}),
        );
        let ids: Vec<_> = match sent["ids"].as_array() {
            Some(ids) => ids.clone(),
            None => {
                sent["messages"].as_array().unwrap().iter().map(|it| it["id"].clone()).collect()
            }
        };
        for id in &ids {
            script.call(
                "courier_receive_messages",
                json!({"caller_session_id": "script", "message_id": id}),
            );
            let result =
                json!({"caller_session_id": "script", "message_id": id, "body": "草".repeat(300)});
            script.call("courier_return_result", result);
        }
        let waited =
            within_limit(&mut lead, "courier_wait_for_receipt", json!({"message_ids": ids}));
        let messages = waited["messages"].as_array().unwrap();
        let shown = messages.iter().filter(|it| it["result"] == "草".repeat(300)).count();
        let omitted = messages.iter().filter(|it| it["details_omitted"] == true).count();
        assert!(shown > 0 && shown + omitted == 50, "{waited}");

        let mut fetch = || {
            within_limit(&mut lead, "courier_receive_messages", json!({})).as_array().unwrap().len()
        };
        let unread: usize = std::iter::repeat_with(&mut fetch).take_while(|count| *count > 0).sum();
        assert_eq!(unread, omitted);
    }
}

#[test]
fn many_attachments_crowd_out_neither_a_body_nor_a_result() {
    let sandbox = Sandbox::new();
    let files: Vec<_> =
        (0..16).map(|number| sandbox.write(format!("{number}{}", "草".repeat(60)), "x")).collect();
    let (body, result) = ("b".repeat(800), "r".repeat(800));
    for (mut mcp, name) in leads(&sandbox).into_iter().zip(["full", "compact"]) {
        mcp.call("courier_bind_target", json!({"alias": name}));
        let id = within_limit(
            &mut mcp,
            "courier_send_message",
            json!({"alias": name, "body": body, "attachments": files}),
        )["id"]
            .take();
        assert_contains(
            &within_limit(&mut mcp, "courier_receive_messages", json!({})).to_string(),
            &[&body],
        );
        within_limit(
            &mut mcp,
            "courier_return_result",
            json!({"message_id": id, "body": result, "attachments": files}),
        );
        assert_eq!(
            within_limit(&mut mcp, "courier_get_message_status", json!({"message_id": id}))["result"],
            result
        );
    }
}

#[test]
fn a_long_task_keeps_all_of_its_usual_attachments() {
    let sandbox = Sandbox::new();
    let files: Vec<_> =
        (0..16).map(|number| sandbox.write(format!("part-{number}.log"), "x")).collect();
    let mut mcp = Mcp::codex(&sandbox, "full");
    mcp.call("courier_bind_target", json!({"alias": "full"}));
    mcp.call(
        "courier_send_message",
        json!({"alias": "full", "body": "b".repeat(5_000), "attachments": files}),
    );
    let page = within_limit(&mut mcp, "courier_receive_messages", json!({})).take()[0].take();
    assert_eq!((page["attachments"].as_array().unwrap().len(), page.get("truncated")), (16, None));
}
