//! Pools, plans and the report, with scripts as the members. unix/runs/ has what needs agents or git.

mod plan_files;
mod plans;
mod pools;
mod report;

use serde_json::Value;

use crate::support::{Sandbox, eventually, text};

/// The pool `crew` of these scripts.
pub fn crew(members: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    members.iter().for_each(|member| drop(sandbox.ok(&["join", member])));
    sandbox.ok(&[&["pool", "add", "crew"], members].concat());
    sandbox
}

/// Waits for the script's next task.
#[track_caller]
pub fn next_task(sandbox: &Sandbox, script: &str) -> Value {
    eventually(&format!("{script} has a task"), || {
        let mail = sandbox.json(&["inbox", "--as", script]);
        mail.as_array().unwrap().iter().find(|message| message["kind"] == "task").cloned()
    })
}

/// The script does its next task, and returns that task's body.
#[track_caller]
pub fn work(sandbox: &Sandbox, script: &str, flags: &[&str]) -> String {
    let task = next_task(sandbox, script);
    let result = format!("did {}", text(&task["body"]));
    sandbox.ok(&[&["reply", &text(&task["id"]), &result, "--as", script], flags].concat());
    text(&task["body"])
}

/// The plan `job`, with lines for its top. Each task is written `ID>TO`, or `ID>TO<A,B` if it comes after others. Its body is its id.
pub fn plan_text(top: &str, tasks: &str) -> String {
    let task = |task: &str| {
        let (task, after) = task.split_once('<').unwrap_or((task, ""));
        let (id, to) = task.split_once('>').unwrap();
        let after: Vec<_> = after.split_terminator(',').collect();
        format!("\n[[tasks]]\nid = '{id}'\nto = '{to}'\nbody = '{id}'\nafter = {after:?}\n")
    };
    format!("name = 'job'\n{top}\n{}", tasks.split_whitespace().map(task).collect::<String>())
}

#[track_caller]
pub fn start(sandbox: &Sandbox, top: &str, tasks: &str) {
    sandbox.write("plan.toml", plan_text(top, tasks));
    sandbox.ok(&["plan", "start", "plan.toml"]);
}

pub fn step(sandbox: &Sandbox, id: &str) -> Value {
    let plan = sandbox.json(&["plan", "status", "job"]);
    plan["tasks"]["items"].as_array().unwrap().iter().find(|step| step["id"] == id).unwrap().clone()
}

/// `phases` is as in "a:done b:queued", wave by wave.
#[track_caller]
pub fn await_plan(sandbox: &Sandbox, state: &str, phases: &str) -> Value {
    eventually(&format!("the plan is {state}, with {phases}"), || {
        let plan = sandbox.json(&["plan", "status", "job"]);
        let steps = plan["tasks"]["items"].as_array().unwrap().iter();
        let found: Vec<_> =
            steps.map(|step| format!("{}:{}", text(&step["id"]), text(&step["phase"]))).collect();
        (plan["state"] == state && found.join(" ") == phases).then_some(plan)
    })
}

#[track_caller]
pub fn await_holder(sandbox: &Sandbox, id: &str, session: &str) -> Value {
    eventually(&format!("{id} is with {session:?}"), || {
        Some(sandbox.status(id)).filter(|status| status["session_id"] == session)
    })
}
