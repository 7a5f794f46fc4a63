//! `[notify] command`.

use serde_json::{Value, json};

use super::{Agent, office_with};
use crate::support::{Sandbox, assert_contains, eventually, until};

/// Adds its input to the file `heard`, and then an empty line.
const LISTENER: &str = r#"[notify]
command = ["/bin/sh", "-c", '{ /bin/cat; echo; } >> "$HOME/heard"']"#;

/// The aliases of the items of each run, once there have been this many.
fn await_runs(sandbox: &Sandbox, count: usize) -> Vec<Vec<Value>> {
    let alias = |line| serde_json::from_str::<Value>(line).unwrap()["alias"].take();
    let heard = eventually(&format!("{count} runs"), || {
        let heard = std::fs::read_to_string(sandbox.home.join("heard")).ok()?;
        (heard.matches("\n\n").count() >= count).then_some(heard)
    });
    heard.split_terminator("\n\n").map(|run| run.lines().map(alias).collect()).collect()
}

#[test]
fn each_item_is_heard_of_once_and_a_burst_in_one_run() {
    let sandbox = office_with(LISTENER);
    let [mut ada, mut bob, mut cyd] =
        ["ada", "bob", "cyd"].map(|name| Agent::open(&sandbox, "claude", name));
    // Its user answers within the grace.
    cyd.begin_hook("", "PermissionRequest", json!({}));
    cyd.begin_hook("", "Stop", json!({}));
    for agent in [&mut ada, &mut bob] {
        agent.begin_hook("", "PermissionRequest", json!({}));
    }
    let mut burst = await_runs(&sandbox, 1).remove(0);
    burst.sort_by_key(Value::to_string);
    assert_eq!(burst, ["ada", "bob"]);

    sandbox.ok(&["worker", "--stop"]);
    sandbox.start_worker();
    cyd.begin_hook("", "StopFailure", json!({"error": "rate_limit"}));
    assert_eq!(await_runs(&sandbox, 2)[1], ["cyd"]);
}

#[test]
fn only_the_chosen_kinds_are_heard_of() {
    let sandbox = office_with(&format!("{LISTENER}\nkinds = ['limited']"));
    let [mut ada, mut bob] = ["ada", "bob"].map(|name| Agent::open(&sandbox, "claude", name));
    ada.hook("PermissionRequest", json!({}));
    bob.hook("StopFailure", json!({"error": "rate_limit"}));
    assert_eq!(await_runs(&sandbox, 1), [["bob"]]);
}

#[test]
fn a_broken_command_shows_in_doctor_until_a_run_succeeds() {
    let command =
        "['/bin/sh', '-c', 'test -e \"$HOME/online\" || { echo no network >&2; exit 6; }']";
    let sandbox = office_with(&format!("[notify]\ncommand = {command}"));
    let mut ada = Agent::open(&sandbox, "claude", "ada");
    let doctor = || sandbox.run(&["doctor"]).stdout;
    ada.hook("PermissionRequest", json!({}));
    until("doctor tells", || doctor().contains("no network"));
    sandbox.write("online", "");
    ada.hook("StopFailure", json!({"error": "rate_limit"}));
    until("doctor is content", || !doctor().contains("no network"));

    sandbox.configure("[notify]\ncommand = ['no-such-program']");
    assert_contains(&doctor(), &["no-such-program"]);
}
