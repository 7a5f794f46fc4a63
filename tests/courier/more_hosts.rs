//! Installing into Pi, Qwen Code, Kilo and the clients that have no hooks, and Claude Code's plugin.

use serde_json::{Value, json};

use crate::support::{Sandbox, assert_contains, assert_silent, contents};

const CONTINUE: &str = ".continue/config.yaml";

fn install(sandbox: &Sandbox, name: &str) -> String {
    sandbox.ok(&["install", "--harness", name, "--allow-tools", "--apply"])
}

fn settings(sandbox: &Sandbox, file: &str) -> Value {
    serde_json::from_str(&sandbox.read(file)).unwrap()
}

#[test]
fn each_file_gets_the_server_once_and_is_given_back() {
    for (name, file, list) in [
        ("pi", ".pi/agent/mcp.json", "mcpServers"),
        ("qwen", ".qwen/settings.json", "mcpServers"),
        ("antigravity", ".gemini/config/mcp_config.json", "mcpServers"),
        ("cline", ".cline/data/settings/cline_mcp_settings.json", "mcpServers"),
        ("crush", ".config/crush/crush.json", "mcp"),
        ("cursor", ".cursor/mcp.json", "mcpServers"),
    ] {
        let sandbox = Sandbox::new();
        let theirs = format!("{{\r\n\t\"{list}\": {{\"mine\": {{\"command\": \"é\"}}}}\r\n}}");
        sandbox.write(file, &theirs);
        let said = install(&sandbox, name);
        assert_eq!(
            said.contains("Unverified"),
            ["antigravity", "cursor"].contains(&name),
            "{said}"
        );
        let servers = &settings(&sandbox, file)[list];
        assert_eq!(
            (&servers["mine"]["command"], &servers["courier"]["args"][0]),
            (&json!("é"), &json!("mcp"))
        );
        assert!(!install(&sandbox, name).contains("Wrote"), "{name}");
        sandbox.ok(&["uninstall", "--apply"]);
        assert_eq!(sandbox.read(file), theirs);
    }
}

/// With a settings file at its first start, Kilo would allow every shell command.
#[test]
fn kilo_gets_a_plugin_and_no_settings_file() {
    let sandbox = Sandbox::new();
    install(&sandbox, "kilo");
    let names = |folder| {
        Vec::from_iter(
            contents(&sandbox.home.join(folder))
                .into_keys()
                .map(|path| path.file_name().unwrap().to_owned()),
        )
    };
    assert_eq!(
        (names(".config/kilo"), names(".config/kilo/plugin")),
        (vec!["plugin".into()], vec!["courier.js".into()])
    );
    assert_contains(
        &sandbox.read(".config/kilo/plugin/courier.js"),
        &[r#""mcp","--harness","kilo""#],
    );
    assert_contains(&sandbox.ok(&["install", "--harness", "kilo"]), &["nothing to change"]);
}

#[test]
fn continues_yaml_gains_one_item_however_it_is_laid_out() {
    for theirs in [
        "name: mine # a comment\n",
        "name: mine\r\nmcpServers:\r\n    # theirs\r\n    - name: other\r\n      command: x\r\nrules: []\r\n",
        "name: no last line end",
        "mcpServers: # none yet\nname: mine\n",
        "name: mine\nmcpServers:\n- name: other\n  command: x",
    ] {
        let sandbox = Sandbox::new();
        sandbox.write(CONTINUE, theirs);
        install(&sandbox, "continue");
        assert_eq!(sandbox.read(CONTINUE).matches(r#""name":"courier""#).count(), 1, "{theirs}");
        assert!(!install(&sandbox, "continue").contains("Wrote"), "{theirs}");
        sandbox.ok(&["uninstall", "--apply"]);
        assert_eq!(sandbox.read(CONTINUE), theirs);
    }
}

#[test]
fn a_yaml_file_that_cannot_take_the_item_is_left_alone() {
    let sandbox = Sandbox::new();
    let command = ["install", "--harness", "continue", "--apply"];
    assert_contains(&sandbox.refused(&command), &["Run it once"]);
    for (theirs, cause) in [
        ("mcpServers: [{name: other}]\n", "an item on each line"),
        ("mcpServers:\n  - name: courier\n", "named `courier` already"),
        ("name: [mine\n", "not valid YAML"),
    ] {
        sandbox.write(CONTINUE, theirs);
        assert_contains(&sandbox.refused(&command), &[cause]);
        assert_eq!(sandbox.read(CONTINUE), theirs);
    }
    sandbox.write(".qwen/settings.json", "{}");
    assert_contains(&sandbox.ok(&["install", "--apply"]), &["`continue` was passed over", "Wrote"]);
}

#[test]
fn claude_desktops_msix_build_has_its_own_file_written() {
    let sandbox = Sandbox::new();
    let file =
        "local/Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming/Claude/claude_desktop_config.json";
    sandbox.write(file, "{}");
    let project = sandbox.write("project/file", "").with_file_name("");
    let mut command =
        sandbox.command(&["install", "--harness", "claude-desktop", "--apply", "--workspace"]);
    assert!(
        command
            .arg(project)
            .env("LOCALAPPDATA", sandbox.home.join("local"))
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(settings(&sandbox, file)["mcpServers"]["courier"]["args"][0], "mcp");
}

#[test]
fn the_plugin_has_the_installers_hooks_and_is_silent_beside_them() {
    let sandbox = Sandbox::new();
    sandbox.start_worker();
    let report = |session: &str| {
        let event = json!({"hook_event_name": "SessionStart", "session_id": session});
        assert_silent(
            sandbox.run_with(&["hook", "--harness", "claude", "--plugin"], event.to_string()),
        );
        sandbox.json(&["sessions"])["peers"].to_string().contains(session)
    };
    assert!(report("alone"));
    install(&sandbox, "claude");
    assert!(!report("beside"));

    let plugin: Value =
        serde_json::from_str(include_str!("../../hooks/claude-plugin/hooks/hooks.json")).unwrap();
    let events = |settings: &Value| -> Vec<_> {
        let hooks = settings["hooks"].as_object().unwrap().iter();
        hooks.map(|(event, groups)| (event.clone(), groups[0]["matcher"].clone())).collect()
    };
    assert_eq!(events(&plugin), events(&settings(&sandbox, ".claude/settings.json")));
    let manifest = include_str!("../../hooks/claude-plugin/.claude-plugin/plugin.json");
    assert_contains(manifest, &[&format!(r#""version": "{}""#, env!("CARGO_PKG_VERSION"))]);
}

#[test]
fn an_unknown_agents_table_must_say_how_it_speaks_acp() {
    let sandbox = Sandbox::new();
    let unknown = sandbox.run(&["spawn", "bird", "--acp"]);
    assert_eq!(unknown.code, Some(2));
    assert_contains(&unknown.stderr, &["goose", "[agents.bird]"]);
    sandbox.configure("[agents.claud]\nargs = []\n");
    assert_contains(
        &sandbox.refused(&["spawn", "claude", "--headless"]),
        &["`claud` is no host", "acp_args"],
    );
}
