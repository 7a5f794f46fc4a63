//! Files as Windows editors and PowerShell save them: each is read as it was meant, or refused with its cause.

use std::fs;

use serde_json::json;

use crate::support::{Sandbox, assert_contains};

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

/// With CRLF, in each encoding that names itself.
fn savings(text: &str) -> [Vec<u8>; 4] {
    let text = text.replace('\n', "\r\n");
    let marked = format!("\u{feff}{text}");
    [utf16(&marked, u16::to_le_bytes), utf16(&marked, u16::to_be_bytes), marked.into(), text.into()]
}

#[test]
fn couriers_own_files_are_read_in_every_encoding() {
    let sandbox = Sandbox::joined();
    for (number, saved) in
        savings("# 设置\n[policy]\ndefault_priority = false\n").iter().enumerate()
    {
        let apps = format!("apps-{number}.toml");
        sandbox.write(&apps, saved);
        let sent = sandbox.json(&["send", "eng", "task", "--apps", &apps]);
        assert_eq!(sent["dispatch_queue"]["priority"], 0);
    }
    for saved in savings("{\n\"alias\": \"eng\",\n\"body\": \"登录 🦀\"\n}\n") {
        sandbox.write("args.json", saved);
        let sent = sandbox.json(&["call", "courier_send_message", "--args-file", "args.json"]);
        assert_eq!(sent["body"], "登录 🦀");
    }
    for saved in savings("登录\n🦀") {
        sandbox.write("task.txt", saved);
        assert_eq!(sandbox.json(&["send", "eng", "--file", "task.txt"])["body"], "登录\r\n🦀");
    }
}

#[test]
fn every_hosts_settings_are_edited_in_every_encoding() {
    let (toml, json) = ("# mine\nmodel = 'é模'\n", "{\n  \"model\": \"é模\"\n}\n");
    let commented = "{\n  // mine\n  \"model\": \"é模\" /* too */\n}\n";
    let files = [
        (".codex/config.toml", toml),
        (".codex/hooks.json", json),
        (".kimi-code/config.toml", toml),
        (".kimi-code/mcp.json", json),
        (".zcode/cli/config.json", json),
        (".claude.json", json),
        (".claude/settings.json", json),
        (".gemini/settings.json", commented),
        (".config/opencode/opencode.json", commented),
    ];
    for encoding in 0..4 {
        let sandbox = Sandbox::new();
        files.iter().for_each(|(path, text)| drop(sandbox.write(path, &savings(text)[encoding])));
        sandbox.ok(&["install", "--apply"]);
        for (path, text) in files {
            let edited = sandbox.read(path);
            assert_contains(&edited, &["é模", "courier"]);
            assert_eq!(edited.contains("mine"), text.contains("mine"), "{path}");
            assert_eq!(edited.matches('\n').count(), edited.matches("\r\n").count(), "{path}");
            assert!(!edited.starts_with('\u{feff}'), "hosts do not load {path} with a mark");
        }
    }
}

#[test]
fn text_in_an_encoding_that_cannot_be_known_is_refused() {
    let sandbox = Sandbox::joined();
    let appended = [b"# first\r\n", &*utf16("# second\r\n", u16::to_le_bytes)].concat();
    let utf32 = "\u{feff}# x".chars().flat_map(|letter| u32::from(letter).to_le_bytes()).collect();
    for saved in [b"# caf\xe9".to_vec(), utf16("# x", u16::to_le_bytes), appended, utf32] {
        sandbox.write("saved", saved);
        for command in [
            &["send", "eng", "--file", "saved"][..],
            &["send", "eng", "task", "--apps", "saved"],
            &["call", "courier_send_message", "--args-file", "saved"],
        ] {
            assert_contains(&sandbox.refused(command), &["as UTF-8"]);
        }
    }
    assert_eq!(sandbox.message_count(), 0);
}

#[test]
fn a_toml_error_says_what_to_write() {
    let sandbox = Sandbox::joined();
    for (line, advice) in [
        (r#"executable = "C:\Users\me\Kimi.exe""#, "single quotes"),
        (r#"executable = "C:\\Kimi\bin.exe""#, "single quotes"),
        (r#"args = ["--user-data-dir=D:\temp"]"#, "single quotes"),
        ("port =\u{a0}2000", "unusual space"),
        ("wake_by = “auto”", "curly quote"),
    ] {
        sandbox.configure(&format!("[apps.kimi]\n{line}\n"));
        assert_contains(&sandbox.refused(&["send", "eng", "task"]), &["line 2", advice]);
    }
    fs::remove_file(&sandbox.apps).unwrap();
    sandbox.write(".codex/config.toml", r#"notify = ["C:\Users\me\ping.exe"]"#);
    assert_contains(&sandbox.refused(&["install", "--apply"]), &["line 1", "single quotes"]);
}

#[test]
fn an_arguments_file_that_is_not_json_is_named() {
    let sandbox = Sandbox::joined();
    let task = json!({"alias": "eng", "body": "task"});
    for (saved, advice) in
        [(format!("// mine\n{task}"), "no comments"), (r#"{"body": "C:\Users"}"#.into(), r"C:\\x")]
    {
        sandbox.write("args.json", saved);
        let error = sandbox.refused(&["call", "courier_send_message", "--args-file", "args.json"]);
        assert_contains(&error, &["args.json", "line 1", advice]);
    }
}
