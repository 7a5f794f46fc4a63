use std::fs;

use serde_json::json;

use super::{chat, said};
use crate::support::{Mcp, Sandbox, assert_contains, text, utf16};

#[test]
fn files_are_listed_read_in_pages_and_written_in_their_own_encoding() {
    let sandbox = Sandbox::new();
    sandbox.write("project/long.txt", "line of ten\n".repeat(10_000));
    let script = sandbox.write("project/run.ps1", utf16("echo 登录\r\n"));
    sandbox.write("project/dot.png", b"\x89PNG\r\n\x1a\n\0\0");
    let mut client = chat(&sandbox, "workspace-write");

    let listed = client.call("list_dir", json!({}));
    assert_eq!(listed["entries"][0], json!({"name": "dot.png", "type": "file", "bytes": 10}));
    let first = client.result("read_file", json!({"path": "long.txt"}));
    assert_contains(&text(&first["content"][1]["text"]), &["10000 lines", "`offset`: 8333"]);
    assert_eq!(
        said(&mut client, "read_file", json!({"path": "long.txt", "offset": 8333})).lines().count(),
        1667
    );
    assert_eq!(said(&mut client, "read_file", json!({"path": script})), "echo 登录\r\n");

    client.call("write_file", json!({"path": "run.ps1", "content": "echo 再见\r\n"}));
    assert_eq!(fs::read(script).unwrap(), utf16("echo 再见\r\n"));
    assert_eq!(
        client.call("write_file", json!({"path": "a/b/new.txt", "content": "🦀"}))["created"],
        true
    );
    assert_eq!(sandbox.read("project/a/b/new.txt"), "🦀");

    let image = &client.result("view_image", json!({"path": "dot.png"}))["content"][0];
    assert_eq!([&image["mimeType"], &image["data"]], ["image/png", "iVBORw0KGgoAAA=="]);
    for (tool, path, cause) in [
        ("read_file", "dot.png", "not text"),
        ("read_file", "a", "not a plain file"),
        ("read_file", "absent", "does not exist"),
        ("view_image", "long.txt", "not a PNG"),
    ] {
        assert_contains(&client.refused(tool, json!({"path": path})), &[cause]);
    }
}

#[test]
fn the_default_mode_changes_nothing_and_no_argument_raises_it() {
    let sandbox = Sandbox::new();
    sandbox.write("project/kept.txt", "kept");
    let mut client = Mcp::start(&sandbox, &["--harness", "shell", "--workspace", "project"]);
    for (tool, arguments) in [
        ("write_file", json!({"path": "kept.txt", "content": "lost"})),
        (
            "apply_patch",
            json!({"patch": "*** Begin Patch\n*** Delete File: kept.txt\n*** End Patch"}),
        ),
        ("shell", json!({"command": "echo lost> kept.txt"})),
    ] {
        assert_contains(&client.refused(tool, arguments), &["read-only", "--mode"]);
    }
    assert_contains(
        &client.refused("shell", json!({"command": "x", "mode": "full"})),
        &["unknown argument"],
    );
    assert_eq!(said(&mut client, "read_file", json!({"path": "kept.txt"})), "kept");
}

#[test]
fn no_path_leaves_the_project_in_any_mode() {
    let sandbox = Sandbox::new();
    let outside = sandbox.write("project-two/secret.txt", "secret");
    sandbox.ok(&["join", "peer"]);
    let mut client = chat(&sandbox, "full");
    for path in [
        "../project-two/secret.txt",
        "absent/../../project-two/secret.txt",
        outside.to_str().unwrap(),
    ] {
        let patch = format!("*** Begin Patch\n*** Delete File: {path}\n*** End Patch");
        for (tool, arguments) in [
            ("read_file", json!({"path": path})),
            ("view_image", json!({"path": path})),
            ("list_dir", json!({"path": path})),
            ("write_file", json!({"path": path, "content": "lost"})),
            ("apply_patch", json!({"patch": patch})),
            ("courier_send_message", json!({"alias": "peer", "body": "x", "attachments": [path]})),
        ] {
            assert_contains(&client.refused(tool, arguments), &["outside the project"]);
        }
    }
    assert_eq!((sandbox.read(&outside).as_str(), sandbox.message_count()), ("secret", 0));
}

