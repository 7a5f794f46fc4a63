use serde_json::{Value, json};

use crate::support::{Mcp, Sandbox, assert_contains, contents, text};

const THEIRS: [(&str, &str); 4] = [
    (
        ".codex/config.toml",
        "# my model\nmodel = 'o9'   # the best\n\n[mcp_servers.other]\ncommand = \"x\"\n\n[tui]\ntheme = \"dark\"\n",
    ),
    (
        ".codex/hooks.json",
        "{\n\t\"hooks\": {\n\t\t\"Stop\": [\n\t\t\t{\"hooks\": [{\"type\": \"command\", \"command\": \"mine\"}]}\n\t\t]\n\t}\n}\n",
    ),
    (
        ".kimi-code/config.toml",
        "api_key = \"sk-secret\"\n\n# first\n[[hooks]]\nevent = \"Stop\"\ncommand = \"mine\"\n\n[models.a]\nmodel = \"a\"\n",
    ),
    (
        ".kimi-code/mcp.json",
        "{\n    \"mcpServers\": {\n        \"z\": {\"command\": \"z\", \"n\": 1.50}\n    },\n    \"a\": 1\n}\n",
    ),
];

fn with_settings(line_end: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    for (path, content) in THEIRS {
        sandbox.write(path, content.replace('\n', line_end));
    }
    sandbox
}

fn snapshot(sandbox: &Sandbox) -> impl PartialEq + std::fmt::Debug + use<> {
    [".codex", ".kimi-code"].map(|folder| contents(&sandbox.home.join(folder)))
}

fn toml_of(sandbox: &Sandbox, path: &str) -> Value {
    toml::from_str(&sandbox.read(path)).unwrap()
}

#[test]
fn a_preview_writes_nothing_and_shows_none_of_the_users_lines() {
    let sandbox = with_settings("\n");
    let before = snapshot(&sandbox);
    let preview = sandbox.ok(&["install", "--diff"]);
    assert_contains(&preview, &["+[mcp_servers.courier]", "--apply"]);
    assert!(!preview.contains("sk-secret"));
    assert_eq!(snapshot(&sandbox), before);
}

#[test]
fn install_backs_up_repeats_harmlessly_and_uninstall_restores_every_byte() {
    for line_end in ["\n", "\r\n"] {
        let sandbox = with_settings(line_end);
        let report = sandbox.json(&["install", "--allow-tools", "--apply"]);
        for part in report["configuration"].as_array().unwrap() {
            let (_, theirs) = THEIRS
                .iter()
                .find(|(path, _)| std::path::Path::new(&text(&part["path"])).ends_with(path))
                .unwrap();
            assert_eq!(sandbox.read(text(&part["backup_path"])), theirs.replace('\n', line_end));
            let written = sandbox.read(text(&part["path"]));
            assert_eq!(written.matches(line_end).count(), written.matches('\n').count());
        }
        let installed = snapshot(&sandbox);
        assert_contains(
            &sandbox.ok(&["install", "--allow-tools", "--apply"]),
            &["Unchanged", "Restart", "Hooks need review", "Approve for session"],
        );
        assert_eq!(snapshot(&sandbox), installed);
        sandbox.ok(&["uninstall", "--apply"]);
        for (path, content) in THEIRS {
            assert_eq!(sandbox.read(path), content.replace('\n', line_end));
        }
    }
}

#[test]
fn the_entries_are_absolute_and_approve_nothing_unless_asked() {
    let sandbox = with_settings("\n");
    sandbox.ok(&["install", "--apply", "--db", "relative.db"]);
    let server = toml_of(&sandbox, ".codex/config.toml")["mcp_servers"]["courier"].take();
    let expected = json!([
        "mcp",
        "--harness",
        "codex",
        "--db",
        sandbox.home.join("relative.db"),
        "--apps",
        sandbox.apps,
        "--role",
        "both",
        "--no-legacy-names",
        "--compact",
        "--tool-timeout=86400"
    ]);
    assert_eq!(server["tool_timeout_sec"], 86_400);
    assert_eq!((&server["args"], server.get("default_tools_approval_mode")), (&expected, None));
    let hooks = toml_of(&sandbox, ".kimi-code/config.toml")["hooks"].take();
    assert_eq!(hooks[0]["command"], "mine");
    let keys = hooks.as_array().unwrap().iter().flat_map(|hook| hook.as_object().unwrap().keys());
    assert!(
        keys.into_iter()
            .all(|key| ["event", "matcher", "command", "timeout"].contains(&key.as_str())),
        "Kimi drops every hook at one unknown key"
    );
    sandbox.ok(&["install", "--apply", "--allow-tools"]);
    assert_eq!(
        toml_of(&sandbox, ".codex/config.toml")["mcp_servers"]["courier"]["default_tools_approval_mode"],
        "approve"
    );
    let moved = toml_of(&sandbox, ".kimi-code/config.toml")["hooks"].take();
    assert_eq!(moved.as_array().unwrap().len(), hooks.as_array().unwrap().len());
    assert_contains(&text(&moved[1]["command"]), &["box.sqlite3"]);
}

