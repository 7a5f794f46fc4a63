//! `courier model`, and search by meaning, with a toy model. tests/search/ has the real one.

use std::sync::Arc;
use std::{fs, thread};

use serde_json::{Value, json};

use crate::search::{ids, record, search};
use crate::support::{Mcp, Running, Sandbox, assert_contains, toy_model, until};

const SYNONYMS: &[&[&str]] =
    &[&["upload", "transfer", "上传"], &["fails", "breaks"], &["docs", "manual"]];

fn with_model() -> Sandbox {
    let sandbox = Sandbox::joined();
    toy_model(&sandbox, "toy", SYNONYMS);
    sandbox.ok(&["model", "get", "--folder", "toy"]);
    sandbox
}

#[test]
fn every_way_to_search_finds_a_paraphrase_only_while_there_is_a_model() {
    let sandbox = Sandbox::joined();
    let task = sandbox.send("eng", "The upload fails");
    sandbox.send("eng", "Tidy the docs");
    let pattern = record(&sandbox, "Retry an upload", &[]);
    assert_eq!(search(&sandbox, "transfer breaks"), [""; 0]);
    assert_eq!(sandbox.json(&["model", "status"]), json!({"model": null}));

    toy_model(&sandbox, "toy", SYNONYMS);
    sandbox.ok(&["model", "get", "--folder", "toy"]);
    fs::remove_dir_all(sandbox.home.join("toy")).unwrap();
    let both = [task, pattern.clone()];
    assert_eq!(search(&sandbox, "transfer breaks"), both);
    assert_eq!(ids(&sandbox.json(&["patterns", "query", "上传"])), [pattern]);
    let over_mcp =
        Mcp::both(&sandbox, "codex").call("courier_search", json!({"query": "transfer breaks"}));
    assert_eq!(ids(&over_mcp["items"]), both);
    assert_eq!(search(&sandbox, "something unrelated"), [""; 0]);

    sandbox.ok(&["model", "remove"]);
    assert_eq!(search(&sandbox, "transfer breaks"), [""; 0]);
    assert!(!sandbox.db.with_extension("sqlite3.model").exists());
}

#[test]
fn a_shared_word_counts_beside_the_meaning_even_if_the_model_does_not_know_it() {
    let sandbox = with_model();
    let exact = sandbox.send("eng", "The upload fails with E4711");
    let alike = sandbox.send("eng", "The upload fails");
    let word_alone = sandbox.send("eng", "Document E0815");
    assert_eq!(search(&sandbox, "transfer E4711"), [exact, alike]);
    assert_eq!(search(&sandbox, "E0815"), [word_alone]);
}

#[test]
fn the_model_reads_in_the_background_and_again_after_a_result_a_kill_or_a_change_of_model() {
    let sandbox = with_model();
    let tasks: Vec<_> =
        (0..20).map(|number| sandbox.send("eng", &format!("Task {number}"))).collect();
    let await_all_read = || {
        until("all is read", || {
            let status = sandbox.json(&["model", "status"]);
            status["records"] == 20 && status["unread"] == 0
        })
    };
    await_all_read();
    sandbox.kill_worker();
    sandbox.ok(&["inbox", "--as", "eng"]);
    sandbox.ok(&["reply", &tasks[0], "See the docs", "--as", "eng"]);
    assert_eq!(search(&sandbox, "manual"), tasks[..1]);

    toy_model(&sandbox, "other", &[&["upload"], &["manual"], &["docs", "handbook"]]);
    sandbox.ok(&["model", "get", "--folder", "other"]);
    await_all_read();
    assert_eq!(search(&sandbox, "manual"), [""; 0]);
    assert_eq!(search(&sandbox, "handbook"), tasks[..1]);
}

#[test]
fn a_model_that_is_unusable_is_refused_and_one_that_breaks_leaves_the_search_by_words() {
    let sandbox = with_model();
    let task = sandbox.send("eng", "The upload fails");
    for (file, content, cause) in [
        ("config.json", r#"{"model_type": "mpnet"}"#, "paraphrase-multilingual"),
        ("tokenizer.json", "<html>", "tokenizer.json cannot be used"),
        ("model.safetensors", "version https://git-lfs", "model.safetensors cannot be used"),
    ] {
        toy_model(&sandbox, "bad", SYNONYMS);
        sandbox.write(format!("bad/{file}"), content);
        assert_contains(&sandbox.refused(&["model", "get", "--folder", "bad"]), &[cause]);
    }
    assert_contains(
        &sandbox.refused(&["model", "get", "--folder", "absent"]),
        &["A model's folder has"],
    );
    assert_eq!(search(&sandbox, "transfer"), [task.as_str()]);

    sandbox.kill_worker();
    sandbox.write(sandbox.db.with_extension("sqlite3.model").join("model.safetensors"), "");
    let run = sandbox.run(&["search", "upload"]);
    assert_contains(&run.stderr, &["words alone", "courier model get"]);
    assert_contains(&run.stdout, &["The upload fails"]);
}

#[test]
fn a_copy_of_courier_alone_says_that_the_models_program_is_missing() {
    let sandbox = Sandbox::new();
    toy_model(&sandbox, "toy", SYNONYMS);
    let mut alone = sandbox.program(sandbox.copy_program("bin/courier"));
    let run = Running::start(alone.args(["model", "get", "--folder", "toy"])).finish();
    assert_contains(&run.stderr, &["courier-model", "is missing beside", "Install Courier again"]);
    assert_eq!(sandbox.json(&["model", "status"]), json!({"model": null}));
}

#[test]
fn a_model_is_fetched_from_the_hub_by_its_name_through_redirects() {
    let sandbox = Sandbox::new();
    let folder = toy_model(&sandbox, "toy", SYNONYMS);
    let hub = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
    let server = hub.clone();
    thread::spawn(move || {
        for request in server.incoming_requests() {
            let url = request.url().to_owned();
            let response = if let Some(file) =
                url.strip_prefix("/sentence-transformers/all-MiniLM-L6-v2/resolve/main/")
            {
                let moved: tiny_http::Header = format!("Location: /store/{file}").parse().unwrap();
                tiny_http::Response::from_data([]).with_status_code(302).with_header(moved)
            } else if let Some(file) = url.strip_prefix("/store/") {
                tiny_http::Response::from_data(fs::read(folder.join(file)).unwrap())
            } else {
                tiny_http::Response::from_data([]).with_status_code(401)
            };
            request.respond(response).unwrap();
        }
    });
    let get = |more: &[&str]| {
        let mut command = sandbox.command(&[&["model", "get", "--json"], more].concat());
        Running::start(command.env("HF_ENDPOINT", format!("http://{}/", hub.server_addr())))
            .finish()
    };
    let fetched = get(&[]);
    assert_contains(&fetched.stderr, &["Getting model.safetensors"]);
    assert_contains(&get(&["nobody/nothing"]).stderr, &["nobody/nothing", "HTTP 401", "--folder"]);
    hub.unblock();
    let status = sandbox.json(&["model", "status"]);
    assert_eq!(status["model"], "sentence-transformers/all-MiniLM-L6-v2");
    assert_eq!(status, serde_json::from_str::<Value>(&fetched.stdout).unwrap());
}
