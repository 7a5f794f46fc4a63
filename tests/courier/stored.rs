//! Mailboxes that earlier releases stored, in tests/stored/. Each must open, whole, in every later one.

use std::fs;
use std::path::{Path, PathBuf};

use courier_core::mailbox::FORMAT_VERSION;
use serde_json::{Value, json};

use crate::memory::{SEAT, with_memories};
use crate::runs::{await_plan, next_task, start, work};
use crate::support::{FakeKimi, Sandbox, Submit, assert_contains, text, until};

fn folder_of(format: u32) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/stored/format-{format}"))
}

fn copy_tree(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().flatten() {
        match entry.path() {
            folder if folder.is_dir() => copy_tree(&folder, &to.join(entry.file_name())),
            file => drop(fs::copy(file, to.join(entry.file_name())).unwrap()),
        }
    }
}

/// What must read the same for ever. A wake's state may move on, and a path depends on the folder.
fn contents(sandbox: &Sandbox) -> Value {
    let mut messages = sandbox.json(&["list"])["items"].take();
    for message in messages.as_array_mut().unwrap() {
        message.as_object_mut().unwrap().retain(|name, _| !name.starts_with("dispatch_"));
        for round in message.get_mut("rounds").and_then(Value::as_array_mut).into_iter().flatten() {
            round["check"]["log"]["path"].take();
        }
        for list in ["attachments", "result_attachments"] {
            for file in message[list].as_array_mut().unwrap() {
                let path = file.as_object_mut().unwrap().remove("path").unwrap();
                file["content"] = json!(sandbox.read(text(&path)));
            }
        }
    }
    let status = sandbox.json(&["status"]);
    let mut patterns = sandbox.json(&["patterns", "query", "--all"]);
    for pattern in patterns.as_array_mut().unwrap() {
        pattern.as_object_mut().unwrap().remove("project");
    }
    json!({
        "messages": messages,
        "bindings": status["bindings"]["items"],
        "counts": status["counts"],
        "patterns": patterns,
        "memories": sandbox.json(&["memory", "inspect"]),
    })
}

/// A later release may add fields.
#[track_caller]
fn assert_includes(found: &Value, stored: &Value) {
    match stored {
        Value::Object(fields) => {
            fields.iter().for_each(|(name, field)| assert_includes(&found[name], field))
        }
        Value::Array(items) => {
            assert_eq!(found.as_array().map(Vec::len), Some(items.len()), "{found}");
            items.iter().enumerate().for_each(|(index, item)| assert_includes(&found[index], item));
        }
        _ => assert_eq!(found, stored),
    }
}

#[test]
fn a_mailbox_of_every_format_opens_whole_and_its_open_mail_can_be_finished() {
    for format in 1..=FORMAT_VERSION {
        let sandbox = Sandbox::new();
        sandbox.configure(&format!("[memory]\n{SEAT}"));
        copy_tree(&folder_of(format), sandbox.db.parent().unwrap());
        let stored = serde_json::from_str(&sandbox.read("mail/contents.json")).unwrap();
        assert_includes(&contents(&sandbox), &stored);
        sandbox.start_worker();
        assert_includes(&contents(&sandbox), &stored);
        assert_contains(&sandbox.ok(&["search", "延迟", "--all"]), &["从未重置"]);
        let id =
            sandbox.ok(&["send", "coder", "Write the parser.", "--key", "parser", "--as", "lead"]);
        assert_eq!(sandbox.status(&id)["state"], "acknowledged", "its key is still known");
        sandbox.ok(&["reply", &id, "Written.", "--as", "coder"]);
        assert_eq!(
            sandbox.json(&["inbox", "--as", "tester"])[0]["inputs"][0]["result"],
            "Written."
        );
        assert_eq!(sandbox.json(&["inbox", "--as", "lead"])[0]["body"], "延迟从未重置。");
        let held = sandbox.json(&["list", "--to", "reviewer"])["items"][0].take();
        assert_eq!(held["dispatch_queue"]["reason"], "uncertain");
        if format >= 6 {
            let gated = text(&sandbox.json(&["list", "--to", "author"])["items"][0]["id"]);
            sandbox.ok(&["reject", &gated, "Not yet."]);
            assert_contains(
                &sandbox.ok(&["inbox", "--as", "author"]),
                &["round 2 of 3", "Not yet."],
            );
        }
        if format >= 7 {
            assert_eq!([(); 2].map(|()| work(&sandbox, "member", &[])), ["b", "c"]);
            await_plan(&sandbox, "completed", "a:done b:done c:done");
        }
    }
}

/// A mailbox with something of every kind in it.
pub fn populated() -> Sandbox {
    let sandbox = with_memories();
    add_gates(&sandbox);
    add_plan(&sandbox);
    add_mail(&sandbox);
    add_patterns(&sandbox);
    sandbox
}

