//! Importing from harness-courier. The fixture is written from its documented layout.

use rusqlite::{Connection, params};
use serde_json::json;

use crate::support::{FakeKimi, Mcp, Sandbox, assert_contains, contents};

const TABLES: &str = "PRAGMA journal_mode = WAL;
    CREATE TABLE peers (harness TEXT, session_id TEXT, title TEXT, cwd TEXT, seen_at REAL, guard_ready INTEGER, online INTEGER);
    CREATE TABLE bindings (alias TEXT, harness TEXT, session_id TEXT, title TEXT, revision INTEGER, bound_at REAL);
    CREATE TABLE messages (id TEXT, alias TEXT, binding_revision INTEGER, harness TEXT, session_id TEXT, sender_harness TEXT,
        sender_session_id TEXT, body TEXT, state TEXT, created_at REAL, delivered_at REAL, acknowledged_at REAL,
        completed_at REAL, result TEXT, result_kind TEXT, dispatch_error TEXT);
    INSERT INTO peers VALUES ('kimi', 'k1', '登录', 'C:\\work', 100.5, 1, 1);
    INSERT INTO bindings VALUES ('dev', 'kimi', 'k1', '登录', 3, 101.0);";
const LATER_TABLES: &str = "
    CREATE TABLE dispatch_jobs (message_id TEXT, state TEXT, priority INTEGER, allow_busy_navigation INTEGER, attempts INTEGER,
        created_at REAL, updated_at REAL, next_attempt_at REAL, last_error TEXT, delivery TEXT);
    CREATE TABLE agent_activity (harness TEXT, session_id TEXT, last_event TEXT, event_at REAL, last_submit_at REAL,
        last_progress_at REAL, last_stop_at REAL, revision INTEGER);
    INSERT INTO agent_activity VALUES ('kimi', 'k1', 'Stop', 100.5, NULL, NULL, 100.5, 4);";

/// Its connection stays open, so every row is in the -wal file only.
struct Legacy(Connection);

fn id(number: usize) -> String {
    format!("msg_{number:032x}")
}

impl Legacy {
    fn create(sandbox: &Sandbox, tables: &[&str]) -> Self {
        let connection =
            Connection::open(sandbox.write("hc/bridge/data/bridge.sqlite3", "")).unwrap();
        connection.execute_batch(&tables.concat()).unwrap();
        Self(connection)
    }

    fn message(&self, number: usize) {
        let sql = "INSERT INTO messages (id, alias, binding_revision, harness, session_id, sender_harness, sender_session_id, body, state, created_at)
                   VALUES (?, 'dev', 3, 'kimi', 'k1', 'codex', 'controller', '任务', 'queued', ?)";
        self.0.execute(sql, params![id(number), number]).unwrap();
    }

    fn job(&self, number: usize, state: &str, age: f64, delivery: Option<&str>) {
        let sql =
            "INSERT INTO dispatch_jobs VALUES (?, ?, 1, 0, 2, unixepoch() - ?, 200.0, 0, NULL, ?)";
        self.0.execute(sql, params![id(number), state, age, delivery]).unwrap();
    }
}

fn journal(sandbox: &Sandbox, number: usize, content: &str) {
    sandbox.write(format!("hc/bridge/data/background-delivery/{}.json", id(number)), content);
}

#[test]
fn a_folder_brings_its_records_and_settings_and_can_be_imported_again() {
    let sandbox = Sandbox::new();
    let legacy = Legacy::create(&sandbox, &[TABLES]);
    legacy.message(1);
    legacy.message(2);
    sandbox.write(
        "hc/apps.toml",
        "\u{feff}# mine\r\n[apps.kimi]\r\nexecutable = 'D:\\Kimi\\Kimi Code.exe'\r\n",
    );
    sandbox.write("hc/bridge/data/delivery-policy.json", "\u{feff}{\"force_priority\": true}");
    let before = contents(&sandbox.home.join("hc/bridge/data"));
    assert_contains(
        &sandbox.ok(&["import", "hc"]),
        &["1 new sessions, 1 bindings, 2 messages, 0 jobs", "behaves differently"],
    );
    assert_eq!(contents(&sandbox.home.join("hc/bridge/data")), before);
    assert_contains(&sandbox.read("apps.toml"), &["# mine", "D:\\Kimi", "force_priority = true"]);
    assert_eq!(
        sandbox.json(&["sessions"])["bindings"][0],
        json!({"alias": "dev", "harness": "kimi", "session_id": "k1", "title": "登录", "revision": 3, "bound_at": 101.0})
    );
    assert!(sandbox.status(&id(1)).get("dispatch_queue").is_none());
    let mut receiver = Mcp::start(&sandbox, &["--harness", "kimi"]);
    assert_eq!(
        receiver.call("bridge_inbox", json!({"caller_session_id": "k1"}))[0]["body"],
        "任务"
    );
    receiver.call(
        "bridge_reply",
        json!({"caller_session_id": "k1", "message_id": id(1), "body": "ours"}),
    );

    legacy.0.execute("UPDATE messages SET state = 'failed', result = 'theirs', result_kind = 'failed', completed_at = 9", []).unwrap();
    legacy.message(3);
    let again = sandbox.json(&["import", "hc/bridge/data/bridge.sqlite3"]);
    assert_eq!(
        (&again["imported"]["messages"], &again["imported"]["advanced"], &again["config_written"]),
        (&json!(1), &json!(1), &json!(null))
    );
    assert_eq!(
        [1, 2].map(|number| sandbox.status(&id(number))["result"].take()),
        ["ours", "theirs"]
    );
    assert_eq!(sandbox.message_count(), 3);
}

