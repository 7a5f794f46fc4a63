//! What `plan check` says of a file.

use serde_json::{Value, json};

use super::{crew, plan_text};
use crate::support::{Sandbox, assert_contains, text, utf16};

fn check(sandbox: &Sandbox, content: impl AsRef<[u8]>) -> Value {
    sandbox.write("plan.toml", content);
    let run = sandbox.run(&["plan", "check", "plan.toml", "--json"]);
    let checked: Value = serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("{run:?}"));
    assert_eq!(run.code, Some(i32::from(checked["mistakes"]["total"] != 0)));
    checked
}

#[track_caller]
fn assert_comments(found: &Value, expected: &[(u64, &str)]) {
    let found = found["items"].as_array().unwrap();
    assert_eq!(found.len(), expected.len(), "{found:#?}");
    for (comment, (line, words)) in found.iter().zip(expected) {
        assert!(
            comment["line"] == *line && text(&comment["text"]).contains(words),
            "{comment} is not {words:?} at {line}"
        );
    }
}

#[test]
fn every_mistake_is_named_with_its_line_and_nothing_is_stored() {
    let sandbox = crew(&["ada"]);
    let file = r#"name = "job"
chek = "true"
rounds = 99
[[tasks]]
id = "a"
to = "crev"
body = "x"
after = ["c"]
[[tasks]]
id = "b"
to = "crew"
body = ""
after = ["a", "z"]
review = "crew"
[[tasks]]
id = "c"
to = "crew"
bdy = "x"
after = ["b"]
land = "a..b"
[[tasks]]
id = "c"
to = "ada"
body = "x"
after = "a"
review = "crew"
"#;
    let expected = [
        (2, "Did you mean `check`"),
        (3, "from 1 to 20"),
        (6, "Did you mean `crew`"),
        (8, "`a` after `c` after `b` after `a`"),
        (12, "is empty"),
        (13, "no task has the id `z`"),
        (14, "review its own work"),
        (15, "needs `body`"),
        (18, "Did you mean `body`"),
        (20, "no branch's name"),
        (22, "already the id of the task at line 16"),
        (25, "a list of texts"),
        (26, "review its own work"),
    ];
    assert_comments(&check(&sandbox, file)["mistakes"], &expected);
    assert_contains(
        &sandbox.refused(&["plan", "start", "plan.toml"]),
        &["13 mistake(s), and nothing was stored", "line 26:"],
    );
    assert_eq!(
        (sandbox.message_count(), &sandbox.json(&["plan", "status"])["total"]),
        (0, &json!(0))
    );
}

#[test]
fn a_file_that_is_no_plan_says_why() {
    let sandbox = crew(&["ada"]);
    for (file, expected) in [
        ("", &[(1, "needs `name`"), (1, "needs `tasks`")][..]),
        ("name = 'job'\n\n[[tasks]\n", &[(3, "")]),
        ("name = “job”\n", &[(1, "curly quote")]),
        ("name = 'a.b'\ntasks = []", &[(1, "A-Z"), (2, "[[tasks]]")]),
        ("name = 'job'\ntasks = [1]\npools = 2", &[(2, "must be a table"), (3, "[pools.coders]")]),
        (&plan_text("", "a>crew<a"), &[(8, "`a` after `a`")]),
        (&plan_text("check = 'true'", "a>operator"), &[(6, "has no folder")]),
    ] {
        assert_comments(&check(&sandbox, file)["mistakes"], expected);
    }
    assert_contains(&sandbox.refused(&["plan", "check", "absent.toml"]), &["absent.toml"]);
}

#[test]
fn it_shows_which_tasks_can_run_together_however_the_file_was_saved() {
    let sandbox = crew(&["ada"]);
    let file = plan_text("", "d>crew<b,c a>crew b>crew<a c>ada<a e>operator")
        .replace("body = 'a'", "body = \'\'\'\n延迟\ntwo\'\'\'");
    sandbox.write("plan.toml", &file);
    sandbox.ok(&["plan", "start", "plan.toml"]);
    let windows = file.replace('\n', "\r\n");
    for saved in
        [file.clone().into_bytes(), format!("\u{feff}{windows}").into_bytes(), utf16(&windows)]
    {
        let checked = check(&sandbox, saved);
        assert_eq!(checked["waves"]["items"], json!([["a", "e"], ["b", "c"], ["d"]]));
        assert_eq!(checked["edits"]["changed"], json!([]));
    }
    assert_contains(
        &sandbox.ok(&["plan", "check", "plan.toml"]),
        &["is sound: 5 task(s)", "2     b, c"],
    );
}

#[test]
fn a_plan_of_two_thousand_tasks_is_taken_and_a_larger_one_refused() {
    let sandbox = crew(&["ada"]);
    let chain = |count: usize| {
        (1..count).fold("t0>crew".to_owned(), |tasks, n| format!("{tasks} t{n}>crew<t{}", n - 1))
    };
    assert_contains(
        &text(&check(&sandbox, plan_text("", &chain(2_001)))["mistakes"]["items"][0]["text"]),
        &["at most 2000"],
    );
    assert_eq!(check(&sandbox, plan_text("", &chain(2_000)))["waves"]["total"], 2_000);
    assert_eq!(sandbox.json(&["plan", "start", "plan.toml"])["counts"]["waiting"], 1_999);
}

#[test]
fn it_warns_of_members_that_will_stop_hold_their_mail_or_go_uncounted() {
    let sandbox = crew(&["ada"]);
    sandbox.open_session("gemini", "asker");
    sandbox.open_session("codex", "absent");
    sandbox.hook("codex", "absent", "SessionEnd", json!({}));
    let checked = check(&sandbox, plan_text("max_tokens = 5", "a>crew b>asker c>absent"));
    let expected = [
        (6, "does not count towards `max_tokens`"),
        (12, "will hold its mail"),
        (12, "will stop for approvals"),
        (18, "has gone"),
    ];
    assert_comments(&checked["warnings"], &expected);
}
