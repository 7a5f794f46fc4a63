//! An uninstall gives the user's files back.

mod generated;

use std::fs;

use serde_json::Value;

use crate::support::{Sandbox, assert_contains};

const CLAUDE: &str = ".claude/settings.json";
const CODEX: &str = ".codex/config.toml";
const GEMINI: &str = ".gemini/settings.json";
const KIMI: &str = ".kimi-code/config.toml";
const OPENCODE: &str = ".config/opencode/opencode.json";
const ZCODE: &str = ".zcode/cli/config.json";

const JSON_FILES: [&str; 8] = [
    CLAUDE,
    GEMINI,
    OPENCODE,
    ZCODE,
    ".claude.json",
    ".codex/hooks.json",
    ".kimi-code/mcp.json",
    ".copilot/mcp-config.json",
];

fn install(sandbox: &Sandbox, more: &[&str]) {
    let hosts = ["claude", "codex", "copilot", "gemini", "kimi", "opencode", "zcode"];
    let hosts: Vec<_> = hosts.into_iter().flat_map(|host| ["--harness", host]).collect();
    sandbox.ok(&[&["install", "--apply"], &hosts[..], more].concat());
}

fn uninstall(sandbox: &Sandbox) -> String {
    sandbox.ok(&["uninstall", "--apply"])
}

/// Tries each text in each of the files, with both line ends, and with a final one and none.
#[track_caller]
fn assert_given_back(files: &[&str], texts: &[&str]) {
    for text in texts {
        for (content, flags) in [
            (format!("{text}\n"), &["--allow-tools"][..]),
            (text.replace('\n', "\r\n"), &["--allow-tools"]),
            ((*text).to_owned(), &[]),
        ] {
            let sandbox = Sandbox::new();
            files.iter().for_each(|file| drop(sandbox.write(file, &content)));
            install(&sandbox, flags);
            files.iter().for_each(|file| assert_contains(&sandbox.read(file), &["--harness"]));
            uninstall(&sandbox);
            files.iter().for_each(|file| assert_eq!(sandbox.read(file), content, "{file}"));
        }
    }
}

#[test]
fn json_comes_back_with_its_empty_containers_and_its_layout() {
    assert_given_back(
        &JSON_FILES,
        &[
            "",
            "{}",
            "{\n}",
            r#"{"a":1,"mcpServers":{"z":{"command":"z"}},"permissions":{"allow":["x","y"]}}"#,
            "{\n  \"mcpServers\": {},\n  \"mcp\": {\"servers\": { }},\n  \"hooks\": {},\n  \"permissions\": {\n    \"allow\": []\n  }\n}",
            "{\n\t\"hooks\": {\"Stop\": [], \"SessionEnd\": [{\"hooks\": []}], \"events\": {\"Stop\": []}},\n\n\t\"permissions\": {}\n\n}",
            r#"{"permissions": {"allow": ["mcp__courier__courier_search"]}, "hooks": {"enabled": true}}"#,
            r#"{"hooks": {"enabled": false}}"#,
        ],
    );
}

#[test]
fn comments_in_json_come_back() {
    assert_given_back(
        &[GEMINI, OPENCODE],
        &[
            "{\n  \"mcpServers\": {\n    // \"old\": {}\n  },\n  \"mcp\": {\n    /* none */\n  }\n}",
            "{ // mine\n  \"mcp\": { /* a */ }, // b\n  \"mcpServers\": { // c\n  },\n  \"hooks\": {} // d\n} // e",
            "{\n  \"a\": 1 // one\n  // \"b\": 2\n}",
        ],
    );
    assert_given_back(&[OPENCODE], &["{\"mcp\": {\"z\": {},},}"]);
}

#[test]
fn toml_comes_back_with_its_empty_tables_and_its_layout() {
    assert_given_back(
        &[CODEX, KIMI],
        &[
            "",
            "# only a comment",
            "model = 'x'",
            "hooks = []\n\n[mcp_servers]\n# none yet\n\n[tui]\n\n# the end",
            "mcp_servers = {}\nhooks = [\n  # none\n]",
            "mcp_servers = { z = { command = 'z' } }\nhooks = [ { event = 'Stop', command = 'x' } ]",
            "mcp_servers.z.command = 'z'\nmodel = 'x'\nmcp_servers.z.args = []",
        ],
    );
}

