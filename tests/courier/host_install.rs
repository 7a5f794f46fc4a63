//! Installing in Claude Code, Gemini CLI and OpenCode, and what `doctor` then says.

use serde_json::{Value, json};

use crate::support::{Sandbox, assert_contains, text, utf16};

const CLAUDE_STATE: &str = ".claude.json";
const CLAUDE: &str = ".claude/settings.json";
const GEMINI: &str = ".gemini/settings.json";
const POLICY: &str = ".gemini/policies/courier.toml";
const OPENCODE: &str = ".config/opencode/opencode.json";
const PLUGIN: &str = ".config/opencode/plugins/courier.js";

const THEIRS: [(&str, &str); 4] = [
    (
        CLAUDE_STATE,
        "{\n  \"numStartups\": 3,\n  \"mcpServers\": {\n    \"z\": {\"command\": \"z\"}\n  }\n}\n",
    ),
    (CLAUDE, "{\n\t\"permissions\": {\n\t\t\"allow\": [\n\t\t\t\"Bash(ls)\"\n\t\t]\n\t}\n}\n"),
    (GEMINI, "// mine\n{\n  /* 主题 */\n  \"ui\": {\"theme\": \"Dracula\"}\n}\n"),
    (OPENCODE, "{\n  // mine\n  \"model\": \"a/b\",\n}\n"),
];

fn with_settings(save: impl Fn(&str) -> Vec<u8>) -> Sandbox {
    let sandbox = Sandbox::new();
    for (path, content) in THEIRS {
        sandbox.write(path, save(content));
    }
    sandbox
}

fn json_of(sandbox: &Sandbox, path: &str) -> Value {
    serde_json::from_str(&sandbox.read(path)).unwrap()
}

/// The name and the detail of each check that is not `ok`.
fn complaints(sandbox: &Sandbox) -> Vec<String> {
    let report: Value = serde_json::from_str(&sandbox.run(&["doctor", "--json"]).stdout).unwrap();
    let bad = report["checks"].as_array().unwrap().iter().filter(|check| check["status"] != "ok");
    bad.map(|check| format!("{}: {}", text(&check["name"]), text(&check["detail"]))).collect()
}

#[test]
fn install_repeats_harmlessly_and_uninstall_restores_every_byte() {
    for line_end in ["\n", "\r\n"] {
        let sandbox = with_settings(|text| text.replace('\n', line_end).into());
        sandbox.ok(&["install", "--allow-tools", "--apply"]);
        for (path, _) in THEIRS {
            let written = sandbox.read(path);
            assert_contains(&written, &["--harness"]);
            assert_eq!(written.matches(line_end).count(), written.matches('\n').count());
        }
        let again = sandbox.json(&["install", "--apply"]);
        let parts = again["configuration"].as_array().unwrap();
        assert!(parts.iter().all(|part| part["changed"] == false), "{again}");

        sandbox.ok(&["uninstall", "--apply"]);
        for (path, content) in THEIRS {
            assert_eq!(sandbox.read(path), content.replace('\n', line_end));
        }
        assert!(!sandbox.home.join(PLUGIN).exists() && !sandbox.home.join(POLICY).exists());
    }
}

#[test]
fn a_byte_order_mark_or_utf16_becomes_plain_utf8() {
    let savers: [fn(&str) -> Vec<u8>; 2] = [|text| format!("\u{feff}{text}").into(), utf16];
    for save in savers {
        let sandbox = with_settings(save);
        assert_contains(&sandbox.ok(&["install", "--apply"]), &["no byte-order mark"]);
        sandbox.ok(&["uninstall", "--apply"]);
        for (path, content) in THEIRS {
            assert_eq!(sandbox.read(path), content);
        }
    }
}

#[test]
fn a_file_that_its_host_would_not_load_stops_the_whole_install() {
    for (path, content) in [
        (CLAUDE, "{\n// mine\n}"),
        (GEMINI, "{\n\"ui\": {},\n}"),
        (OPENCODE, "{\n'model': 'a/b'\n}"),
    ] {
        let sandbox = with_settings(|text| text.into());
        let file = sandbox.write(path, content);
        let name = file.file_name().unwrap().to_str().unwrap();
        assert_contains(&sandbox.refused(&["install", "--apply"]), &[name, "line 2"]);
        assert_eq!(sandbox.read(CLAUDE_STATE), THEIRS[0].1);
    }
}

