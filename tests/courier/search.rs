//! `courier search` and `courier patterns`.

use serde_json::{Value, json};

use crate::support::{Mcp, Running, Sandbox, assert_contains, text};

pub fn ids(found: &Value) -> Vec<String> {
    found.as_array().unwrap().iter().map(|item| text(&item["id"])).collect()
}

pub fn search(sandbox: &Sandbox, query: &str) -> Vec<String> {
    ids(&serde_json::from_str(&sandbox.ok(&["search", "--json", "--", query])).unwrap())
}

pub fn record(sandbox: &Sandbox, lesson: &str, more: &[&str]) -> String {
    sandbox.ok(&[&["patterns", "record", lesson, "--outcome", "success", "--author", "lead"], more]
        .concat())
}

#[test]
fn tasks_results_and_patterns_are_ranked_together_by_their_rarer_words() {
    let sandbox = Sandbox::joined();
    let both = sandbox.send("eng", "Fix the upload retries");
    (0..6).for_each(|number| drop(sandbox.send("eng", &format!("Tidy the docs, part {number}"))));
    let answered = sandbox.send("eng", "Find the bug");
    sandbox.ok(&["inbox", "--as", "eng"]);
    sandbox.ok(&[
        "reply",
        &answered,
        "The upload is never closed, and its buffer leaks.",
        "--as",
        "eng",
    ]);
    let pattern = record(
        &sandbox,
        "Retry with a back-off, and never in a tight loop of any kind at all",
        &[],
    );
    assert_eq!(search(&sandbox, "upload retry"), [&both, &answered, &pattern].map(String::clone));
    assert_eq!(search(&sandbox, "the buffers")[0], answered);
    assert_contains(&sandbox.ok(&["search", "leaks"]), &["Find the bug", "buffer leaks"]);
    let over_mcp =
        Mcp::both(&sandbox, "codex").call("courier_search", json!({"query": "upload retry"}));
    assert_eq!(ids(&over_mcp["items"]), [both, answered, pattern]);
}

#[test]
fn small_words_count_only_in_a_query_that_has_no_others() {
    let sandbox = Sandbox::joined();
    let chatty = sandbox.send("eng", "What should I do when the lights go out?");
    let uploads =
        sandbox.send("eng", "Uploads are retried three times, with a pause between the tries");
    assert_eq!(search(&sandbox, "what should I do when the upload fails"), [uploads]);
    assert_eq!(search(&sandbox, "what should I do"), [chatty]);
}

#[test]
fn a_name_in_code_is_found_whole_and_by_its_parts_in_any_style() {
    let sandbox = Sandbox::joined();
    let camel = sandbox.send("eng", "Cache getShippingQuote in the HTTPServer, for all URLs");
    (0..4).for_each(|_| drop(sandbox.send("eng", "Tidy the docs")));
    let snake = record(&sandbox, "Call get_shipping_quote once", &[]);
    for query in ["server", "http", "httpserver", "urls", "getshippingquote"] {
        assert_eq!(search(&sandbox, query), [camel.as_str()], "{query}");
    }
    assert_eq!(search(&sandbox, "shipping").len(), 2);
    assert_eq!(search(&sandbox, "getShippingQuote"), [camel, snake]);
}

#[test]
fn chinese_is_found_by_words_of_any_length_and_among_english() {
    let sandbox = Sandbox::joined();
    let login = sandbox.send("eng", "修复登录页面的OAuth回调错误");
    let scattered = sandbox.send("eng", "登山记录");
    for query in ["登录", "登录页面", "oauth", "回调 OAuth", "怎么修复登录？"] {
        assert_eq!(search(&sandbox, query), [login.as_str()], "{query}");
    }
    assert_eq!(search(&sandbox, "山"), [scattered]);
}

