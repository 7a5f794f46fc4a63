//! What a machine with a valid invitation, and any program behind it, can and cannot do.

use std::mem::ManuallyDrop;
use std::time::Duration;

use async_nats::jetstream;
use courier_core::digest;
use futures_util::StreamExt;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::support::{DEADLINE, Line, Sandbox, assert_contains, text, until};
use crate::{await_field, next, pair, session};

crate::tests![
    a_letter_is_from_the_machine_whose_account_has_sent_it,
    a_letter_past_a_limit_is_refused_and_a_malformed_one_harms_no_other,
    letters_are_applied_once_in_any_order,
    a_files_name_cannot_lead_out_of_its_folder,
    a_machine_can_neither_read_nor_answer_the_mail_of_others,
    a_machine_of_another_protocol_is_named,
];

/// The machine `cell`, which says whatever a test has it say.
struct Cell {
    runtime: Runtime,
    line: Line,
    /// All that its account shows. It is never dropped, which would take a runtime.
    mail: ManuallyDrop<async_nats::Subscriber>,
}

impl Cell {
    fn joining(hub: &Sandbox) -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let line = runtime.block_on(Line::open(hub, &hub.ok(&["hub", "invite", "cell"]))).unwrap();
        let stream = jetstream::stream::Config {
            name: "MAIL".into(),
            subjects: vec!["in.*".into()],
            ..Default::default()
        };
        let mail = runtime.block_on(async {
            jetstream::new(line.client.clone()).create_stream(stream).await.unwrap();
            line.client.subscribe(">").await.unwrap()
        });
        Self { runtime, line, mail: ManuallyDrop::new(mail) }
    }

    /// Returns whether the hub has taken it.
    fn publish(&self, subject: &str, message: impl Into<Vec<u8>>) -> bool {
        self.runtime
            .block_on(self.line.client.request(subject.to_owned(), message.into().into()))
            .is_ok()
    }

    fn announce(&self, presence: String) {
        self.runtime.block_on(async {
            self.line.client.publish("here", presence.into()).await.unwrap();
            self.line.client.flush().await.unwrap()
        })
    }

    fn post(&self, to: &str, letters: &[Value]) {
        assert!(self.publish(
            &format!("to.{to}"),
            parcel(json!({"letters": {"letters": letters, "receipts": []}}))
        ));
    }

    /// Waits for the end of this task's trip, and returns it with all that has come meanwhile.
    fn await_end(&mut self, task: &str) -> (Value, String) {
        let mut seen = String::new();
        let find = async {
            loop {
                let message = self.mail.next().await.unwrap();
                seen += &String::from_utf8_lossy(&message.payload);
                let parcel: Value = serde_json::from_slice(&message.payload).unwrap_or_default();
                let letters =
                    parcel["says"]["letters"]["letters"].as_array().cloned().unwrap_or_default();
                let mut ends = letters
                    .iter()
                    .filter(|it| it["head"]["task"] == task)
                    .map(|it| &it["content"]["report"]["end"]);
                if let Some(end) = ends.find(|end| !end.is_null()) {
                    return end.clone();
                }
            }
        };
        let end =
            self.runtime.block_on(async { tokio::time::timeout(DEADLINE, find).await }).unwrap();
        (end, seen)
    }

    #[track_caller]
    fn assert_refused(&mut self, to: &str, task: &str, changes: Value, reason: &str) {
        self.post(to, &[order(task, changes)]);
        assert_contains(&text(&self.await_end(task).0["dropped"]["reason"]), &[reason]);
    }
}

fn parcel(says: Value) -> String {
    json!({"protocol": 1, "says": says}).to_string()
}

fn letter(task: &str, side: &str, version: u32, content: Value) -> Value {
    json!({"head": {"task": task, "trip": 1, "side": side, "version": version}, "content": content})
}

fn order(task: &str, changes: Value) -> Value {
    let mut order = json!({
        "from": "agent", "to": "coder", "is_for_other_party": false, "kind": "task", "is_review": false, "hop": 1,
        "wants_ack": false, "body": task, "files": [], "inputs": [],
    });
    order.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    letter(task, "sender", 1, json!({"order": order}))
}

