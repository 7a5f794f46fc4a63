//! Who may name a check or a branch, and who may judge as the operator.

use serde_json::json;

use crate::support::{Mcp, Shop, assert_contains, text};
use crate::unix::supervision::Agent;

#[test]
fn an_agent_names_only_what_the_config_lists_by_tool_and_from_its_shell() {
    let shop = Shop::with(&["coder"]);
    shop.configure("[checks]\nallow = ['echo $PATH']\nland = ['next']");
    shop.write("own.toml", "[checks]\nallow = ['id']");
    let mut lead = Agent::open_in(&shop, "codex", "lead", "shop");
    let mut tools = Mcp::both(&shop, "codex");
    for (gate, named, listed) in [("check", "id", "echo $PATH"), ("land", "release", "next")] {
        let refusal = tools.refused(
            "courier_send_message",
            json!({"alias": "coder", "body": "Do it.", gate: named}),
        );
        assert_contains(&refusal, &["an agent may name only", listed]);
        lead.begin(&format!("\"$0\" --apps own.toml send coder task --{gate} {named}"));
        assert_contains(&lead.outcome(), &["an agent may name only"]);
    }
    assert_eq!(shop.message_count(), 0);

    let path_of_a_check = |lead: &mut Agent| {
        lead.begin("PATH=/agents \"$0\" send coder task --check 'echo $PATH'");
        let id = lead.outcome();
        shop.ok(&["inbox", "--as", "coder"]);
        shop.report("coder", &id);
        text(&shop.await_field(&id, "state", "completed")["rounds"][0]["check"]["tail"])
    };
    assert_eq!(path_of_a_check(&mut lead), "/usr/local/bin:/usr/bin:/bin");
    shop.give("coder", &["--check", "true"]);
    assert_eq!(
        path_of_a_check(&mut lead),
        shop.home.to_str().unwrap(),
        "the operator's, now that it is known"
    );
    let sent = tools.call(
        "courier_send_message",
        json!({"alias": "coder", "body": "Do it.", "land": "next", "review": "lead", "rounds": 2}),
    );
    assert_eq!(sent["gates"], json!({"land": "next", "review": "lead", "rounds": 2}));
}

#[test]
fn a_chat_client_names_no_check_and_no_branch() {
    let shop = Shop::with(&["coder"]);
    shop.set("allow = ['true']\nland = ['next']");
    let mut chat = Mcp::start(&shop, &["--harness", "shell", "--workspace", "shop"]);
    for (gate, named) in [("check", "true"), ("land", "next")] {
        let refusal = chat.refused(
            "courier_send_message",
            json!({"alias": "coder", "body": "Do it.", gate: named}),
        );
        assert_contains(&refusal, &["a chat client can name no check"]);
    }
}

#[test]
fn neither_an_agent_nor_a_check_nor_a_tool_judges_as_the_operator() {
    let shop = Shop::with(&["coder"]);
    let mut agent = Agent::open_in(&shop, "codex", "agent", "shop");
    let id = shop.give("coder", &["--review", "operator"]);
    shop.report("coder", &id);
    let review = text(&shop.await_review(&id)["id"]);

    for flags in ["", "--as operator"] {
        agent.begin(&format!("\"$0\" accept {id} {flags}"));
        assert_contains(&agent.outcome(), &["is for the person", "codex/agent"]);
    }
    let verdict = json!({"caller_session_id": "operator", "message_id": review, "body": "Fine.", "verdict": "accept"});
    assert_contains(
        &Mcp::both(&shop, "shell").refused("courier_return_result", verdict),
        &["no tool gives a verdict"],
    );
    let check = format!("{} --db {} accept {id}", env!("CARGO_BIN_EXE_courier"), shop.db.display());
    let checked = shop.give("coder", &["--check", &check]);
    shop.report("coder", &checked);
    assert_contains(&shop.rework("coder", &checked), &["is for the person", "a task's check"]);
    assert_eq!(shop.status(&review)["state"], "queued");
}