#[test]
fn a_project_that_holds_couriers_own_files_does_not_give_them_away() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["workspace", "--token"]);
    let mut client = Mcp::start(
        &sandbox,
        &["--harness", "shell", "--workspace", ".", "--mode", "workspace-write"],
    );
    for path in
        ["apps.toml", "MCP_servers.json", "mail/box.sqlite3.token", "mail/box.sqlite3.workspace"]
    {
        assert_contains(&client.refused("read_file", json!({"path": path})), &["Courier's own"]);
        assert_contains(
            &client.refused("write_file", json!({"path": path, "content": ""})),
            &["Courier's own"],
        );
    }
    client.refused("shell", json!({"command": "echo x> apps.toml"}));
    assert_eq!(fs::read_to_string(&sandbox.apps).unwrap(), "");
}

#[test]
fn attachments_go_out_from_the_project_and_can_be_read_when_they_come_back() {
    let sandbox = Sandbox::new();
    sandbox.write("project/plan.md", "the plan");
    sandbox.write("fix.diff", "the fix");
    sandbox.ok(&["join", "peer"]);
    let mut client = chat(&sandbox, "read-only");
    let sent = client.call(
        "courier_send_message",
        json!({"alias": "peer", "body": "x", "attachments": ["plan.md"]}),
    );
    assert_eq!(sandbox.read(text(&sent["attachments"][0]["path"])), "the plan");
    let id = text(&sent["id"]);
    sandbox.ok(&["inbox", "--as", "peer"]);
    sandbox.ok(&["ack", &id, "--as", "peer"]);
    sandbox.ok(&["reply", &id, "done", "--as", "peer", "--attach", "fix.diff"]);
    let done = client.call("courier_wait_for_receipt", json!({"message_id": id}));
    let path = text(&done["result_attachments"][0]["path"]);
    assert_eq!(said(&mut client, "read_file", json!({"path": path})), "the fix");
    let beyond = sandbox.db.with_extension("sqlite3.files").join("..").join("box.sqlite3");
    assert_contains(&client.refused("read_file", json!({"path": beyond})), &["outside"]);
}

#[test]
fn a_rewritten_file_keeps_crlf_unless_the_content_has_a_cr() {
    let sandbox = Sandbox::new();
    let mut client = chat(&sandbox, "workspace-write");
    for (before, content, after) in [
        ("a\r\nb\r\n", "x\ny\n", "x\r\ny\r\n"),
        ("a\r\nb\r\n", "x\r\ny\n", "x\r\ny\n"),
        ("a\nb\n", "x\ny\n", "x\ny\n"),
    ] {
        sandbox.write("project/f", before);
        client.call("write_file", json!({"path": "f", "content": content}));
        assert_eq!(sandbox.read("project/f"), after);
    }
    sandbox.write("project/latin1", b"\xe9\r\n");
    client.call("write_file", json!({"path": "latin1", "content": "x\n"}));
    assert_eq!(sandbox.read("project/latin1"), "x\r\n");
}

#[track_caller]
fn assert_off_limits(client: &mut Mcp, path: &str) {
    let write = json!({"path": path, "content": "# lost\n"});
    assert_contains(&client.refused("write_file", write), &["Courier's own"]);
    assert_contains(&client.refused("read_file", json!({"path": path})), &["Courier's own"]);
}

#[test]
fn naming_another_config_exposes_neither_that_one_nor_the_first() {
    let sandbox = Sandbox::new();
    // A config that does not exist cannot take the worker back from one that does.
    let other = sandbox.write("other/apps.toml", "");
    let mut client = Mcp::start(
        &sandbox,
        &["--harness", "shell", "--workspace", ".", "--mode", "workspace-write"],
    );
    assert_off_limits(&mut client, "apps.toml");
    sandbox.ok(&[
        "--apps",
        other.to_str().unwrap(),
        "call",
        "courier_list_sessions",
        "--harness",
        "shell",
    ]);
    for path in ["other/apps.toml", "other/mcp_servers.json", "apps.toml", "mcp_servers.json"] {
        assert_off_limits(&mut client, path);
    }
}

/// Other systems keep these files elsewhere.
#[cfg(target_os = "linux")]
#[test]
fn the_default_config_and_claude_desktops_are_off_limits() {
    let sandbox = Sandbox::new();
    sandbox.write(".config/free", "free");
    let mut client = Mcp::start(
        &sandbox,
        &["--harness", "shell", "--workspace", ".config", "--mode", "workspace-write"],
    );
    for path in
        ["courier/apps.toml", "courier/mcp_servers.json", "Claude/claude_desktop_config.json"]
    {
        assert_off_limits(&mut client, path);
    }
    assert_eq!(said(&mut client, "read_file", json!({"path": "free"})), "free");
    client.refused("shell", json!({"command": "echo x> free"}));
}