#[test]
fn one_file_that_cannot_be_edited_stops_the_whole_install() {
    let cases = [
        (".kimi-code/config.toml", "a = 1\nb = ", "line 2"),
        (".kimi-code/config.toml", "hooks = 3", "not a list"),
        (".kimi-code/mcp.json", "{\"a\": 1,}", "not valid JSON"),
        (".kimi-code/mcp.json", "{\"mcpServers\": []}", "not an object"),
        (
            ".kimi-code/mcp.json",
            "{\"mcpServers\": {\"courier\": {\"command\": \"npx\"}}}",
            "another program",
        ),
        (".codex/hooks.json", "[]", "JSON object"),
    ];
    for (path, content, cause) in cases {
        let sandbox = with_settings("\n");
        sandbox.write(path, content);
        let before = snapshot(&sandbox);
        assert_contains(
            &sandbox.refused(&["install", "--apply"]),
            &[cause, path.rsplit('/').next().unwrap(), "Nothing was changed"],
        );
        assert_eq!(snapshot(&sandbox), before);
    }
}

#[test]
fn inline_tables_and_byte_order_marks_are_handled() {
    let sandbox = Sandbox::new();
    sandbox.write(".codex/config.toml", "\u{feff}mcp_servers = { other = { command = \"x\" } }");
    sandbox.write(".kimi-code/config.toml", "hooks = [{ event = \"Stop\", command = \"mine\" }]\n");
    assert_contains(&sandbox.ok(&["install", "--apply"]), &["byte-order mark"]);
    let servers = toml_of(&sandbox, ".codex/config.toml")["mcp_servers"].take();
    assert_eq!(
        (&servers["other"]["command"], &servers["courier"]["args"][0]),
        (&json!("x"), &json!("mcp"))
    );
    assert_eq!(toml_of(&sandbox, ".kimi-code/config.toml")["hooks"][1]["event"], "SessionStart");
    sandbox.ok(&["uninstall", "--apply"]);
    assert_eq!(
        toml_of(&sandbox, ".kimi-code/config.toml"),
        json!({"hooks": [{"event": "Stop", "command": "mine"}]})
    );
}

#[test]
fn each_hosts_home_variable_is_honoured() {
    let sandbox = Sandbox::new();
    assert_contains(&sandbox.refused(&["install"]), &["--harness"]);
    let mut install =
        sandbox.command(&["install", "--harness", "codex", "--harness", "kimi", "--apply"]);
    assert!(
        install
            .env("CODEX_HOME", sandbox.home.join("c"))
            .env("KIMI_CODE_HOME", sandbox.home.join("k"))
            .output()
            .unwrap()
            .status
            .success()
    );
    assert_eq!(
        toml_of(&sandbox, "c/config.toml")["mcp_servers"]["courier"]["env"]["CODEX_HOME"],
        json!(sandbox.home.join("c"))
    );
    assert_contains(&sandbox.read("k/mcp.json"), &["courier"]);
    assert!(!sandbox.home.join(".codex").exists() && !sandbox.home.join(".kimi-code").exists());
}