fn a_letter_is_from_the_machine_whose_account_has_sent_it() {
    let [build, _laptop] = pair();
    let mut cell = Cell::joining(&build);
    cell.assert_refused("build", "posing", json!({"from": "lead@laptop"}), "Leave out the @");
    let forged =
        parcel(json!({"letters": {"letters": [order("forged", json!({}))], "receipts": []}}));
    for subject in ["in.laptop", "to.build.laptop"] {
        cell.publish(subject, forged.clone());
    }
    let extras = json!({"from": "operator", "machine": "laptop", "sender_identity": "verified", "gates": {"check": "id"}, "tag": "job"});
    cell.post("build", &[order("honest", extras)]);
    let task = next(&build, "coder", "task");
    assert_eq!(
        (&task["sender_session_id"], &task["sender_identity"]),
        (&json!("operator@cell"), &json!("asserted"))
    );
    assert_eq!((&task["gates"], &task["tag"]), (&Value::Null, &Value::Null));
    assert!(text(&task["id"]).starts_with("msg_"));
    assert_eq!(build.message_count(), 1);
}

fn a_letter_past_a_limit_is_refused_and_a_malformed_one_harms_no_other() {
    let [build, _laptop] = pair();
    let mut cell = Cell::joining(&build);
    let file = |size: u64| json!({"name": "f", "size": size, "sha256": digest("")});
    for (task, changes, reason) in [
        ("long", json!({"body": "x".repeat(6_001)}), "limit of 6000"),
        ("blank", json!({"body": " "}), "is empty"),
        ("many", json!({"files": vec![file(0); 17]}), "at most 16"),
        ("large", json!({"files": [file(u64::MAX)]}), "64 MiB"),
        (
            "path",
            json!({"files": [{"name": "f", "size": 1, "sha256": "../../box.sqlite3"}]}),
            "malformed",
        ),
        ("operator", json!({"to": "operator"}), "not offered"),
        ("relay", json!({"to": "lead@laptop"}), "Leave out the @"),
    ] {
        cell.assert_refused("build", task, changes, reason);
    }
    for junk in
        [&b""[..], b"\xff\x00", b"{\"protocol\": 1, \"says\": {\"spawn\": {}}}", &[b'['; 100_000]]
    {
        assert!(cell.publish("to.build", junk));
    }
    let sharing_a_file = ["one", "two"].map(|task| order(task, json!({"files": [file(0)]})));
    cell.post("build", &sharing_a_file);
    cell.post(
        "build",
        &[letter("typed", "sender", 1, json!({"type": {"keys": "y"}})), order("fine", json!({}))],
    );
    assert_eq!(next(&build, "coder", "task")["body"], "fine");

    cell.post("build", &[order("circling", json!({"hop": 33, "is_review": true}))]);
    until("it is held", || {
        build.json(&["list"])["items"][0]["dispatch_queue"]["reason"] == "hop_limit"
    });
    assert_eq!(build.message_count(), 2);
}

fn letters_are_applied_once_in_any_order() {
    let [build, laptop] = pair();
    let mut cell = Cell::joining(&build);
    cell.post("build", &[letter("overtaken", "sender", 2, json!("withdrawal"))]);
    for _ in 0..2 {
        cell.post(
            "build",
            &[order("overtaken", json!({})), order("twice", json!({})), order("twice", json!({}))],
        );
    }
    assert_eq!(cell.await_end("overtaken").0["dropped"]["was_seen"], false);
    crate::work(&build, "coder", "once");
    assert_eq!(cell.await_end("twice").0["result"]["text"], "once");
    build.ok(&["prune", "--older-than", "0"]);
    cell.post("build", &[order("twice", json!({}))]);
    assert_eq!(
        cell.await_end("twice").0["result"]["text"],
        "once",
        "a result with no receipt outlasts a prune"
    );
    assert_eq!(build.message_count(), 0);

    let offer = json!({"alias": "bot", "harness": "shell", "cause": "no_evidence", "seconds": 0, "is_pause_over": false});
    cell.announce(parcel(json!({"connection": "1", "offers": [offer], "revoked": ["build"]})));
    until("the offer is known", || session(&laptop, "bot@cell").is_some());
    assert!(session(&laptop, "coder@build").is_some(), "only the hub's own machine revokes");
    let id = laptop.send("bot@cell", "work");
    let report =
        |version, report: Value| letter(&id, "receiver", version, json!({"report": report}));
    let progress =
        |text: &str| json!({"reached": "acknowledged", "ack_asked": true, "progress": text});
    let result = |text: &str| json!({"reached": "acknowledged", "ack_asked": true, "end": {"result": {"kind": "completed", "text": text, "files": []}}});
    cell.post(
        "laptop",
        &[
            report(3, progress("later")),
            report(2, progress("earlier")),
            report(1, json!({"ack_asked": true})),
        ],
    );
    cell.post(
        "laptop",
        &[report(5, result("first")), report(4, progress("stale")), report(6, result("second"))],
    );
    cell.assert_refused("laptop", "marker", json!({}), "not offered");
    let done = laptop.status(&id);
    assert_eq!((&done["progress"], &done["result"]), (&json!("later"), &json!("first")));
}

