//! Gates and clashes in the console.

use serde_json::json;

use crate::support::{Shop, text};
use crate::terminal::Terminal;

#[test]
fn a_task_with_gates_is_sent_looked_at_rejected_and_accepted() {
    let shop = Shop::with(&["coder"]);
    let console = Terminal::open(&shop, &[]);
    console
        .shows(&["coder"])
        .press("n")
        .shows(&["tab gates"])
        .press("Mend the list.\ttest -e list\toperator\ta..b\r");
    console.shows(&["no branch's name"]).press("\x1b").until("the refusal has closed", |it| {
        !it.parser.screen().contents().contains("no branch's")
    });
    console.press("n").shows(&["Mend the list.", "a..b"]).press("\t\t\t\x15next\r");
    console
        .shows(&["check `test -e list`, review by operator", "outside the agent's"])
        .press("y")
        .shows(&["Sent to coder"]);
    let id = text(&shop.json(&["inbox", "--as", "coder"])[0]["id"]);
    shop.commit("coder", "list", "\x1b[2Jmended\n");
    shop.report("coder", &id);

    console.shows(&["1 needs you", "! review", "a accept", "D reject"]).press("v").shows(&[
        "in round 1",
        "-9",
        "+\\u{1b}[2Jmended",
    ]);
    console
        .press("qD")
        .shows(&["What must coder change?"])
        .press("No escapes.\r")
        .shows(&["goes back to coder"])
        .press("y");
    assert!(shop.rework("coder", &id).contains("No escapes."));
    console.shows(&["Nothing needs you"]);
    shop.report("coder", &id);
    console.shows(&["1 needs you", "a accept"]).press("a").shows(&["lands on next"]).press("y");
    let landed = text(&shop.await_field(&id, "state", "completed")["landed"]);
    console.press("4G").shows(&["Mend the list."]).press("\r").shows(&[
        &landed,
        "Round 1, failed",
        "rejected by operator",
    ]);
}

#[test]
fn a_blocked_gate_is_retried_and_a_clash_is_shown() {
    let shop = Shop::with(&["coder"]);
    let id = shop.give("coder", &["--check", "test -e ~/tool || exit 127"]);
    shop.report("coder", &id);
    let console = Terminal::open(&shop, &[]);
    console.shows(&["1 needs you", "! gate", "r retry"]);
    shop.write("tool", "");
    console.press("r").shows(&["tries the gate again"]).press("y");
    shop.await_state(&id, "completed");

    for name in ["ada", "bo"] {
        shop.open_session("claude", name);
        shop.hook(
            "claude",
            name,
            "PostToolUse",
            json!({"tool_name": "Write", "tool_input": {"file_path": "/shop/list"}}),
        );
    }
    console.press("g").shows(&["~ clashes with bo", "~ clashes with ada", "both have edited"]);
}
