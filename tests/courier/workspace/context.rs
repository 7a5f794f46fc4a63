use serde_json::json;

use super::{chat, said};
use crate::support::{Sandbox, assert_contains, text, utf16};

fn skill(name: &str, description: &str) -> String {
    format!("---\nname: {name}\ndescription: {description}\n---\nThe body of {description}\n")
}

#[test]
fn the_layers_come_in_order_and_the_command_prints_what_the_client_gets() {
    let sandbox = Sandbox::new();
    sandbox.write("project/AGENTS.md", "Plain rules.");
    let context = || sandbox.ok(&["context", "--workspace", "project"]);
    assert_contains(
        &context(),
        &["# Courier workspace", "My rules for every project", "Plain rules."],
    );
    assert_contains(&sandbox.read("AGENTS.md"), &["My rules for every project"]);

    sandbox.write("AGENTS.md", utf16("我的规则\r\n"));
    sandbox.write("project/.a_harness_mcp/AGENTS.md", "\u{feff}Winning rules.\r\n");
    sandbox.write("project/.agents/skills/ship/SKILL.md", skill("ship", "shipping"));
    let printed = context();
    let places = ["Mode: read-only", "我的规则", "Winning rules.", "- ship: shipping"]
        .map(|part| printed.find(part).unwrap());
    assert!(
        places.is_sorted() && !printed.contains("Plain rules.") && !printed.contains("The body")
    );
    let mut client = chat(&sandbox, "read-only");
    let handshake = client.request("initialize", json!({"protocolVersion": "2025-06-18"}));
    assert_contains(
        &text(&handshake["result"]["instructions"]),
        &["courier_send_message", &printed],
    );
    assert_eq!(said(&mut client, "get_context", json!({})).trim(), printed);
}

#[test]
fn the_nearest_skill_wins_and_a_broken_one_is_reported_and_skipped() {
    let sandbox = Sandbox::new();
    sandbox.write("skills/ship/SKILL.md", skill("ship", "the user's"));
    sandbox.write("project/.agents/skills/ship/SKILL.md", skill("ship", "the shared"));
    sandbox.write("project/.a_harness_mcp/skills/ship/SKILL.md", skill("ship", "the nearest"));
    sandbox.write("project/.a_harness_mcp/skills/ship/notes/more.md", "More.");
    let folded = "---\r\nmeta:\r\n  name: inner\r\nname: \"mine\"\r\ndescription: >\r\n  two\r\n  lines\r\n---\r\nMine.";
    sandbox.write("skills/mine/SKILL.md", utf16(folded));
    sandbox.write("skills/bare/SKILL.md", "No front matter.");
    sandbox.write("skills/colon/SKILL.md", skill("colon", "use when: asked"));
    sandbox.write("skills/mute/SKILL.md", "---\nname: mute\n---\n");
    let mut client = chat(&sandbox, "read-only");
    let context = said(&mut client, "get_context", json!({}));
    assert_contains(
        &context,
        &[
            "- mine: two lines\n- ship: the nearest\n",
            "no front matter",
            "not YAML",
            "no `description`",
        ],
    );
    assert_contains(
        &said(&mut client, "get_skill", json!({"name": "ship"})),
        &["The body of the nearest"],
    );
    assert_eq!(
        said(&mut client, "get_skill", json!({"name": "ship", "file": "notes/more.md"})),
        "More."
    );
    assert_contains(
        &client.refused("get_skill", json!({"name": "shipp"})),
        &["Did you mean `ship`"],
    );
    client.refused("get_skill", json!({"name": "mute"}));
    assert_contains(
        &client.refused("get_skill", json!({"name": "mine", "file": "../../AGENTS.md"})),
        &["outside"],
    );
}

#[test]
fn other_tools_rules_and_skills_are_read_too() {
    let sandbox = Sandbox::new();
    let context = || sandbox.ok(&["context", "--workspace", "project"]);
    sandbox.write("project/AGENTS.md", "Top rules.");
    sandbox.write("project/CLAUDE.md", "Top rules.\n");
    assert_eq!(context().matches("Top rules.").count(), 1);
    sandbox.write("project/CLAUDE.md", "Claude's rules.");
    sandbox.write("project/api/AGENTS.md", "API rules.");
    sandbox.write("project/api/long/AGENTS.md", "Long rules. ".repeat(3_000));
    sandbox.write("project/.gitignore", "built\n");
    for passed_over in ["built", "web/node_modules/x", ".cache"] {
        sandbox.write(format!("project/{passed_over}/AGENTS.md"), "Foreign rules.");
    }
    sandbox.write("project/.claude/skills/lint/SKILL.md", "---\ndescription: nameless\n---\n");
    sandbox.write("project/.github/skills/ship/SKILL.md", skill("ship", "GitHub's"));
    let printed = context();
    assert_contains(
        &printed,
        &["Top rules.", "Claude's rules.", "(api/AGENTS.md)\n\nAPI rules.", "- api/long/AGENTS.md"],
    );
    assert_contains(&printed, &["- lint: nameless\n- ship: GitHub's"]);
    assert!(!printed.contains("Foreign") && !printed.contains("Long rules"));
}

#[test]
fn thousands_of_skills_make_bounded_instructions_and_each_can_be_found() {
    let sandbox = Sandbox::new();
    for number in 0..4_190 {
        let description = format!("{} topic{number}x", "words ".repeat(55));
        let content = if number % 100 == 0 {
            "broken".into()
        } else {
            skill(&format!("skill-{number}"), &description)
        };
        sandbox.write(format!("skills/skill-{number}/SKILL.md"), content);
    }
    let mut client = chat(&sandbox, "read-only");
    let context = said(&mut client, "get_context", json!({}));
    assert!(context.len() < 20_000 && context.contains("There are 4148"), "{}", context.len());
    assert!(
        said(&mut client, "get_skill", json!({"query": "topic999x"})).starts_with("- skill-999: ")
    );
    assert_eq!(said(&mut client, "get_skill", json!({"offset": 4_140})).lines().count(), 8);
    assert_contains(
        &said(&mut client, "get_skill", json!({"name": "skill-999"})),
        &["The body", "topic999x"],
    );
}
