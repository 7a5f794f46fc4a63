//! Bad input names its cause and its remedy, stores nothing, and leaves the worker running.

use std::fs;

use serde_json::json;

use crate::support::{Sandbox, assert_contains, utf16};

#[test]
fn a_bad_send_stores_nothing() {
    let sandbox = Sandbox::joined();
    let pid = sandbox.worker_pid();
    sandbox.write("binary", [b'a', 0xff, 0xfe]);
    sandbox.write("long", "好".repeat(6_001));
    fs::File::create(sandbox.home.join("huge")).unwrap().set_len(64 * 1024 * 1024 + 1).unwrap();
    let cases: [(&[&str], &[&str]); 8] = [
        (&[" \n"], &["empty"]),
        (&["--file", "long"], &["6000", "attachment"]),
        (&["--file", "huge"], &["6000", "attachment"]),
        (&["--file", "binary"], &["UTF-8", "--attach"]),
        (&["--file", "absent"], &["absent"]),
        (&["task", "--attach", "huge"], &["64 MiB"]),
        (&["task", "--attach", "mail"], &["not a regular file"]),
        (&["task", "--as", "nobody"], &["courier join nobody"]),
    ];
    for (arguments, words) in cases {
        assert_contains(&sandbox.refused(&[&["send", "eng"], arguments].concat()), words);
    }
    assert_contains(
        &sandbox.refused(&["send", "nobody", "task", "--attach", "long"]),
        &["not bound"],
    );
    assert_eq!(fs::read_dir(sandbox.db.with_extension("sqlite3.files")).unwrap().count(), 0);
    assert_eq!((sandbox.message_count(), sandbox.worker_pid()), (0, pid));
}

#[test]
fn limits_count_code_points_and_files_are_read_as_saved() {
    let sandbox = Sandbox::joined();
    let longest = "🦀".repeat(6_000);
    for (saved, body) in [(utf16(&longest), &*longest), ("\u{feff}a\r\nb".into(), "a\r\nb")] {
        let id = sandbox.run_with(&["send", "eng", "-"], saved).stdout;
        assert_eq!(sandbox.status(id.trim())["body"], body);
    }
    sandbox.write("args.json", utf16(&json!({"alias": "eng", "body": "登录"}).to_string()));
    assert_eq!(sandbox.json(&["call", "bridge_send", "--args-file", "args.json"])["body"], "登录");
}

#[test]
fn an_invalid_config_file_stops_sends_until_it_is_mended() {
    let sandbox = Sandbox::joined();
    let pid = sandbox.worker_pid();
    let cases: [(&str, &[&str]); 4] = [
        ("[policy]\nforce_priorty = true", &["line 2", "force_priorty", "force_priority"]),
        ("[policy]\nforce_priority = \"yes\"", &["line 2", "boolean"]),
        ("[dispatch]\ngrace_seconds = -1", &["line 2", "0.01"]),
        ("x = \"C:\\Users\\me\"", &["line 1", "single quotes"]),
    ];
    for (config, words) in cases {
        sandbox.configure(config);
        assert_contains(
            &sandbox.refused(&["send", "eng", "task"]),
            &[words, &["apps.toml"]].concat(),
        );
        assert_contains(
            &sandbox.refused(&[
                "call",
                "courier_send_message",
                "--args",
                r#"{"alias":"eng","body":"task"}"#,
            ]),
            words,
        );
    }
    sandbox.write("apps.toml", utf16("# mine\r\n[policy]\r\ndefault_priority = false\r\n"));
    assert_eq!(sandbox.json(&["send", "eng", "task"])["dispatch_queue"]["priority"], 0);
    assert_eq!((sandbox.message_count(), sandbox.worker_pid()), (1, pid));
}

#[test]
fn the_example_config_is_valid_with_every_setting_switched_on() {
    let sandbox = Sandbox::new();
    let example = include_str!("../../apps.example.toml");
    for config in [
        example.to_owned(),
        example
            .replace("\n#", "\n")
            .lines()
            .filter(|line| !line.starts_with([' ', '#']))
            .collect::<Vec<_>>()
            .join("\n"),
    ] {
        sandbox.configure(&config);
        sandbox.ok(&["status"]);
    }
}

fn assert_refused_and_untouched(sandbox: &Sandbox, words: &[&str]) {
    let before = fs::read(&sandbox.db).unwrap();
    for command in [&["join", "eng"][..], &["worker"]] {
        assert_contains(&sandbox.refused(command), &[words, &["left as it is"]].concat());
    }
    let hook = sandbox.hook("kimi", "k", "SessionStart", json!({}));
    assert_eq!((hook.code, hook.stdout.as_str(), hook.stderr.as_str()), (Some(0), "", ""));
    assert_eq!(fs::read(&sandbox.db).unwrap(), before);
}

fn stopped_mailbox() -> Sandbox {
    let sandbox = Sandbox::joined();
    sandbox.send("eng", "task");
    sandbox.ok(&["worker", "--stop"]);
    sandbox
}

#[test]
fn a_newer_mailbox_is_refused() {
    let sandbox = stopped_mailbox();
    rusqlite::Connection::open(&sandbox.db)
        .unwrap()
        .pragma_update(None, "user_version", 999)
        .unwrap();
    assert_refused_and_untouched(&sandbox, &["999", "Upgrade"]);
    assert_contains(&sandbox.refused(&["status"]), &["newer"]);
}

#[test]
fn a_damaged_mailbox_is_refused() {
    let sandbox = stopped_mailbox();
    let mut bytes = fs::read(&sandbox.db).unwrap();
    bytes[4096..5 * 4096].fill(0x55);
    fs::write(&sandbox.db, bytes).unwrap();
    assert_refused_and_untouched(&sandbox, &["damaged", "backup"]);
}

#[test]
fn a_file_of_another_kind_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write(&sandbox.db, "my notes");
    assert_refused_and_untouched(&sandbox, &["not a database"]);
    fs::remove_file(&sandbox.db).unwrap();
    rusqlite::Connection::open(&sandbox.db)
        .unwrap()
        .execute_batch("CREATE TABLE mine (x)")
        .unwrap();
    assert_refused_and_untouched(&sandbox, &["not a Courier mailbox"]);
}

#[test]
fn an_emptied_mailbox_keeps_its_log() {
    let sandbox = Sandbox::joined();
    sandbox.kill_worker();
    fs::write(&sandbox.db, "").unwrap();
    assert_refused_and_untouched(&sandbox, &["-wal"]);
    assert!(fs::metadata(sandbox.db.with_extension("sqlite3-wal")).unwrap().len() > 0);
}
