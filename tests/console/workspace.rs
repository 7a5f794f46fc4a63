//! The Workspace pane, from a client's call to the screen and from a key to the client's rights.

use serde_json::json;

use crate::support::{Mcp, Sandbox};
use crate::terminal::Terminal;

#[test]
fn calls_appear_as_they_are_made_and_a_changed_mode_outlasts_the_worker() {
    let sandbox = Sandbox::new();
    sandbox.write("project/a.txt", "old");
    let mut client =
        Mcp::start(&sandbox, &["--harness", "shell", "--workspace", "project", "--mode", "full"]);
    let write = json!({"path": "a.txt", "content": "new"});
    client.call("list_dir", json!({}));
    let console = Terminal::open(&sandbox, &[]);
    console.press("5").shows(&["project", "full", "stdio", "list_dir"]);
    client.call("write_file", write.clone());
    console.shows(&["write_file"]);

    console.press("mread\r").shows(&["Change the mode to read-only?"]);
    client.call("write_file", write.clone());
    console.press("y").shows(&["The mode is read-only"]);
    assert!(client.refused("write_file", write.clone()).contains("read-only"));
    console.shows(&["refused"]);
    sandbox.kill_worker();
    client.call("list_dir", json!({}));
    assert!(client.refused("write_file", write).contains("read-only"));
}

#[test]
fn a_project_is_opened_to_http_clients_and_closed_again() {
    let sandbox = Sandbox::new();
    let project = sandbox.write("shop/a.txt", "").with_file_name("");
    sandbox.configure("[workspace]\naddress = '127.0.0.1:0'");
    let console = Terminal::open(&sandbox, &[]);
    console.press("5o").shows(&["Open which project"]);
    console.press(&format!("{}\r", project.display())).shows(&["Open it to HTTP clients?"]);
    console.press("y").shows(&["The project is open", "read-only", "http://127.0.0.1"]);
    sandbox.kill_worker();
    let status = sandbox.json(&["workspace"]);
    assert!(status["url"].is_string() && status["workspaces"][0]["entrance"] == "http", "{status}");
    console.shows(&["shop", "read-only"]).press("x").shows(&["Close it to HTTP clients?"]);
    console.press("y").shows(&["The project is closed"]);
    let status = sandbox.json(&["workspace"]);
    assert_eq!((&status["url"], &status["workspaces"]), (&json!(null), &json!([])));
}