#[test]
fn the_mailbox_tools_are_approved_only_on_request() {
    let sandbox = with_settings(|text| text.into());
    sandbox.ok(&["install", "--apply"]);
    assert_eq!(json_of(&sandbox, CLAUDE)["permissions"]["allow"], json!(["Bash(ls)"]));
    assert!(!sandbox.home.join(POLICY).exists());

    assert_contains(
        &sandbox.ok(&["install", "--allow-tools", "--diff"]),
        &["+decision = \"allow\""],
    );
    sandbox.ok(&["install", "--allow-tools", "--apply"]);
    let policy: Value = toml::from_str(&sandbox.read(POLICY)).unwrap();
    let tools = policy["rule"][0]["toolName"].as_array().unwrap();
    assert!(tools.contains(&json!("courier_receive_messages")), "{policy}");
    let rules = tools.iter().map(|tool| format!("mcp__courier__{}", text(tool)));
    let expected: Vec<_> = ["Bash(ls)".to_owned()].into_iter().chain(rules).collect();
    assert_eq!(json_of(&sandbox, CLAUDE)["permissions"]["allow"], json!(expected));
}

#[test]
fn claudes_state_file_moves_with_its_settings_folder() {
    let sandbox = Sandbox::new();
    let mut install = sandbox.command(&["install", "--harness", "claude", "--apply"]);
    let run = install.env("CLAUDE_CONFIG_DIR", sandbox.home.join("moved")).output().unwrap();
    assert!(run.status.success(), "{run:?}");
    assert_eq!(json_of(&sandbox, "moved/.claude.json")["mcpServers"]["courier"]["type"], "stdio");
    assert!(!sandbox.home.join(CLAUDE_STATE).exists());
}

#[test]
fn the_plugin_names_this_mailbox_and_replaces_no_other_plugin() {
    let sandbox = Sandbox::new();
    let install = ["install", "--harness", "opencode", "--apply"];
    sandbox.ok(&install);
    assert_contains(&sandbox.read(PLUGIN), &[&json!(sandbox.db).to_string()]);

    sandbox.write(PLUGIN, "export const Parcels = 1;");
    assert_contains(&sandbox.refused(&install), &["courier.js", "Rename it"]);
    sandbox.ok(&["uninstall", "--apply"]);
    assert_eq!(sandbox.read(PLUGIN), "export const Parcels = 1;");
}

#[test]
fn doctor_names_each_setting_that_keeps_mail_away() {
    let sandbox = Sandbox::new();
    sandbox.write(CLAUDE, r#"{"disableAllHooks": true, "crossSessionInbound": "refuse"}"#);
    sandbox.write(GEMINI, "// mine\n{\"hooksConfig\": {\"disabled\": [\"courier\"]}}");
    sandbox.ok(&["install", "--apply"]);
    let named = [
        "claude hooks: `disableAllHooks`",
        "claude outside messages: `crossSessionInbound` is \"refuse\"",
        "gemini wakes: `tmux_wake` is off",
        "gemini hooks: `hooksConfig.disabled`",
    ];
    assert_contains(&complaints(&sandbox).join("\n"), &named);

    sandbox.write(CLAUDE, "{}");
    sandbox.write(GEMINI, "{}");
    sandbox.configure("[policy]\ntmux_wake = true\nwindows_pipe_wake = true");
    sandbox.ok(&["install", "--apply"]);
    assert_eq!(complaints(&sandbox), [""; 0]);
}

#[test]
fn copilot_gets_a_server_and_a_hook_file_of_its_own() {
    let (sandbox, theirs) =
        (Sandbox::new(), "{\n  \"mcpServers\": {\n    \"z\": {\"command\": \"z\"}\n  }\n}\n");
    sandbox.write(".copilot/mcp-config.json", theirs);
    sandbox.configure("[policy]\ntmux_wake = true");
    sandbox.ok(&["install", "--apply"]);
    assert_eq!(
        json_of(&sandbox, ".copilot/mcp-config.json")["mcpServers"]["courier"]["args"][2],
        "copilot"
    );
    let hooks = json_of(&sandbox, ".copilot/hooks/courier.json");
    assert_contains(&text(&hooks["hooks"]["Stop"][0]["bash"]), &["hook --harness copilot"]);
    assert_eq!(complaints(&sandbox), [""; 0]);
    sandbox.ok(&["uninstall", "--apply"]);
    assert_eq!(sandbox.read(".copilot/mcp-config.json"), theirs);
    assert!(!sandbox.home.join(".copilot/hooks/courier.json").exists());
}
