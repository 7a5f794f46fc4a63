//! Two projects do not mix.

use serde_json::{Value, json};

use crate::runs::{next_task, plan_text};
use crate::support::{Run, Running, Sandbox, Shop, Staffed, assert_contains, git, text};
use crate::unix::supervision::Agent;

fn run_in(sandbox: &Sandbox, folder: &str, words: &str) -> Run {
    Running::start(
        sandbox
            .command(&words.split(' ').collect::<Vec<_>>())
            .current_dir(sandbox.home.join(folder)),
    )
    .finish()
}

fn json_in(sandbox: &Sandbox, folder: &str, words: &str) -> Value {
    serde_json::from_str(&run_in(sandbox, folder, &format!("{words} --json")).stdout).unwrap()
}

/// `ada` works in a worktree of the repository `shop`, and `bob` in the repository `blog`.
fn two_projects() -> Shop {
    let shop = Shop::with(&["ada"]);
    git(&shop, ".", "init blog");
    run_in(&shop, "blog", "join bob");
    shop
}

#[test]
fn here_shows_only_this_projects_tasks_sessions_plans_and_items() {
    let shop = two_projects();
    shop.ok(&["pool", "add", "crew", "ada"]);
    let ours = [shop.send("crew", "given"), shop.send("crew", "queued")];
    next_task(&shop, "ada");
    shop.write("plan.toml", plan_text("", "a>bob"));
    run_in(&shop, "blog", "plan start ../plan.toml");
    shop.ok(&["send", "operator", "Which theme?", "--as", "bob"]);

    let listed = json_in(&shop, "shop", "list --here")["items"].take();
    assert_eq!(
        listed.as_array().unwrap().iter().rev().map(|it| text(&it["id"])).collect::<Vec<_>>(),
        ours
    );
    let totals = |folder| {
        ["list", "attention", "plan status"]
            .map(|command| json_in(&shop, folder, &format!("{command} --here"))["total"].take())
    };
    assert_eq!(
        [totals("shop"), totals("ada"), totals("blog"), totals(".")],
        [[2, 0, 0], [2, 0, 0], [2, 1, 1], [4, 1, 1]]
    );
    let status = json_in(&shop, "shop", "status --here");
    assert_eq!(
        json!([
            status["counts"]["queued"],
            status["sessions"]["total"],
            status["bindings"]["total"],
            status["held"]["total"]
        ]),
        json!([1, 1, 1, 1])
    );
    assert_eq!(
        ["shop", "blog"].map(|folder| run_in(&shop, folder, "status --here --check").code),
        [Some(0), Some(1)]
    );
    assert_eq!(json_in(&shop, "shop", "report --here")["totals"]["open"], 2);
    assert_contains(
        &run_in(&shop, "shop", "plan start ../plan.toml").stderr,
        &["a plan `job` belongs to", "blog"],
    );
}

#[test]
fn a_send_that_crosses_projects_says_so() {
    let shop = two_projects();
    assert_contains(
        &run_in(&shop, "shop", "send bob x").stderr,
        &["warning: `bob` works in another project", "blog"],
    );
    assert_eq!(
        [("shop", "send ada x"), (".", "send bob x")]
            .map(|(folder, words)| run_in(&shop, folder, words).stderr),
        ["", ""]
    );
    assert_contains(
        &shop.run(&["pool", "add", "mixed", "ada", "bob"]).stderr,
        &["different projects"],
    );
    assert_contains(&run_in(&shop, "shop", "send mixed x").stderr, &["another project"]);
    let lead = Agent::open_in(&shop, "claude", "lead", "shop");
    let warning = |alias| {
        lead.call("courier_send_message", json!({"alias": alias, "body": "x"}))["warning"].take()
    };
    assert_contains(&text(&warning("bob")), &["another project"]);
    assert_eq!(warning("ada"), Value::Null);
}

#[test]
fn stop_all_here_spares_another_projects_agents() {
    let sandbox = Staffed::new();
    for name in ["one", "two"] {
        sandbox.write(format!("{name}/file"), "");
        sandbox.start(name, &["--cwd", name]);
    }
    assert_eq!(json_in(&sandbox, "one", "stop --all --here")["stopped"], json!(["one"]));
    assert_eq!(sandbox.json(&["agents"])[0]["alias"], "two");
}
