//! MCP's revisions, on stdio. tests/clients/ has the official clients.

use serde_json::{Value, json};

use crate::support::{Mcp, Sandbox, assert_contains, text};
use crate::workspace::chat;

fn meta(version: &str) -> Value {
    json!({"io.modelcontextprotocol/protocolVersion": version, "io.modelcontextprotocol/clientCapabilities": {}})
}

fn ask(client: &mut Mcp, method: &str) -> Value {
    client.request(method, json!({"_meta": meta("2026-07-28")}))["result"].take()
}

#[test]
fn the_stateless_revision_is_answered_alike_with_a_worker_and_without() {
    let sandbox = Sandbox::joined();
    let answers = || {
        let mut client = Mcp::both(&sandbox, "codex");
        client.meta = meta("2026-07-28");
        let refusal = client.result("courier_send_message", json!({}));
        assert_eq!(
            (&refusal["resultType"], &refusal["isError"]),
            (&json!("complete"), &json!(true))
        );
        let mut tools = ask(&mut client, "tools/list");
        assert!(tools["tools"].take().as_array().unwrap().len() > 5);
        (ask(&mut client, "server/discover"), tools)
    };
    let (discovery, tools) = answers();
    assert_eq!(discovery["supportedVersions"].as_array().unwrap().last().unwrap(), "2026-07-28");
    assert_eq!(discovery["_meta"]["io.modelcontextprotocol/serverInfo"]["name"], "courier");
    assert_contains(&text(&discovery["instructions"]), &["courier_send_message"]);
    assert_eq!(
        tools,
        json!({"tools": null, "resultType": "complete", "ttlMs": 0, "cacheScope": "private"})
    );
    sandbox.ok(&["worker", "--stop"]);
    assert_eq!(answers(), (discovery, tools));
}

#[test]
fn an_unknown_revision_gets_the_latest_or_the_list_of_them() {
    let sandbox = Sandbox::joined();
    for _ in ["with a worker", "without"] {
        let mut client = Mcp::both(&sandbox, "codex");
        for (asked, given) in [("2099-01-01", "2025-11-25"), ("2025-03-26", "2025-03-26")] {
            let answer = client.request("initialize", json!({"protocolVersion": asked}));
            assert_eq!(answer["result"]["protocolVersion"], given);
        }
        assert_eq!(client.request("tools/list", json!({}))["result"].get("resultType"), None);
        let refusal = client.request("tools/list", json!({"_meta": meta("2099-01-01")}));
        assert_eq!(refusal["error"]["code"], -32022);
        assert_eq!(refusal["error"]["data"]["supported"][4], "2026-07-28");
        sandbox.ok(&["worker", "--stop"]);
    }
}

#[test]
fn null_stands_for_an_argument_that_is_left_out() {
    let sandbox = Sandbox::joined();
    let mut client = Mcp::both(&sandbox, "codex");
    let nulls =
        json!({"alias": "eng", "body": "x", "tag": null, "attachments": null, "dispatch": null});
    assert_eq!(client.call("courier_send_message", nulls)["state"], "queued");
    client.call("courier_list_sessions", Value::Null);
    assert_contains(
        &client.refused("courier_search", json!({"query": null})),
        &["`query` is required"],
    );
}

#[test]
fn a_subscriber_hears_of_changed_tools_through_a_workers_death_until_it_cancels() {
    let sandbox = Sandbox::new();
    sandbox.write("mcp_servers.json", r#"{"mcpServers": {"s": {"command": "absent"}}}"#);
    let mut client = chat(&sandbox, "workspace-write");
    client.meta = meta("2026-07-28");
    let listen = json!({"notifications": {"toolsListChanged": true}, "_meta": client.meta});
    let subscription = client.begin("subscriptions/listen", listen);
    assert_eq!(client.next_frame()["params"]["notifications"], json!({"toolsListChanged": true}));
    ask(&mut client, "tools/list");
    sandbox.kill_worker();
    ask(&mut client, "tools/list");
    let switch = client.begin_call("mcp_servers", json!({"action": "disable", "name": "s"}));
    let mut frames = [client.next_frame(), client.next_frame()];
    frames.sort_by_key(|frame| frame["id"] == switch);
    assert_eq!(
        frames[0]["params"]["_meta"]["io.modelcontextprotocol/subscriptionId"],
        subscription
    );
    client
        .write(json!({"method": "notifications/cancelled", "params": {"requestId": subscription}}));
    client.call("mcp_servers", json!({"action": "enable", "name": "s"}));
    ask(&mut client, "tools/list");
    assert_eq!(client.notices, [""; 0]);
}