#[test]
fn a_task_that_has_since_finished_in_the_source_releases_its_follower() {
    let sandbox = Sandbox::new();
    let legacy = Legacy::create(&sandbox, &[TABLES]);
    legacy.message(1);
    sandbox.ok(&["import", "hc"]);
    sandbox.ok(&["join", "eng"]);
    let follower = sandbox.ok(&["send", "eng", "next", "--after", &id(1)]);
    assert_eq!(sandbox.json(&["inbox", "--as", "eng"]), json!([]));
    let finish = "UPDATE messages SET state = 'completed', result = 'done', result_kind = 'completed', completed_at = 9";
    legacy.0.execute(finish, []).unwrap();
    sandbox.ok(&["import", "hc"]);
    assert_eq!(sandbox.json(&["inbox", "--as", "eng"])[0]["id"], follower);
    assert_eq!(sandbox.status(&id(1))["completed_at"], 9.0);
}

#[test]
fn only_a_job_that_provably_typed_nothing_resumes() {
    let sandbox = Sandbox::new();
    let kimi = FakeKimi::start(&sandbox);
    sandbox.start_worker();
    sandbox.hook("kimi", "k1", "SessionStart", json!({}));
    let legacy = Legacy::create(&sandbox, &[TABLES, LATER_TABLES]);
    let (safe, submitted, typing) = (
        Some(r#"{"retry_safe": true}"#),
        Some(r#"{"phase": "submitted"}"#),
        Some(r#"{"phase": "input_attempt"}"#),
    );
    let cases = [
        ("pending", 0.0, None, None, "submitted", None),
        ("pending", 9_000.0, None, None, "exhausted", None),
        ("pending", 0.0, None, typing, "held", Some("uncertain")),
        ("pending", 0.0, None, Some("{cut off"), "held", Some("uncertain")),
        ("working", 0.0, None, None, "held", Some("uncertain")),
        ("working", 0.0, None, submitted, "submitted", None),
        ("held", 0.0, safe, None, "held", Some("inherited")),
        ("held", 0.0, None, None, "held", Some("uncertain")),
        ("exhausted", 0.0, safe, None, "exhausted", None),
    ];
    for (number, (state, age, delivery, journalled, ..)) in cases.into_iter().enumerate() {
        legacy.message(number);
        legacy.job(number, state, age, delivery);
        journalled.into_iter().for_each(|content| journal(&sandbox, number, content));
    }
    legacy.message(99);
    journal(&sandbox, 99, typing.unwrap());
    sandbox.ok(&["import", "hc/bridge"]);
    for (number, (.., state, reason)) in cases.into_iter().enumerate() {
        assert_eq!(
            sandbox.await_job(&id(number), "state", state)["reason"],
            json!(reason),
            "case {number}"
        );
    }
    assert!(sandbox.status(&id(99)).get("dispatch_queue").is_none());
    assert_eq!(
        Mcp::both(&sandbox, "codex").call("bridge_dispatch", json!({"message_id": id(99)}))["dispatch_queue"]
            ["reason"],
        "uncertain"
    );
    let [(_, wake)] = &kimi.wakes()[..] else { panic!("{:?}", kimi.wakes()) };
    assert_contains(wake, &[&id(0)]);
}

#[test]
fn what_is_already_set_here_stays_and_is_reported() {
    let sandbox = Sandbox::new();
    let _legacy = Legacy::create(&sandbox, &[TABLES]);
    sandbox.write("hc/apps.toml", "[apps.kimi]\nport = 5000\n[apps.zcode]\nport = 5001");
    sandbox.configure("[apps.kimi]\nport = 6000 # mine\n");
    sandbox.ok(&["join", "dev"]);
    assert_contains(&sandbox.ok(&["import", "hc"]), &["`dev` differs", "apps.kimi.port differs"]);
    assert_contains(&sandbox.read("apps.toml"), &["6000 # mine", "5001"]);
    assert_eq!(sandbox.json(&["sessions"])["bindings"][0]["harness"], "shell");
}

/// harness-courier's own variable also picks Courier's config file.
#[test]
fn a_config_file_that_both_programs_use_is_not_written() {
    let mut sandbox = Sandbox::new();
    let _legacy = Legacy::create(&sandbox, &[TABLES]);
    let theirs = "[apps.kimi]\r\nport = 5000\r\n";
    sandbox.apps = sandbox.write("hc/apps.toml", theirs);
    sandbox.write("hc/bridge/data/delivery-policy.json", r#"{"force_priority": true}"#);
    assert_contains(&sandbox.ok(&["import", "hc"]), &["1 bindings", "Left out: force_priority"]);
    assert_eq!(sandbox.read("hc/apps.toml"), theirs);
}

#[test]
fn a_bad_source_imports_nothing_and_db_points_to_import() {
    let sandbox = Sandbox::new();
    assert_contains(&sandbox.refused(&["import", "."]), &["no bridge.sqlite3"]);
    sandbox.write("notes.txt", "text");
    assert_contains(&sandbox.refused(&["import", "notes.txt"]), &["not harness-courier's"]);
    let legacy = Legacy::create(&sandbox, &[TABLES]);
    legacy.message(1);
    legacy.0.execute("INSERT INTO messages (id, created_at) VALUES ('not an id', 2)", []).unwrap();
    sandbox.write("hc/apps.toml", "[apps.kimi]\nport = 5000");
    assert_contains(
        &sandbox.refused(&["import", "hc"]),
        &["nothing was imported", "row 2 of `messages`", "Only its settings were written"],
    );
    assert_eq!(sandbox.json(&["status"])["sessions"]["total"], 0);
    for command in [&["status"][..], &["join", "eng"]] {
        assert_contains(
            &sandbox.refused(&[command, &["--db", "hc/bridge/data/bridge.sqlite3"]].concat()),
            &["courier import"],
        );
    }
}