fn a_files_name_cannot_lead_out_of_its_folder() {
    let [build, _laptop] = pair();
    let mut cell = Cell::joining(&build);
    let piece = |sha256: &str, bytes: &str| {
        format!("{}\n{bytes}", parcel(json!({"piece": {"sha256": sha256, "index": 0}})))
    };
    let names = ["../../../apps.toml", "/etc/x", "..", "C:\\x", "NUL"];
    let files = names.map(|name| json!({"name": name, "size": 4, "sha256": digest("data")}));
    let early = order("files", json!({"files": files}));
    cell.post("build", std::slice::from_ref(&early));
    cell.assert_refused("build", "marker", json!({"to": "nobody"}), "not offered");
    assert_eq!(build.message_count(), 0, "a letter waits for its files");
    cell.publish("to.build", piece(&digest("data"), "data"));
    cell.post("build", &[early]);
    let folder = build.db.with_extension("sqlite3.files").join(digest("data"));
    for file in next(&build, "coder", "task")["attachments"].as_array().unwrap() {
        assert_eq!(std::path::Path::new(&text(&file["path"])).parent(), Some(&*folder));
    }
    assert_eq!(build.read("apps.toml"), "");

    cell.publish("to.build", piece(&digest("data"), "evil"));
    cell.assert_refused("build", "swapped", json!({"files": [files[0]]}), "does not match");
}

fn a_machine_can_neither_read_nor_answer_the_mail_of_others() {
    let [build, laptop] = pair();
    let mut cell = Cell::joining(&build);
    let id = laptop.ok(&["send", "coder@build", "a secret", "--as", "lead"]);
    await_field(&laptop, &id, "/remote/arrived", true);
    let result = json!({"reached": "acknowledged", "ack_asked": true, "end": {"result": {"kind": "completed", "text": "forged", "files": []}}});
    cell.post("laptop", &[letter(&id, "receiver", 9, json!({"report": result}))]);
    cell.post(
        "build",
        &[
            letter(&id, "sender", 9, json!({"query": {"heard": 0}})),
            letter(&id, "sender", 10, json!("withdrawal")),
        ],
    );
    let (end, seen) = cell.await_end(&id);
    assert!(end["dropped"].is_object() && !seen.contains("secret"), "{seen}");
    cell.assert_refused(
        "laptop",
        "intruding",
        json!({"to": "lead", "reply_to": id, "is_for_other_party": true}),
        "not offered",
    );
    assert_eq!(
        (&laptop.status(&id)["state"], &build.status(&id)["state"]),
        (&json!("queued"), &json!("queued"))
    );

    let address = text(&build.json(&["hub", "status"])["addresses"][0]);
    let plain = std::net::TcpStream::connect(address).unwrap();
    plain.set_read_timeout(Some(Duration::from_secs(20))).unwrap();
    let greeting = std::io::BufRead::lines(std::io::BufReader::new(plain)).next().unwrap().unwrap();
    assert_contains(&greeting, &["\"tls_required\":true", "\"auth_required\":true"]);
}

fn a_machine_of_another_protocol_is_named() {
    let [build, _laptop] = pair();
    let cell = Cell::joining(&build);
    cell.announce(json!({"protocol": 2, "says": {}}).to_string());
    until("doctor names it", || {
        build.run(&["doctor"]).stdout.contains("another version of the link")
    });
}
