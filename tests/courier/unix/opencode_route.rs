//! OpenCode's route, against a fixture of the plugin's socket.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};

use crate::support::{Sandbox, assert_contains, text};

struct Plugin {
    state: &'static str,
    /// `None` hangs up on a wake.
    accepts: Option<bool>,
    wakes: Vec<Value>,
}

fn serve(plugin: &Mutex<Plugin>, mut stream: &UnixStream) {
    for line in BufReader::new(stream).lines().map_while(Result::ok) {
        let (request, mut plugin) =
            (serde_json::from_str::<Value>(&line).unwrap(), plugin.lock().unwrap());
        let mut reply = json!({"state": plugin.state});
        if request["op"] == "wake" {
            plugin.wakes.push(request);
            let Some(accepted) = plugin.accepts else { return };
            reply = json!({"accepted": accepted});
        }
        let _ = writeln!(stream, "{reply}");
    }
}

fn with_plugin(state: &'static str, accepts: Option<bool>) -> (Sandbox, Arc<Mutex<Plugin>>) {
    let sandbox = Sandbox::new();
    let socket = sandbox.home.join("plugin.sock");
    let listener = UnixListener::bind(&socket).unwrap();
    let plugin = Arc::new(Mutex::new(Plugin { state, accepts, wakes: Vec::new() }));
    let served = plugin.clone();
    thread::spawn(move || listener.incoming().for_each(|stream| serve(&served, &stream.unwrap())));
    sandbox.start_worker();
    sandbox.hook("opencode", "s1", "session.opened", json!({"socket": socket}));
    sandbox.ok(&["bind", "s1", "--harness", "opencode", "--session", "s1"]);
    (sandbox, plugin)
}

#[test]
fn priority_mail_joins_a_running_turn() {
    let (sandbox, plugin) = with_plugin("running", Some(true));
    let id = sandbox.send("s1", "the task");
    let job = sandbox.await_job(&id, "state", "submitted");
    assert_eq!(job["last_delivery"]["priority_action"], "opencode_join_turn");
    let [wake] = &plugin.lock().unwrap().wakes[..] else { panic!("one wake") };
    assert_eq!(wake["session"], "s1");
    assert_contains(&text(&wake["text"]), &[&id]);
}

#[test]
fn other_mail_waits_until_the_session_is_idle_with_no_event() {
    let (sandbox, plugin) = with_plugin("running", Some(true));
    let id = sandbox.ok(&["send", "s1", "the task", "--no-priority"]);
    sandbox.await_job(&id, "reason", "busy");
    plugin.lock().unwrap().state = "idle";
    assert_eq!(sandbox.await_job(&id, "state", "submitted")["route"], "opencode_plugin");
    assert_eq!(plugin.lock().unwrap().wakes.len(), 1);
}

#[test]
fn a_session_that_must_be_left_alone_gets_no_wake() {
    for (state, reason) in [
        ("approval_requested", "dialog"),
        ("waiting_for_input", "dialog"),
        ("ending", "busy"),
        ("interrupted", "interrupted"),
        ("archived", "session_archived"),
        ("missing", "session_offline"),
    ] {
        let (sandbox, plugin) = with_plugin(state, Some(true));
        sandbox.await_job(&sandbox.send("s1", "the task"), "reason", reason);
        assert!(plugin.lock().unwrap().wakes.is_empty());
    }
}

#[test]
fn a_wake_that_is_refused_or_unanswered_is_left_to_the_operator() {
    for (accepts, reason) in [(Some(false), "host_refused"), (None, "uncertain")] {
        let (sandbox, plugin) = with_plugin("idle", accepts);
        let job = sandbox.await_job(&sandbox.send("s1", "the task"), "reason", reason);
        assert_eq!(job["release"], "operator");
        assert_eq!(plugin.lock().unwrap().wakes.len(), 1);
    }
}