#[test]
fn any_text_is_a_valid_query() {
    let sandbox = Sandbox::joined();
    let id = sandbox.send("eng", "NOT a bug in src/main.rs: C++ AND \"quotes\"");
    for query in [
        "NOT",
        "src/main.rs",
        "bug:",
        "\"quotes",
        "AND OR",
        "bug*",
        "(bug",
        "-bug",
        "{task}: bug",
        "NEAR(bug",
        "^bug'",
        "zebra，bug",
        "main.rs:42",
        "ＢＵＧ",
    ] {
        assert_eq!(search(&sandbox, query).len(), 1, "{query}");
    }
    for query in ["", "\"", "*", "🎉", "%", "ⓐ", &"many words ".repeat(2_000)] {
        assert!(!search(&sandbox, query).contains(&id), "{query}");
    }
    Mcp::both(&sandbox, "codex").call("courier_search", json!({"query": "a\u{0}\"b"}));
}

#[test]
fn a_search_stays_in_its_project_whose_worktrees_and_folders_count_as_one() {
    let sandbox = Sandbox::new();
    sandbox.write("app/.git/worktrees/fix/HEAD", "");
    sandbox.write("app/src/main.rs", "");
    sandbox.write("fix/.git", "gitdir: ../app/.git/worktrees/fix\n");
    sandbox.write("other/file", "");
    let run_in = |folder: &str, args: &[&str]| {
        Running::start(sandbox.command(args).current_dir(sandbox.home.join(folder))).finish().stdout
    };
    run_in("fix", &["join", "ours"]);
    run_in("other", &["join", "theirs"]);
    let (ours, theirs) = (sandbox.send("ours", "cache"), sandbox.send("theirs", "cache"));
    let found = |folder, args: &[&str]| {
        ids(&serde_json::from_str(&run_in(
            folder,
            &[&["search", "cache", "--json"], args].concat(),
        ))
        .unwrap())
    };
    assert_eq!(found("app/src", &[]), [ours.as_str()]);
    assert_eq!(found("other", &[]), [theirs.as_str()]);
    assert_eq!(found("other", &["--all"]), [theirs, ours]);
    assert_contains(&sandbox.ok(&["search", "cache"]), &["Nothing found", "--all"]);
}

#[test]
fn mail_from_just_before_a_kill_is_found_and_pruned_mail_is_not() {
    let sandbox = Sandbox::joined();
    let id = sandbox.send("eng", "ephemeral");
    sandbox.kill_worker();
    assert_eq!(search(&sandbox, "ephemeral"), [id.as_str()]);
    sandbox.ok(&["cancel", &id]);
    sandbox.ok(&["prune", "--older-than", "0"]);
    assert!(search(&sandbox, "ephemeral").is_empty());
}

#[test]
fn a_pattern_leaves_the_results_when_it_is_superseded_or_revoked() {
    let sandbox = Sandbox::new();
    let old = record(&sandbox, "Pin the toolchain", &["--description", "Flaky builds"]);
    assert_contains(
        &sandbox.refused(&[
            "patterns",
            "record",
            "x",
            "--outcome",
            "failure",
            "--author",
            "lead",
            "--supersedes",
            &old,
            "--supersedes",
            "pat_zz",
        ]),
        &["no pattern pat_zz"],
    );
    assert_eq!(search(&sandbox, "flaky"), [old.as_str()]);
    let new =
        record(&sandbox, "Pin the toolchain and the lock file", &["--supersedes", &old[..10]]);
    let listed = |query: &[&str]| sandbox.json(&[&["patterns", "query"], query].concat());
    assert_eq!([ids(&listed(&[])), ids(&listed(&["toolchain"]))], [[new.as_str()]; 2]);
    sandbox.ok(&["patterns", "revoke", &new, "--author", "tester", "--reason", "It still flakes"]);
    assert_eq!([listed(&[]), listed(&["toolchain"])], [json!([]), json!([])]);
    sandbox.ok(&["patterns", "verify", &new, "--author", "lead", "--evidence", "40 green runs"]);
    let pattern = listed(&["toolchain"])[0].take();
    assert_eq!(
        [&pattern["standing"], &pattern["attestations"][0]["grounds"]],
        ["verified", "It still flakes"]
    );
    assert_contains(
        &sandbox.refused(&["patterns", "record", "x", "--outcome", "success", "--author", " "]),
        &["author is empty"],
    );
}
