//! Plans and pools in the console.

use crate::support::{Sandbox, eventually, text};
use crate::terminal::Terminal;

const PLAN: &str = "name = 'job'\n\
    tasks = [{id = 'first', to = 'ada', body = 'Mend it.', review = 'bob'}, {id = 'second', to = 'ada', body = 'x', after = ['first']}]";

fn next_task(sandbox: &Sandbox, script: &str) -> String {
    eventually("a task", || {
        let mail = sandbox.json(&["inbox", "--as", script]);
        mail.as_array()
            .unwrap()
            .iter()
            .find(|it| it["kind"] == "task")
            .map(|task| text(&task["id"]))
    })
}

#[test]
fn a_plan_is_drawn_paused_retried_and_cancelled() {
    let sandbox = Sandbox::new();
    ["ada", "bob"].iter().for_each(|script| drop(sandbox.ok(&["join", script])));
    sandbox.write("plan.toml", PLAN);
    sandbox.ok(&["plan", "start", "plan.toml"]);
    let console = Terminal::open(&sandbox, &[]);
    console.shows(&["6 Plans"]).press("6").shows(&[
        "├1─first",
        "▸ running",
        "├2─second",
        "after first",
    ]);
    console.press("ju").shows(&["goes back to ada"]).press("y").shows(&["is back with ada"]);
    sandbox.ok(&["reply", &next_task(&sandbox, "ada"), "Done.", "--as", "ada"]);
    console.shows(&["◆ at a gate", "in review by bob", "second (waiting)"]);
    console.press("p").shows(&["Pause job?"]).press("y").shows(&["paused"]);
    console.press("p").shows(&["Resume job?"]).press("y").shows(&["job is running"]);
    sandbox.ok(&["accept", &next_task(&sandbox, "bob"), "--as", "bob"]);
    sandbox.ok(&["reply", &next_task(&sandbox, "ada"), "No disk.", "--failed", "--as", "ada"]);
    console
        .shows(&["✓ done", "! failed", "No disk."])
        .press("jr")
        .shows(&["Retry second?"])
        .press("y")
        .shows(&["▸ running"]);
    console.press("gc").shows(&["Cancel job?"]).press("y").shows(&["1 done, 1 cancelled"]);
}

#[test]
fn here_leaves_another_folders_agents_and_mail_out() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["join", "ours"]);
    let elsewhere = tempfile::tempdir().unwrap();
    assert!(
        sandbox
            .command(&["join", "theirs"])
            .current_dir(&elsewhere)
            .output()
            .unwrap()
            .status
            .success()
    );
    sandbox.send("theirs", "Their task");
    sandbox.send("ours", "Our task");
    let console = Terminal::open(&sandbox, &["--here"]);
    for (key, shown) in [("1", "ours"), ("4", "Our task")] {
        console.press(key).shows(&[shown, "1 of 1", "this project"]);
        console.until("nothing of theirs shows", |it| {
            !it.parser.screen().contents().to_lowercase().contains("their")
        });
    }
}
