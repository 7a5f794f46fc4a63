//! `courier setup`, and the summary that it shares with `courier install`.

use courier_hooks::HOSTS;
use courier_hooks::clients::CLIENTS;
use serde_json::Value;

use crate::support::{Sandbox, assert_contains};

const THEIRS: &str = "api_key = \"sk-secret\"\n";
const SETTINGS: &str = ".kimi-code/config.toml";

fn with_kimi() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(SETTINGS, THEIRS);
    sandbox
}

#[test]
fn the_preview_fits_a_screen_with_every_host_and_client() {
    let sandbox = Sandbox::new();
    sandbox.write(".continue/config.yaml", "name: mine\n");
    // Claude Desktop is installed by itself, for one project.
    let clients = CLIENTS.iter().map(|client| client.name).filter(|name| *name != "claude-desktop");
    let names: Vec<_> = HOSTS.iter().map(|host| host.harness().as_str()).chain(clients).collect();
    let flags: Vec<_> = names.iter().flat_map(|name| ["--harness", name]).collect();
    let preview = sandbox.ok(&[&["install"], flags.as_slice()].concat());
    let question = sandbox.refused(&[&["setup"], flags.as_slice()].concat());
    for shown in [preview, question] {
        assert!(shown.lines().count() <= 25, "{shown}");
        assert!(HOSTS.iter().all(|host| shown.contains(host.name())), "{shown}");
    }
}

#[test]
fn setup_writes_nothing_without_a_yes() {
    for answer in ["n\n", "\n", "", "yes, please do\n", "d\nno\n"] {
        let sandbox = with_kimi();
        let run = sandbox.run_with(&["setup"], answer);
        assert_eq!(run.code, Some(1), "{run:?}");
        assert_contains(&run.stderr, &["config.toml", "nothing was written", "--yes"]);
        assert_eq!(run.stderr.contains("+[[hooks]]"), answer.starts_with('d'), "{run:?}");
        assert_eq!(sandbox.read(SETTINGS), THEIRS);
    }
}

#[test]
fn setup_applies_after_a_yes_runs_the_doctor_and_does_not_ask_twice() {
    let sandbox = with_kimi();
    let run = sandbox.run_with(&["setup"], "d\r\nY\r\n");
    assert_eq!(run.code, Some(0), "{run:?}");
    assert_contains(&run.stdout, &["Wrote", "kimi registration", "Left for you to do"]);
    assert!(!run.stderr.contains("sk-secret"));
    assert_contains(&sandbox.read(SETTINGS), &["sk-secret", "[[hooks]]"]);

    let again = sandbox.run(&["setup"]);
    assert_eq!((again.code, again.stderr.as_str()), (Some(0), ""));
    sandbox.ok(&["uninstall", "--apply"]);
    assert_eq!(sandbox.read(SETTINGS), THEIRS);
}

#[test]
fn setup_lets_agents_use_the_tools_unless_told_not_to() {
    for (flags, is_allowed) in [(&[][..], true), (&["--no-allow-tools"], false)] {
        let sandbox = Sandbox::new();
        let run = sandbox.run(&[&["setup", "--yes", "--json", "--harness=claude"], flags].concat());
        let report: Value = serde_json::from_str(&run.stdout).unwrap();
        assert_eq!((&report["applied"], &report["doctor"]["ok"]), (&true.into(), &true.into()));
        assert_eq!(sandbox.read(".claude/settings.json").contains("mcp__courier"), is_allowed);
        assert_eq!(run.stderr.contains("without asking"), is_allowed);
    }
}

#[test]
fn hooks_that_await_codexs_trust_fail_the_doctor_and_not_the_setup() {
    let sandbox = Sandbox::new();
    let printed = sandbox.ok(&["setup", "--yes", "--harness=codex"]);
    assert_contains(&printed, &["warn  codex hook trust", "Hooks need review"]);
    assert_contains(&sandbox.run(&["doctor"]).stdout, &["FAIL  codex hook trust"]);
}
