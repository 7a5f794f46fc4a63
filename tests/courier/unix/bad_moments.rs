//! Things that go wrong in the worker at an awkward moment.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;

use serde_json::{Value, json};

use crate::support::{DEADLINE, FakeKimi, Running, Sandbox, assert_contains, text};

/// A released client's end of the socket, whose requests and replies the test can time.
struct Connection(BufReader<UnixStream>);

impl Connection {
    fn open(sandbox: &Sandbox) -> Self {
        let stream = sandbox.connect();
        stream.set_read_timeout(Some(DEADLINE)).unwrap();
        let mut connection = Self(BufReader::new(stream));
        connection.ask(json!({"op": "ping"}));
        connection
    }

    fn write(&mut self, frame: Value) {
        self.0.get_mut().write_all(format!("{frame}\n").as_bytes()).unwrap();
    }

    fn read(&mut self) -> Value {
        serde_json::from_str(&(&mut self.0).lines().next().unwrap().unwrap()).unwrap()
    }

    fn begin(&mut self, request: Value) {
        let key = fastrand::u64(..).to_string();
        self.write(json!({"version": [0, 1, 0, 2], "key": key, "request": request}));
    }

    fn ask(&mut self, request: Value) -> Value {
        self.begin(request);
        self.read()
    }

    /// Returns once the worker has taken up the requests that were sent on other connections.
    fn let_others_begin(&mut self) {
        for _ in 0..3 {
            self.ask(json!({"op": "ping"}));
        }
    }
}

#[test]
fn an_inbox_goes_on_waiting_if_the_mail_that_it_saw_is_cancelled() {
    let sandbox = Sandbox::joined();
    let doomed = sandbox.send("eng", "cancelled");
    let [mut cancel, mut inbox, mut bystander] = [(); 3].map(|()| Connection::open(&sandbox));
    // While the writer is kept waiting, the inbox sees the mail, and queues behind the cancel.
    let outsider = rusqlite::Connection::open(&sandbox.db).unwrap();
    outsider.execute_batch("BEGIN IMMEDIATE").unwrap();
    cancel.begin(json!({"op": "cancel", "message": doomed}));
    bystander.let_others_begin();
    inbox.begin(json!({"op": "inbox", "alias": "eng", "wait": true}));
    bystander.let_others_begin();
    drop(outsider);
    assert_eq!(cancel.read()["ok"]["outcome"], "never_seen");
    let wanted = sandbox.send("eng", "wanted");
    assert_eq!(inbox.read()["ok"]["messages"][0]["id"], wanted);
}

#[test]
fn a_sender_is_not_woken_between_reading_a_result_and_confirming_it() {
    let sandbox = Sandbox::joined();
    let kimi = FakeKimi::start(&sandbox);
    sandbox.open_session("kimi", "lead");
    let mut relay = Connection::open(&sandbox);
    relay.ask(json!({
        "op": "mcp", "harness": "kimi", "role": "both", "legacy_names": false, "relay": "r", "cwd": "",
        "origin": {"pid": std::process::id()},
    }));
    let call = |name: &str, arguments: Value| {
        let params = json!({"name": name, "arguments": arguments});
        json!({"jsonrpc": "2.0", "id": name, "method": "tools/call", "params": params})
    };
    relay.write(call(
        "courier_send_message",
        json!({"alias": "eng", "body": "task", "caller_session_id": "lead"}),
    ));
    let sent: Value =
        serde_json::from_str(&text(&relay.read()["result"]["content"][0]["text"])).unwrap();
    let id = text(&sent["id"]);
    relay.write(call("courier_wait_for_receipt", json!({"message_id": id})));
    sandbox.ok(&["inbox", "--as", "eng"]);
    sandbox.ok(&["reply", &id, "done", "--as", "eng"]);

    let offer = relay.read()["result"]["_meta"]["courier/offer"].take();
    let notice = text(&offer["messages"][0]);
    assert_eq!(sandbox.job(&notice)["state"], "pending");
    // A released relay sends back these fields and no others.
    let confirm = json!({"op": "confirm", "session": offer["session"], "messages": offer["messages"], "at": offer["at"]});
    assert_eq!(Connection::open(&sandbox).ask(confirm), json!({"ok": null}));
    assert_eq!(sandbox.status(&notice)["state"], "cancelled");
    assert_eq!(kimi.wakes(), []);
}

#[test]
fn a_lane_that_panics_holds_its_wake_as_uncertain_and_goes_on() {
    let sandbox = Sandbox::new();
    let trigger = sandbox.write("faults/wake_begun.panic", "");
    let worker = Running::start(
        sandbox.command(&["worker"]).env("COURIER_FAULTS", trigger.parent().unwrap()),
    );
    worker.error_line();
    let kimi = FakeKimi::start(&sandbox);
    sandbox.open_session("kimi", "k1");
    sandbox.await_job(&sandbox.send("k1", "first"), "reason", "uncertain");
    sandbox.await_job(&sandbox.send("k1", "second"), "state", "submitted");
    assert_eq!(kimi.wakes().len(), 1);
    assert_contains(&sandbox.log(), &["the lane of kimi/k1 hit a bug"]);
    assert_eq!(sandbox.worker_pid(), Some(worker.child.id().into()));
}

#[cfg(target_os = "linux")]
#[test]
fn a_host_that_the_worker_cannot_look_at_is_not_taken_for_dead() {
    const MOST_FILES: usize = 64;
    let sandbox = Sandbox::new();
    let line = format!("ulimit -n {MOST_FILES}; exec \"$0\" worker");
    let worker = Running::start(sandbox.program("/bin/sh").args([
        "-c",
        &line,
        env!("CARGO_BIN_EXE_courier"),
    ]));
    worker.error_line();
    sandbox.open_session("kimi", "k1");

    let mut connection = Connection::open(&sandbox);
    let crowd: Vec<_> = (0..MOST_FILES).map(|_| sandbox.connect()).collect();
    crate::support::until("the worker is out of descriptors", || {
        sandbox.log().contains("cannot accept")
    });
    assert_eq!(connection.ask(json!({"op": "refresh_sessions"})), json!({"ok": null}));
    drop(crowd);
    assert_eq!(sandbox.json(&["call", "courier_list_sessions"])["peers"][0]["online"], 1);
}
