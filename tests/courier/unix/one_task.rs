//! `spawn --prompt --wait --stop`: one task from start to end, as in CI.

use serde_json::json;

use crate::support::{Mcp, Running, Staffed, assert_contains, is_running, kill, until};

/// The command, once its task has been sent; the task's id; and the host's process.
fn start(team: &Staffed, flags: &[&str]) -> (Running, String, u64) {
    let spawn = ["spawn", "gemini", "--headless", "--name=ada", "--prompt=task", "--wait"];
    let command = team.spawn(&[&spawn, flags].concat());
    assert_eq!(command.error_line(), "ada\n");
    let task = command.error_line().trim().to_owned();
    let session = team.status(&task)["session_id"].take();
    (command, task, session.as_str().unwrap()["session-".len()..].parse().unwrap())
}

#[test]
fn it_prints_the_result_alone_and_ends_the_agent_only_if_asked() {
    for (kind, flags, code) in
        [("completed", &["--stop"][..], 0), ("failed", &["--stop"], 1), ("completed", &[], 0)]
    {
        let team = Staffed::new();
        let (command, task, host) = start(&team, flags);
        let session = format!("session-{host}");
        let mut agent = Mcp::both(&team, "gemini");
        agent.call("courier_receive_messages", json!({"caller_session_id": session}));
        let result = json!({"caller_session_id": session, "message_id": task, "body": "Mended.", "result_kind": kind});
        agent.call("courier_return_result", result);
        let run = command.finish();
        assert_eq!((run.code, run.stdout.as_str()), (Some(code), "Mended.\n"), "{run:?}");
        assert_eq!(is_running(host), flags.is_empty());
    }
}

#[test]
fn a_task_that_cannot_end_fails_the_command_and_leaves_nothing_behind() {
    for (mishap, state, code) in
        [("crash", "cancelled", 1), ("signal", "cancelled", 130), ("deadline", "expired", 1)]
    {
        let team = Staffed::new();
        let deadline = if mishap == "deadline" { "--deadline=1s" } else { "--deadline=1h" };
        let (command, task, host) = start(&team, &["--stop", deadline]);
        match mishap {
            "crash" => kill(host, "KILL"),
            "signal" => kill(command.child.id().into(), "TERM"),
            _ => {}
        }
        let run = command.finish();
        assert_eq!(run.code, Some(code), "{mishap}: {run:?}");
        assert_contains(&run.stderr, &[state]);
        assert_eq!(team.status(&task)["state"], state);
        until("the host has ended", || !is_running(host));
        assert_eq!(team.json(&["agents"]), json!([]));
    }
}
