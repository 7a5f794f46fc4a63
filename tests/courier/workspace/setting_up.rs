//! `courier skills` and `courier install --harness claude-desktop`.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Running, Sandbox, assert_contains, text};

#[test]
fn skills_go_only_where_they_are_asked_for_and_spare_a_changed_file() {
    let sandbox = Sandbox::new();
    sandbox.write(".codex/config.toml", "");
    sandbox.write(".pi/agent/settings.json", "{}");
    let clis = sandbox.json(&["skills", "list"])["clis"].as_array().unwrap().clone();
    let found: Vec<_> =
        clis.iter().filter(|cli| cli["detected"] == true).map(|cli| text(&cli["name"])).collect();
    assert_eq!((clis.len(), found.join(" ").as_str()), (10, "codex pi"));
    assert_contains(&sandbox.refused(&["skills", "install"]), &["--cli", "codex, pi"]);
    sandbox.ok(&["skills", "install", "--cli", "codex", "--dry-run"]);
    assert!(!sandbox.home.join(".codex/skills").exists());

    let actions = |verb: &str| {
        let report = sandbox.json(&["skills", verb, "--cli", "codex"]);
        report["files"]
            .as_array()
            .unwrap()
            .iter()
            .map(|file| text(&file["action"]))
            .collect::<Vec<_>>()
    };
    assert_eq!(actions("install"), ["create"; 3]);
    assert!(!sandbox.home.join(".pi/agent/skills").exists());
    let file = |name: &str| format!(".codex/skills/courier-{name}/SKILL.md");
    let changed = sandbox.read(file("receiving")).replace("Do the work", "Do my work");
    sandbox.write(file("receiving"), &changed);
    let older = "An older text.\n";
    let seal = "<!-- Installed by Courier, which leaves it alone once you change it:";
    sandbox.write(
        file("proof"),
        format!("{older}\n{seal} {} -->\n", &courier_core::digest(older)[..16]),
    );
    assert_eq!(actions("install"), ["unchanged", "keep", "update"]);
    assert_eq!(actions("uninstall"), ["remove", "keep", "remove"]);
    assert_eq!(sandbox.read(file("receiving")), changed);
    assert_eq!(fs::read_dir(sandbox.home.join(".codex/skills")).unwrap().count(), 1);
}

#[test]
fn skills_follow_a_hosts_moved_settings_folder() {
    for (cli, variable, folder) in [
        ("claude", "CLAUDE_CONFIG_DIR", "moved"),
        ("codex", "CODEX_HOME", "moved"),
        ("copilot", "COPILOT_HOME", "moved"),
        ("gemini", "GEMINI_CLI_HOME", "moved/.gemini"),
        ("opencode", "XDG_CONFIG_HOME", "moved/opencode"),
    ] {
        let sandbox = Sandbox::new();
        let mut install = sandbox.command(&["skills", "install", "--cli", cli]);
        let run = install.env(variable, sandbox.home.join("moved")).output().unwrap();
        let skill = sandbox.home.join(folder).join("skills/courier-proof/SKILL.md");
        assert!(skill.is_file(), "{cli}: {run:?}");
    }
}

#[test]
fn agent_definitions_come_only_when_asked_for_and_go_unless_they_were_changed() {
    let sandbox = Sandbox::new();
    let install = ["skills", "install", "--cli", "claude", "--cli", "codex", "--cli", "pi"];
    sandbox.ok(&install);
    assert!(!sandbox.home.join(".claude/agents").exists());
    assert_contains(
        &sandbox.run(&[&install[..], &["--agents"]].concat()).stderr,
        &["no agent definitions for pi"],
    );
    let for_codex: toml::Table =
        sandbox.read(".codex/agents/courier-reviewer.toml").parse().unwrap();
    assert_eq!(for_codex["name"].as_str(), Some("courier-reviewer"));
    let for_claude = sandbox.read(".claude/agents/courier-reviewer.md");
    assert_contains(&for_claude, &[for_codex["developer_instructions"].as_str().unwrap()]);
    sandbox.write(".claude/agents/courier-reviewer.md", for_claude.replace("Judge", "Weigh"));
    sandbox.ok(&["skills", "uninstall"]);
    let left = |folder| fs::read_dir(sandbox.home.join(folder)).unwrap().count();
    assert_eq!([left(".claude/agents"), left(".codex/agents")], [1, 0]);
}

#[test]
fn the_bundled_skills_are_valid_skills() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["skills", "install", "--path", "project/.agents/skills"]);
    let found = &sandbox.json(&["skills", "list", "--workspace", "project"])["workspace"];
    assert_eq!((found["found"].as_array().unwrap().len(), &found["problems"]), (3, &json!([])));
}

#[test]
fn claude_desktop_is_given_a_command_that_serves_the_workspace() {
    let sandbox = Sandbox::new();
    sandbox.write("project/note.txt", "hello");
    let theirs = "{\n  \"mcpServers\": {\n    \"other\": { \"command\": \"x\" }\n  }\n}\n";
    let file = sandbox.write("roaming/Claude/claude_desktop_config.json", theirs);
    let run = |args: &[&str]| {
        let run =
            Running::start(sandbox.command(args).env("APPDATA", sandbox.home.join("roaming")))
                .finish();
        assert_eq!(run.code, Some(0), "{run:?}");
    };
    let install = ["install", "--harness", "claude-desktop", "--workspace", "project"];
    run(&install);
    assert_eq!(sandbox.read(&file), theirs);
    run(&[&install[..], &["--apply"]].concat());

    let entry =
        serde_json::from_str::<Value>(&sandbox.read(&file)).unwrap()["mcpServers"]["courier"]
            .take();
    let mut command = sandbox.program(text(&entry["command"]));
    let mut server =
        Running::start(command.args(entry["args"].as_array().unwrap().iter().map(text)));
    let call = json!({"id": 1, "method": "tools/call", "params": {"name": "get_context"}});
    server.write(format!("{call}\n").as_bytes());
    assert_contains(&server.finish().stdout, &["project", "Mode: read-only"]);
    run(&["uninstall", "--harness", "claude-desktop", "--apply"]);
    assert_eq!(sandbox.read(&file), theirs);
}

#[test]
fn claude_desktop_gets_the_home_folder_only_by_name() {
    let sandbox = Sandbox::new();
    let project = sandbox.home.join("project");
    fs::create_dir(&project).unwrap();
    let preview = |folder: &std::path::Path, more: &[&str]| {
        let mut command =
            sandbox.command(&[&["install", "--harness", "claude-desktop"], more].concat());
        Running::start(command.current_dir(folder).env("APPDATA", sandbox.home.join("roaming")))
            .finish()
    };
    for folder in [&sandbox.home, sandbox.home.parent().unwrap()] {
        let run = preview(folder, &[]);
        assert_eq!(run.code, Some(1), "{run:?}");
        assert_contains(&run.stderr, &["home folder", "--workspace"]);
    }
    assert_eq!(preview(&project, &[]).code, Some(0));
    assert_eq!(preview(&sandbox.home, &["--workspace", "."]).code, Some(0));
}