#[test]
fn mixed_line_ends_come_back() {
    let sandbox = Sandbox::new();
    let theirs = "{\n  \"a\": 1,\n  \"b\": 2\r\n}\n";
    sandbox.write(CLAUDE, theirs);
    install(&sandbox, &[]);
    uninstall(&sandbox);
    assert_eq!(sandbox.read(CLAUDE), theirs);
}

#[test]
fn a_file_that_the_install_created_goes_unless_the_user_has_added_to_it() {
    let sandbox = Sandbox::new();
    install(&sandbox, &[]);
    install(&sandbox, &["--allow-tools", "--role", "controller"]);
    sandbox.write(KIMI, format!("model = 'x'\n{}", sandbox.read(KIMI)));
    let report = uninstall(&sandbox);
    assert!(report.contains("Removed") && !report.contains("Created"), "{report}");
    for file in JSON_FILES.into_iter().chain([CODEX]) {
        assert!(!sandbox.home.join(file).exists(), "{file}");
    }
    assert_eq!(sandbox.read(KIMI), "model = 'x'\n");
}

#[test]
fn edits_between_two_installs_and_the_uninstall_are_kept() {
    let files = [
        (
            CLAUDE,
            "{\n  \"model\": \"old\",\n  \"hooks\": {},\n  \"permissions\": {\"allow\": []}\n}",
        ),
        (GEMINI, "{\n  \"mcpServers\": {\n    // none\n  },\n  \"model\": \"old\"\n}\n"),
        (OPENCODE, "{\n  \"model\": \"old\",\n  \"mcp\": {\"z\": {}}\n}\n"),
        (CODEX, "model = \"old\"\n\n[mcp_servers]\n\n[tui]\na = 1"),
        (KIMI, "model = \"old\"\n# the end"),
    ];
    let edited = |text: &str| text.replace("\"old\"", "  \"new\"");
    let sandbox = Sandbox::new();
    files.iter().for_each(|(file, text)| drop(sandbox.write(file, text)));
    install(&sandbox, &[]);
    files.iter().for_each(|(file, _)| drop(sandbox.write(file, edited(&sandbox.read(file)))));
    install(&sandbox, &["--allow-tools", "--role", "controller"]);
    uninstall(&sandbox);
    files.iter().for_each(|(file, text)| assert_eq!(sandbox.read(file), edited(text)));
}

#[test]
fn a_file_that_its_host_has_saved_anew_keeps_the_users_empty_containers() {
    let sandbox = Sandbox::new();
    sandbox.write(CLAUDE, r#"{"permissions":{"allow":[]},"hooks":{},"n":1}"#);
    install(&sandbox, &["--allow-tools"]);
    let mut settings: Value = serde_json::from_str(&sandbox.read(CLAUDE)).unwrap();
    settings["n"] = 2.into();
    sandbox.write(CLAUDE, format!("{settings:#}"));
    uninstall(&sandbox);
    let expected =
        "{\n  \"permissions\": {\n    \"allow\": []\n  },\n  \"hooks\": {},\n  \"n\": 2\n}";
    assert_eq!(sandbox.read(CLAUDE), expected);
}

#[test]
fn without_its_backup_a_file_still_loses_courier_and_keeps_its_comments() {
    let sandbox = Sandbox::new();
    let theirs = "{\n  \"mcpServers\": {\n    // none\n  }\n}\n";
    sandbox.write(GEMINI, theirs);
    install(&sandbox, &[]);
    let installed = sandbox.read(GEMINI);
    fs::remove_dir_all(sandbox.home.join(".gemini")).unwrap();
    sandbox.write(GEMINI, installed);
    uninstall(&sandbox);
    assert_eq!(sandbox.read(GEMINI), theirs);
}

#[test]
fn harness_couriers_entries_do_not_come_back() {
    let sandbox = Sandbox::new();
    let old = "[mcp_servers.harness_bridge]\ncommand = 'python'\nargs = ['bridge.py', '--harness', 'codex']\n";
    sandbox.write(CODEX, format!("model = 'x'\n{old}"));
    install(&sandbox, &[]);
    uninstall(&sandbox);
    assert_eq!(sandbox.read(CODEX), "model = 'x'\n");
}
