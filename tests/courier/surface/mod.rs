//! What programs are written against. A release may add to it, and may change nothing in it.
//!
//! After an addition, `INSTA_UPDATE=always cargo test surface` rewrites the snapshots.

mod status_schema;

use crate::memory::seated;
use crate::support::{Mcp, Sandbox};

/// The names on the lines that `listed` picks the part of.
fn names<'a>(help: &'a str, listed: impl Fn(&'a str) -> Option<&'a str>) -> Vec<&'a str> {
    help.lines().filter_map(listed).flat_map(str::split_whitespace).collect()
}

fn commands(overview: &str) -> Vec<&str> {
    let (_, lists) = overview.split_once("Hand over a task:").unwrap();
    names(lists, |line| match line.strip_prefix("  ") {
        Some(explained) => explained.split(' ').next(),
        None => Some(line.split_once(": ")?.1),
    })
}

fn verbs(help: &str) -> Vec<&str> {
    let list = help.split("\n\n").find(|part| part.starts_with("Commands:")).unwrap_or_default();
    names(list, |line| line.strip_prefix("  ")?.split(' ').next().filter(|verb| *verb != "help"))
}

#[test]
fn the_overview_fits_a_small_screen() {
    let overview = Sandbox::new().ok(&["--help"]);
    assert!(overview.lines().count() < 24 && overview.lines().all(|line| line.len() <= 80));
}

#[test]
fn help() {
    let sandbox = Sandbox::new();
    let mut all = String::new();
    let mut help_of = |words: &[&str]| {
        let words = [words, &["--help"]].concat();
        let help = sandbox.ok(&words);
        all += &format!("$ courier {}\n{help}\n\n", words.join(" "));
        help
    };
    for command in commands(&help_of(&[])) {
        for verb in verbs(&help_of(&[command])) {
            help_of(&[command, verb]);
        }
    }
    insta::assert_snapshot!(all);
}

/// With the policy, the workspace and the seat that each add tools.
#[test]
fn every_tool() {
    let (sandbox, _musubi) = seated("[policy]\nallow_spawn = true");
    sandbox.start_worker();
    let project = sandbox.write("project/file", "").with_file_name("");
    let project = project.to_str().unwrap();
    let options = ["--harness", "shell", "--no-legacy-names", "--workspace", project];
    let tools = Mcp::start(&sandbox, &options).tools();
    insta::assert_snapshot!(serde_json::to_string_pretty(&tools).unwrap());
}

#[test]
fn tools_by_role() {
    let sandbox = Sandbox::new();
    sandbox.start_worker();
    let list = |options: &str| {
        let tools = Mcp::start(&sandbox, &options.split(' ').collect::<Vec<_>>()).tools();
        let names = tools.iter().map(|tool| format!("  {}\n", tool["name"].as_str().unwrap()));
        format!("courier mcp {options}\n{}", names.collect::<String>())
    };
    let servers = ["--harness codex", "--harness kimi", "--harness claude --no-legacy-names"];
    insta::assert_snapshot!(servers.map(list).join("\n"));
}
