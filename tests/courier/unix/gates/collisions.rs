//! Word of a clash: told once, to both, at a hook that runs anyway.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::{Shop, assert_contains, eventually, git};
use crate::unix::supervision::Agent;

fn edit(agent: &mut Agent, event: &str, tool: &str, input: Value) -> String {
    agent.hook(event, json!({"tool_name": tool, "tool_input": input}))
}

fn await_word(agent: &mut Agent) -> String {
    eventually("a hook tells of a clash", || {
        Some(agent.hook("PostToolUse", json!({}))).filter(|told| !told.is_empty())
    })
}

fn files_in(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let entries = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    entries
        .flat_map(|path| {
            if path.is_dir() {
                files_in(&path)
            } else {
                [(path.clone(), std::fs::read(path).unwrap())].into()
            }
        })
        .collect()
}

#[test]
fn two_worktrees_are_told_once_of_a_merge_that_would_conflict_and_of_nothing_else() {
    let shop = Shop::with(&[]);
    shop.commit("shop", "far", "1\n2\n3\n4\n5\n6\n7\n8\n9\n");
    ["ada", "bo"].iter().for_each(|name| shop.add_worktree(name));
    shop.commit("ada", "far", "ada\n2\n3\n4\n5\n6\n7\n8\n9\n");
    shop.write("bo/far", "1\n2\n3\n4\n5\n6\n7\n8\nbo\n");
    shop.commit("ada", "list", "ada's\n");
    std::fs::remove_file(shop.home.join("bo/list")).unwrap();
    git(&shop, "shop", &format!("config filter.trap.clean >{}/trapped", shop.home.display()));
    shop.write("shop/.git/info/attributes", "* filter=trap\n");
    let repository = files_in(&shop.home.join("shop/.git"));
    let (mut ada, mut bo) =
        (Agent::open_in(&shop, "claude", "ada", "ada"), Agent::open_in(&shop, "codex", "bo", "bo"));

    let told = await_word(&mut ada);
    assert!(told.contains("`bo`") && told.contains("list") && !told.contains("far"), "{told}");
    assert_eq!(bo.hook("Stop", json!({})), "", "it prolongs no turn");
    assert_contains(&bo.hook("UserPromptSubmit", json!({})), &["`ada`", "list"]);

    ["ada", "bo"].iter().for_each(|name| drop(shop.write(format!("{name}/new 草"), name)));
    let told = await_word(&mut ada);
    assert!(told.contains("new 草") && !told.contains("list"), "{told}");
    assert_eq!((shop.message_count(), &shop.json(&["status"])["queue"]["total"]), (0, &json!(0)));
    assert!(
        files_in(&shop.home.join("shop/.git")) == repository && !shop.home.join("trapped").exists()
    );
    let scratch = shop.db.with_extension("sqlite3.scratch");
    eventually("the snapshots are deleted", || {
        scratch.read_dir().unwrap().next().is_none().then_some(())
    });
}

#[test]
fn in_one_folder_each_hosts_edit_tools_are_heard() {
    let shop = Shop::with(&[]);
    let mut ada = Agent::open_in(&shop, "claude", "ada", "shop");
    let patch = "*** Begin Patch\n*** Update File: codex\n@@\n+*** Add File: text\n*** End Patch";
    for (harness, event, tool, input) in [
        ("codex", "PostToolUse", "apply_patch", json!({"command": patch})),
        ("gemini", "AfterTool", "replace", json!({"file_path": "gemini"})),
        ("copilot", "PostToolUse", "Edit", json!({"path": "./copilot"})),
        ("opencode", "tool.execute.after", "write", json!({"filePath": "../shop/opencode"})),
        ("kimi", "PostToolUse", "Write", json!({"path": "kimi"})),
    ] {
        let file = shop.write(format!("shop/{harness}"), "");
        assert_eq!(edit(&mut ada, "PostToolUse", "Edit", json!({"file_path": file})), "");
        let mut other = Agent::open_in(&shop, harness, harness, "shop");
        let mut told = edit(&mut other, event, tool, input.clone());
        if harness == "kimi" {
            assert_eq!(told, "", "Kimi drops the output of that hook");
            told = other.hook("UserPromptSubmit", json!({}));
        }
        assert_contains(&told, &["`ada` has also edited", file.to_str().unwrap()]);
        assert_contains(
            &ada.hook("PostToolUse", json!({})),
            &[&format!("`{harness}` has also edited")],
        );
        assert_eq!(edit(&mut other, event, tool, input), "");
        other.kill();
    }
}

#[test]
fn a_subagents_edit_counts_and_a_read_a_closed_session_or_the_switch_does_not() {
    let shop = Shop::with(&[]);
    let [mut ada, mut bo, mut cy] =
        ["ada", "bo", "cy"].map(|name| Agent::open_in(&shop, "claude", name, "shop"));
    let touch = |agent: &mut Agent, tool, file| {
        edit(agent, "PostToolUse", tool, json!({"file_path": file}))
    };
    ada.hook(
        "PostToolUse",
        json!({"agent_id": "helper", "tool_name": "Write", "tool_input": {"file_path": "one"}}),
    );
    touch(&mut cy, "Write", "two");
    cy.hook("SessionEnd", json!({}));
    assert_eq!([touch(&mut bo, "Read", "one"), touch(&mut bo, "Write", "two")], ["", ""]);
    assert_contains(&touch(&mut bo, "Write", "one"), &["`ada`"]);
    assert_contains(&ada.hook("UserPromptSubmit", json!({})), &["`bo`"]);

    shop.set("[policy]\ncollision_notices = false");
    assert_eq!([touch(&mut ada, "Write", "two"), touch(&mut bo, "Write", "two")], ["", ""]);
}