/// Runs a command whose words have bars between them.
fn runner(sandbox: &Sandbox) -> impl Fn(&str) -> String {
    |line| sandbox.ok(&line.split('|').collect::<Vec<_>>())
}

/// A plan with one task done, one that has been lost once and given out again, and one that waits.
fn add_plan(sandbox: &Sandbox) {
    let run = runner(sandbox);
    run("join|member");
    run("pool|add|crew|member");
    start(sandbox, "", "a>crew b>crew<a c>crew<b");
    work(sandbox, "member", &[]);
    run(&format!("pool|release|{}", text(&next_task(sandbox, "member")["id"])));
    next_task(sandbox, "member");
}

/// A task that was rejected once, and is in review again.
fn add_gates(sandbox: &Sandbox) {
    let run = runner(sandbox);
    run("join|author");
    let id = run("send|author|Write the lexer.|--check|exit 0|--review|operator");
    for round in 0..2 {
        run("inbox|--as|author");
        run(&format!("reply|{id}|Written.|--as|author"));
        until("it is in review", || sandbox.status(&id)["rounds"][round]["review"].is_object());
        if round == 0 {
            run(&format!("reject|{id}|It drops comments."));
        }
    }
}

fn add_patterns(sandbox: &Sandbox) {
    let run = runner(sandbox);
    let old = run("patterns|record|Retry at once.|--outcome|failure|--author|coder");
    let new = run(&format!(
        "patterns|record|Retry after a delay.|--outcome|success|--author|coder|--supersedes|{old}"
    ));
    run(&format!("patterns|verify|{new}|--author|tester|--evidence|The tests pass."));
}

fn add_mail(sandbox: &Sandbox) {
    let (kimi, run) = (FakeKimi::start(sandbox), runner(sandbox));
    ["lead", "coder", "tester"].iter().for_each(|name| drop(sandbox.ok(&["join", name])));
    sandbox.write("notes.txt", "An attachment.");
    let done =
        run("send|coder|Review the retry loop. 🎉|--as|lead|--attach|notes.txt|--tag|review");
    let (failed, cancelled) = (run("send|coder|Run the tests."), run("send|coder|Deploy."));
    let open = run("send|coder|Write the parser.|--key|parser|--as|lead");
    run("inbox|--as|coder");
    run(&format!("reply|{done}|延迟从未重置。|--as|coder|--attach|notes.txt"));
    run(&format!("reply|{failed}|No database.|--as|coder|--failed"));
    run(&format!("cancel|{cancelled}|--reason|Not today."));
    run(&format!("reply|{cancelled}|Deployed anyway.|--as|coder"));
    run(&format!("progress|{open}|Half of it.|--as|coder"));
    run(&format!("send|--reply-to|{open}|It needs a lexer too.|--note|--as|coder"));
    run(&format!("send|tester|Test the parser.|--after|{open}"));
    sandbox.await_state(&run("send|tester|Hurry.|--deadline|0.1"), "expired");
    kimi.state().submit = Submit::Garble;
    sandbox.open_session("kimi", "reviewer");
    sandbox.await_job(&sandbox.send("reviewer", "Review the parser."), "reason", "uncertain");
}

#[test]
#[ignore = "writes the current format's folder; run it once for each new format"]
fn store_the_current_format() {
    let (sandbox, folder) = (populated(), folder_of(FORMAT_VERSION));
    fs::create_dir_all(folder.parent().unwrap()).unwrap();
    fs::create_dir(&folder).expect("a stored format never changes");
    let copy = folder.join("box.sqlite3");
    sandbox.ok(&["backup", copy.to_str().unwrap()]);
    let anonymous = r#"UPDATE patterns SET project = '/project';
        UPDATE requests SET outcome = json_replace(outcome, '$.project', '/project');
        UPDATE sessions SET cwd = '/project', endpoint = iif(harness = 'shell', endpoint,
        '{"home": "/home/user/.kimi-code", "host": {"pid": 1, "started": 9999999999, "executable": "/usr/bin/kimi"}}'); VACUUM"#;
    let home = sandbox.home.to_str().unwrap();
    let moved = [
        ("tasks", "gates"),
        ("tasks", "body"),
        ("rounds", "round"),
        ("plans", "settings"),
        ("operator_path", "search_path"),
    ]
    .map(|(table, column)| {
        format!("UPDATE {table} SET {column} = replace({column}, '{home}', '/project');")
    });
    rusqlite::Connection::open(copy).unwrap().execute_batch(&(moved.concat() + anonymous)).unwrap();
    fs::write(
        folder.join("contents.json"),
        format!("{:#}\n", contents(&sandbox)).replace(home, "/project"),
    )
    .unwrap();
}