#[test]
fn what_only_resembles_courier_is_the_users() {
    let sandbox = Sandbox::new();
    let wrapped = "[[hooks]]\nevent = \"Stop\"\ncommand = \"/opt/audit && /bin/courier hook --harness kimi\"\n";
    sandbox.write(".kimi-code/config.toml", wrapped);
    sandbox
        .write(".kimi-code/mcp.json", r#"{"mcpServers":{"other":{"env":{"TOKEN":"sk-secret"}}}}"#);
    assert!(!sandbox.ok(&["install"]).contains("sk-secret"));
    sandbox.ok(&["install", "--apply"]);
    sandbox.ok(&["uninstall", "--apply"]);
    assert_eq!(sandbox.read(".kimi-code/config.toml"), wrapped);
    sandbox.write(
        ".codex/config.toml",
        "[mcp_servers.courier]\ncommand = 'courier'\nargs = ['notifications']",
    );
    assert_contains(&sandbox.refused(&["install"]), &["another program"]);
}

#[test]
fn harness_couriers_entries_are_replaced_under_its_server_name() {
    let sandbox = Sandbox::new();
    let fenced =
        |text: &str| format!("model = 'x'\n# BEGIN HARNESS BRIDGE\n{text}\n# END HARNESS BRIDGE\n");
    let server = |harness| json!({"command": "C:\\py\\python.exe", "args": ["C:\\hc\\bridge.py", "mcp", "--harness", harness]});
    let old_hook = json!({"hooks": [{"type": "process", "command": "python", "args": ["receiver_hook.py", "--harness", "zcode"]}]});
    sandbox.write(".codex/config.toml", fenced("[mcp_servers.harness_bridge]\ncommand = 'python'\nargs = ['bridge.py', 'mcp', '--harness', 'codex']"));
    sandbox.write(".kimi-code/config.toml", fenced("[[hooks]]\nevent = 'Stop'\ncommand = '\"C:\\py\\python.exe\" receiver_hook.py --harness kimi'"));
    sandbox.write(
        ".kimi-code/mcp.json",
        json!({"mcpServers": {"harness_courier": server("kimi")}}).to_string(),
    );
    let zcode = json!({"mcp": {"servers": {"harness_courier": server("zcode")}}, "hooks": {"enabled": true, "events": {"Stop": [old_hook]}}});
    sandbox.write(".zcode/cli/config.json", zcode.to_string());
    assert_contains(&sandbox.ok(&["install", "--apply"]), &["courier import"]);
    for path in [
        ".codex/config.toml",
        ".kimi-code/config.toml",
        ".kimi-code/mcp.json",
        ".zcode/cli/config.json",
    ] {
        let written = sandbox.read(path);
        assert!(
            ["python", ".py", "HARNESS BRIDGE", "--no-legacy-names"]
                .iter()
                .all(|left_over| !written.contains(left_over)),
            "{written}"
        );
    }
    let servers = toml_of(&sandbox, ".codex/config.toml")["mcp_servers"].take();
    assert_eq!(servers.as_object().unwrap().keys().collect::<Vec<_>>(), ["harness_bridge"]);
    let kimi: Value = serde_json::from_str(&sandbox.read(".kimi-code/mcp.json")).unwrap();
    let arguments: Vec<_> = kimi["mcpServers"]["harness_courier"]["args"]
        .as_array()
        .unwrap()
        .iter()
        .map(|word| word.as_str().unwrap())
        .collect();
    assert!(
        Mcp::start(&sandbox, &arguments[1..])
            .tools()
            .iter()
            .any(|tool| tool["name"] == "bridge_inbox")
    );
    assert!(!sandbox.ok(&["install", "--apply"]).contains("Wrote"));
}

#[test]
fn codex_and_claude_approve_the_same_tools_and_none_beyond_the_mailbox() {
    let sandbox = Sandbox::new();
    let seat = "actor = 'ada'\npresence = 'ada/main'\nzone = 'work'";
    sandbox.configure(&format!("[policy]\nallow_spawn = true\n[memory]\n{seat}"));
    sandbox.ok(&[
        "install",
        "--harness",
        "codex",
        "--harness",
        "claude",
        "--allow-tools",
        "--apply",
    ]);
    let codex = toml_of(&sandbox, ".codex/config.toml")["mcp_servers"]["courier"].take();
    let claude: Value = serde_json::from_str(&sandbox.read(".claude/settings.json")).unwrap();
    let rules = claude["permissions"]["allow"].as_array().unwrap();
    sandbox.start_worker();
    let server = ["--harness", "codex", "--role", "both", "--no-legacy-names"];
    let tools = Mcp::start(&sandbox, &server).tools();
    let names: Vec<_> = tools.iter().map(|tool| text(&tool["name"])).collect();
    assert_contains(
        &names.join(" "),
        &["courier_search", "courier_memory_get", "courier_stop_agent"],
    );
    for name in names {
        let asks = name.starts_with("courier_memory_")
            || name.ends_with("_agent")
            || name.ends_with("_plan");
        assert_eq!(codex["tools"][&name]["approval_mode"] == "prompt", asks, "{name}");
        assert_eq!(rules.contains(&json!(format!("mcp__courier__{name}"))), !asks, "{name}");
    }
}

#[test]
fn it_warns_of_approval_prompts_only_while_the_tools_are_not_approved() {
    for harness in ["claude", "codex", "gemini"] {
        let sandbox = Sandbox::new();
        let warns = |more: &[&str]| {
            sandbox
                .ok(&[&["install", "--harness", harness, "--apply"], more].concat())
                .contains("will ask")
        };
        assert_eq!(
            [warns(&[]), warns(&["--allow-tools"]), warns(&[])],
            [true, false, false],
            "{harness}"
        );
    }
}
