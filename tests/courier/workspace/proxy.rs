//! The proxied servers here are other Couriers. tests/clients/run has the reference ones.

use serde_json::{Value, json};

use super::http::Http;
use super::{chat, tool_names};
use crate::support::{Sandbox, assert_contains, utf16};

fn on_stdio(other: &Sandbox) -> Value {
    let variables = json!({"COURIER_DB": other.db, "HARNESS_COURIER_APPS": other.apps});
    // A cross-built test is given a path with no drive.
    let program = std::path::absolute(env!("CARGO_BIN_EXE_courier")).unwrap();
    json!({"command": program, "args": ["mcp", "--harness", "shell"], "env": variables})
}

#[test]
fn servers_on_stdio_and_http_are_prefixed_and_a_broken_one_harms_neither() {
    let (sandbox, other) = (Sandbox::new(), Sandbox::new());
    let http = Http::serve(&other, "");
    other.ok(&["join", "afar"]);
    let servers = json!({"mcpServers": {
        "my local": on_stdio(&other),
        "remote": {"type": "http", "url": http.url, "headers": {"Authorization": http.bearer}},
        "keyless": {"url": http.url},
        "absent": {"command": "no-such-program"},
        "typo": {"command": "x", "env": "KEY=secret"},
    }});
    sandbox.write("mcp_servers.json", utf16(&servers.to_string()));
    let mut client = chat(&sandbox, "read-only");
    for server in ["my_local", "remote"] {
        let listed = client.call(&format!("{server}__courier_list_sessions"), json!({}));
        assert_eq!(listed["bindings"][0]["alias"], "afar");
        let send = format!("{server}__courier_send_message");
        assert!(tool_names(&mut client).contains(&send));
        assert_contains(
            &client.refused(&send, json!({"alias": "afar", "body": "x"})),
            &["read-only"],
        );
    }
    assert_eq!(other.message_count(), 0);
    assert_contains(&client.refused("keyless__x", json!({})), &["cannot start", "401"]);
    assert_contains(&client.refused("absent__x", json!({})), &["no-such-program", "PATH"]);
    assert_contains(&client.refused("remote__x", json!({})), &["no tool"]);
    let listed = client.call("mcp_servers", json!({})).to_string();
    assert!(listed.contains("skipped the server typo") && !listed.contains("secret"), "{listed}");
}

#[test]
fn the_list_form_is_switched_by_the_tool_within_the_mode() {
    let (sandbox, other) = (Sandbox::new(), Sandbox::new());
    other.start_worker();
    let group = |name: &str, enabled| json!({"name": name, "enabled": enabled, "config": {"mcpServers": {"inner": on_stdio(&other)}}});
    sandbox.write("mcp_servers.json", json!([group("on", true), group("off", false)]).to_string());
    let switch = |action: &str, name: &str| json!({"action": action, "name": name});
    let (mut reader, mut writer) = (chat(&sandbox, "read-only"), chat(&sandbox, "workspace-write"));
    assert_contains(&writer.refused("off__courier_list_sessions", json!({})), &["disabled"]);
    assert_contains(&reader.refused("mcp_servers", switch("enable", "off")), &["read-only"]);
    assert_contains(
        &writer.refused("mcp_servers", switch("enable", "of")),
        &["Did you mean `off`"],
    );
    writer.call("mcp_servers", switch("enable", "off"));
    reader.call("mcp_servers", switch("disable", "on"));
    sandbox.kill_worker();
    writer.call("off__courier_list_sessions", json!({}));
    assert!(writer.notices.iter().any(|notice| notice == "notifications/tools/list_changed"));
    assert!(!tool_names(&mut writer).iter().any(|name| name.starts_with("on__")));
}

#[test]
fn an_edit_of_a_servers_entry_drops_its_switch() {
    let (sandbox, other) = (Sandbox::new(), Sandbox::new());
    other.start_worker();
    let write = |disabled: bool| {
        let mut entry = on_stdio(&other);
        entry["disabled"] = json!(disabled);
        sandbox.write("mcp_servers.json", json!({"mcpServers": {"s": entry}}).to_string());
    };
    let tool = "s__courier_list_sessions";
    write(true);
    let mut client = chat(&sandbox, "workspace-write");
    client.call("mcp_servers", json!({"action": "enable", "name": "s"}));
    client.call(tool, json!({}));
    write(false);
    client.call(tool, json!({}));
    write(true);
    assert_contains(&client.refused(tool, json!({})), &["disabled"]);
}
