//! Plans that start their own agents, each in a worktree. The test does each agent's work for it.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::runs::{await_plan, next_task, plan_text, step, work};
use crate::support::{
    Mcp, Running, Shop, Staffed, assert_contains, contents, eventually, git, kill, text, until,
};

const POOL: &str = "[pools.own]\nharness = 'gemini'\nsize = 2\nargs = ['--yolo']\nmodel = 'small'";

/// HOME itself is the repository.
fn repository() -> Staffed {
    let sandbox = Staffed::new();
    std::os::unix::fs::symlink("/usr/bin/git", sandbox.home.join("git")).unwrap();
    sandbox.configure(&format!(
        "{}\n[checks]\nenv.PATH = '/usr/bin:/bin'",
        sandbox.read(&sandbox.apps)
    ));
    git(&sandbox, ".", "init -b main");
    sandbox.write(".git/info/exclude", "/*\n!/src\n");
    sandbox.write("src/list", "1\n");
    git(&sandbox, ".", "add src");
    git(&sandbox, ".", "commit -m first");
    sandbox
}

fn start(sandbox: &Staffed, top: &str, tasks: &str) {
    crate::runs::start(sandbox, &format!("{top}\n{POOL}"), tasks);
}

fn agent(sandbox: &Staffed, alias: &str) -> Value {
    sandbox
        .json(&["agents"])
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["alias"] == alias)
        .cloned()
        .unwrap_or_default()
}

/// An agent that has fetched a step's task.
struct AtWork<'a> {
    sandbox: &'a Staffed,
    alias: String,
    session: Value,
    task: Value,
    folder: PathBuf,
}

impl<'a> AtWork<'a> {
    fn on(sandbox: &'a Staffed, id: &str) -> Self {
        let status = eventually(&format!("{id} is given out"), || {
            Some(sandbox.status(step(sandbox, id)["message_id"].as_str()?))
                .filter(|it| it["withheld"] == false)
        });
        let (alias, session) = (text(&step(sandbox, id)["member"]), status["session_id"].clone());
        let arguments = json!({"caller_session_id": session, "message_id": status["id"]});
        let task =
            Mcp::both(sandbox, "gemini").call("courier_receive_messages", arguments)[0].take();
        Self { folder: text(&agent(sandbox, &alias)["cwd"]).into(), sandbox, alias, session, task }
    }

    fn git(&self, words: &str) -> String {
        git(self.sandbox, self.folder.to_str().unwrap(), words)
    }

    fn write(&self, file: &str, content: &str) -> &Self {
        self.sandbox.write(self.folder.join("src").join(file), content);
        self
    }

    fn commit(&self) -> &Self {
        self.git("add -A");
        self.git("commit -m work");
        self
    }

    fn files(&self) -> Vec<String> {
        let mut names: Vec<_> = self
            .folder
            .join("src")
            .read_dir()
            .unwrap()
            .map(|it| it.unwrap().file_name().into_string().unwrap())
            .collect();
        names.sort();
        names
    }

    fn report(&self, kind: &str) {
        let result = json!({"caller_session_id": self.session, "message_id": self.task["id"], "body": "Done.", "result_kind": kind});
        Mcp::both(self.sandbox, "gemini").call("courier_return_result", result);
    }

    /// Kills its host, and returns that host's id.
    fn kill(&self) -> u64 {
        let host = agent(self.sandbox, &self.alias)["process"]["pid"].as_u64().unwrap();
        kill(host, "KILL");
        host
    }
}

fn await_no_agents(sandbox: &Staffed) {
    until("its agents are stopped", || sandbox.json(&["agents"]) == json!([]));
}

#[test]
fn its_agents_get_the_starters_environment_work_on_what_has_landed_and_are_stopped_at_the_end() {
    let sandbox = repository();
    sandbox.write(
        "plan.toml",
        plan_text(
            &format!("check = 'test -f src/list'\nland = 'next'\n{POOL}"),
            "a>own b>own c>own<a,b",
        ),
    );
    let waiter = Running::start(
        sandbox.command(&["plan", "start", "plan.toml", "--wait"]).env("THE_KEY", "7"),
    );
    until("the plan is stored", || sandbox.json(&["plan", "status"])["total"] == 1);
    assert_contains(&sandbox.read("environment"), &["THE_KEY=7"]);
    assert_contains(&sandbox.read("arguments"), &["--yolo\n--model=small"]);
    assert_eq!(sandbox.json(&["pool", "list"])["items"][0]["name"], "job.own");
    assert_contains(&sandbox.refused(&["pool", "remove", "job.own"]), &["belongs to the plan"]);
    let [a, b] = ["a", "b"].map(|id| AtWork::on(&sandbox, id));
    assert_eq!([&a.alias, &b.alias], ["job.own-1", "job.own-2"]);
    a.write("a", "").commit().report("completed");
    b.write("b", "").commit().report("completed");

    let c = AtWork::on(&sandbox, "c");
    assert_eq!(c.files(), ["a", "b", "list"]);
    assert_contains(&c.git("branch --show-current"), &["courier/job--c--"]);
    c.write("c", "").commit().report("completed");
    assert_eq!(waiter.finish().code, Some(0));
    assert_eq!(sandbox.json(&["agents"]), json!([]));
    assert_eq!(sandbox.json(&["pool", "list"])["total"], 0);
    assert_eq!(git(&sandbox, ".", "ls-tree --name-only next:src"), "a\nb\nc\nlist\n");
    assert_eq!(git(&sandbox, ".", "status --short --branch"), "## main\n");
    assert_eq!(sandbox.json(&["report"])["landed"]["total"], 3);
    // It has nothing left to do, and so starts no agent.
    sandbox.ok(&["plan", "start", "plan.toml"]);
    assert_eq!(sandbox.json(&["agents"]), json!([]));
}

#[test]
fn work_that_does_not_land_still_reaches_what_comes_after_it_and_nothing_else() {
    let sandbox = repository();
    start(&sandbox, "", "a>own b>own apart>own c>own<a,b");
    let [a, b] = ["a", "b"].map(|id| AtWork::on(&sandbox, id));
    a.write("uncommitted", "a").report("completed");
    let apart = AtWork::on(&sandbox, "apart");
    assert_eq!((&apart.alias, apart.files()), (&a.alias, vec!["list".to_owned()]));
    b.write("committed", "b").commit().write("list", "2\n").report("completed");
    let c = AtWork::on(&sandbox, "c");
    assert_eq!(c.files(), ["committed", "list", "uncommitted"]);
    assert_eq!(
        (sandbox.read(c.folder.join("src/list")), &c.task["preface"]),
        ("2\n".into(), &Value::Null)
    );
}

#[test]
fn earlier_work_that_conflicts_is_left_for_the_agent_to_merge() {
    let sandbox = repository();
    start(&sandbox, "", "a>own b>own c>own<a,b");
    for at_work in ["a", "b"].map(|id| AtWork::on(&sandbox, id)) {
        at_work.write("list", &at_work.alias).commit().report("completed");
    }
    assert_contains(&text(&AtWork::on(&sandbox, "c").task["preface"]), &["First merge: "]);
}

#[test]
fn a_failed_tasks_work_is_kept_off_the_next_and_a_retry_starts_the_agents_again() {
    let sandbox = repository();
    crate::runs::start(
        &sandbox,
        &format!("land = 'next'\n{}", POOL.replace("size = 2", "")),
        "a>own b>own",
    );
    let a = AtWork::on(&sandbox, "a");
    let branch = a.git("branch --show-current");
    a.write("broken", "").commit().write("worse", "").report("failed");
    let b = AtWork::on(&sandbox, "b");
    assert_eq!(b.files(), ["list"]);
    assert_eq!(
        git(&sandbox, ".", &format!("ls-tree --name-only {}:src", branch.trim())),
        "broken\nlist\nworse\n"
    );
    b.write("b", "").commit().report("completed");
    await_plan(&sandbox, "failed", "a:failed b:done");
    await_no_agents(&sandbox);
    sandbox.ok(&["plan", "retry", "job", "a"]);
    assert_eq!(AtWork::on(&sandbox, "a").files(), ["b", "list"]);
    assert!(
        !git(&sandbox, ".", "branch").contains("job--b--"),
        "a branch that has landed is deleted"
    );
    sandbox.ok(&["plan", "cancel", "job"]);
    await_no_agents(&sandbox);
}

#[test]
fn a_killed_agent_is_resumed_twice_and_then_another_takes_over_its_work() {
    let sandbox = repository();
    start(&sandbox, "land = 'next'", "a>own");
    let first = AtWork::on(&sandbox, "a");
    first.write("committed", "").commit().write("uncommitted", "");
    for _ in 0..2 {
        let killed = first.kill();
        let again = eventually("it runs again", || {
            Some(agent(&sandbox, &first.alias))
                .filter(|it| it["state"] == "ready" && it["process"]["pid"] != killed)
        });
        assert_eq!(again["session_id"], first.session);
        assert_eq!(sandbox.status(&text(&first.task["id"]))["lost_by"], Value::Null);
    }
    first.kill();
    until("the task has moved", || step(&sandbox, "a")["member"] == "job.own-2");
    let second = AtWork::on(&sandbox, "a");
    assert_eq!(
        (&second.task["id"], second.git("status --short")),
        (&first.task["id"], "?? src/uncommitted\n".into())
    );
    assert_contains(&text(&second.task["preface"]), &["begun before", "now in your folder"]);
    second.commit().report("completed");
    await_plan(&sandbox, "completed", "a:done");
    assert_eq!(git(&sandbox, ".", "log --format=%an next"), "a\na\na\n");
    await_no_agents(&sandbox);
}

#[test]
fn an_agent_that_dies_before_its_starter_has_seen_it_ready_is_not_started_twice() {
    let sandbox = repository();
    start(&sandbox, "", "a>own");
    let a = AtWork::on(&sandbox, "a");
    let await_other_than = |host: u64| {
        until("it runs again", || {
            let again = agent(&sandbox, &a.alias);
            again["state"] == "ready" && again["process"]["pid"] != host
        })
    };
    // With no worker, its keeper leaves it to the command below.
    sandbox.ok(&["worker", "--stop"]);
    let first_id = agent(&sandbox, &a.alias)["id"].clone();
    let first_host = a.kill();
    until("it has ended", || agent(&sandbox, &a.alias)["state"] == "failed");
    sandbox.start_worker();
    let starter = sandbox.spawn(&["resume", &a.alias]);
    until("it is starting", || {
        let new = agent(&sandbox, &a.alias);
        new["id"] != first_id && new["process"].is_object()
    });
    kill(starter.child.id().into(), "STOP");
    await_other_than(first_host);
    await_other_than(a.kill());
    kill(starter.child.id().into(), "CONT");
    starter.finish();
    assert_eq!(sandbox.json(&["agents"]).as_array().unwrap().len(), 2);
    assert_eq!(agent(&sandbox, &a.alias)["session_id"], a.session);
}

#[test]
fn after_a_shutdown_resume_all_brings_back_each_agent_with_its_task() {
    let sandbox = repository();
    start(&sandbox, "", "a>own b>own<a");
    let a = AtWork::on(&sandbox, "a");
    sandbox.ok(&["stop", "job.own-2"]);
    sandbox.ok(&["worker", "--stop"]);
    let host = agent(&sandbox, &a.alias)["process"]["pid"].clone();
    let status = std::fs::read_to_string(format!("/proc/{host}/status")).unwrap_or_default();
    let keeper = status.lines().find_map(|line| line.strip_prefix("PPid:")?.trim().parse().ok());
    kill(keeper.unwrap_or_else(|| host.as_u64().unwrap()), "TERM");
    until("it has ended", || agent(&sandbox, &a.alias)["state"] == "failed");
    assert_eq!(sandbox.ok(&["resume", "--all"]), "job.own-1\njob.own-2");
    assert_eq!(agent(&sandbox, &a.alias)["session_id"], a.session);
    a.report("completed");
    await_plan(&sandbox, "running", "a:done b:running");
}

#[test]
fn if_an_agent_cannot_start_nothing_is_stored_and_none_is_left() {
    let sandbox = repository();
    sandbox.write(
        "plan.toml",
        plan_text(&format!("{POOL}\n[pools.bad]\nharness = 'gemini'\nargs = ['--fail']"), "a>own"),
    );
    assert_contains(
        &sandbox.refused(&["plan", "start", "plan.toml"]),
        &["job.bad-1 did not start", "no key is set"],
    );
    assert_eq!(
        (sandbox.json(&["agents"]), &sandbox.json(&["plan", "status"])["total"]),
        (json!([]), &json!(0))
    );
    sandbox.write("plan.toml", plan_text("land = 'main'\n[pools.own]\nharness = 'claude'\nargs = ['--dangerously-skip-permissions']", "a>own"));
    let checked = sandbox.run(&["plan", "check", "plan.toml"]).stdout;
    assert_contains(
        &checked,
        &[
            "error: line 2: `main` is checked out",
            "error: line 3: cannot find the program",
            "warning: line 3: `job.own` will hold its mail",
        ],
    );
}

#[test]
fn an_agent_starts_a_plans_agents_under_allow_spawn() {
    let sandbox = repository();
    sandbox.configure(&format!("{}\n[policy]\nallow_spawn = true", sandbox.read(&sandbox.apps)));
    sandbox.write("plan.toml", plan_text("[pools.own]\nharness = 'gemini'", "a>own"));
    let started =
        Mcp::both(&sandbox, "claude").call("courier_start_plan", json!({"path": "plan.toml"}));
    assert_contains(
        &started.to_string(),
        &["running", "will stop for approvals", "cannot be woken"],
    );
    AtWork::on(&sandbox, "a").report("completed");
    await_no_agents(&sandbox);
}

#[test]
fn a_checkout_that_courier_did_not_make_stays_on_its_branch_and_is_told_what_it_lacks() {
    let shop = Shop::with(&["ada", "bob"]);
    shop.ok(&["join", "idle"]);
    let file = plan_text("land = 'next'", "a>ada between>idle<a b>bob<between")
        .replace("body = 'between'", "body = 'between'\nland = false");
    shop.write("plan.toml", file);
    shop.ok(&["plan", "start", "plan.toml"]);
    next_task(&shop, "ada");
    let commit = shop.commit("ada", "a", "");
    work(&shop, "ada", &[]);
    work(&shop, "idle", &[]);
    assert_contains(
        &text(&next_task(&shop, "bob")["preface"]),
        &[&format!("First merge: {} (a).", &commit[..12])],
    );
    assert_eq!(git(&shop, "bob", "status --short --branch"), "## bob\n");
}

#[test]
fn a_folder_that_cannot_be_made_ready_holds_one_task_and_the_queue_goes_on() {
    let shop = Shop::with(&["ada", "bob"]);
    shop.ok(&["pool", "add", "crew", "ada", "bob"]);
    assert_contains(&shop.refused(&["send", "crew", "x", "--land", "main"]), &["is checked out"]);
    let busy = ["one", "two"].map(|body| shop.send("crew", body));
    let [held, ..] =
        ["three", "four", "five"].map(|body| shop.ok(&["send", "crew", body, "--check", "true"]));
    std::fs::rename(shop.home.join("ada"), shop.home.join("away")).unwrap();
    shop.ok(&["cancel", &busy[0]]);
    shop.await_job(&held, "reason", "unprepared");
    assert_eq!([(); 3].map(|()| work(&shop, "bob", &[])), ["two", "four", "five"]);
    assert_contains(
        &shop.ok(&["attention"]),
        &["has no folder", &format!("courier retry {}", &held[..12])],
    );
    std::fs::rename(shop.home.join("away"), shop.home.join("ada")).unwrap();
    shop.ok(&["retry", &held]);
    assert_eq!(next_task(&shop, "ada")["id"], held);
}

fn start_alone(sandbox: &Staffed, tasks: &str) {
    crate::runs::start(sandbox, &POOL.replace("size = 2", ""), tasks);
}

#[test]
fn ignored_files_are_never_committed_or_overwritten_by_a_switch() {
    let sandbox = repository();
    start_alone(&sandbox, "a>own b>own c>own<a");
    let a = AtWork::on(&sandbox, "a");
    a.write(".gitignore", "secret\n")
        .write("secret", "key")
        .write("built", "a's")
        .commit()
        .report("completed");
    let b = AtWork::on(&sandbox, "b");
    assert_eq!(b.files(), ["list"]);
    b.write(".gitignore", "built\n").write("built", "b's").commit().report("completed");
    assert_eq!(sandbox.read(AtWork::on(&sandbox, "c").folder.join("src/built")), "a's");
    let aside: Vec<_> = contents(&sandbox.home.join(".worktrees/.aside")).into_keys().collect();
    assert_eq!(
        [sandbox.read(aside[0].join("src/secret")), sandbox.read(aside[1].join("src/built"))],
        ["key", "b's"]
    );
    assert!(!git(&sandbox, ".", "log --all --name-only").contains("secret"));
}

#[test]
fn work_is_passed_on_though_its_agent_left_its_branch_a_rebase_and_a_lock() {
    let sandbox = repository();
    start_alone(&sandbox, "a>own apart>own c>own<a");
    let a = AtWork::on(&sandbox, "a");
    a.git("switch -c feature");
    a.write("a", "").commit();
    a.git("-c sequence.editor=sed\t-i\ts/^pick/edit/ rebase -i HEAD^");
    let own_folder = PathBuf::from(a.git("rev-parse --absolute-git-dir").trim());
    assert!(own_folder.join("rebase-merge").exists());
    sandbox.write(own_folder.join("index.lock"), "");
    a.report("completed");
    let apart = AtWork::on(&sandbox, "apart");
    assert_eq!(
        (apart.files(), own_folder.join("rebase-merge").exists()),
        (vec!["list".to_owned()], false)
    );
    apart.report("completed");
    assert_eq!(AtWork::on(&sandbox, "c").files(), ["a", "list"]);
}

#[test]
fn uncommitted_files_that_need_a_filter_are_not_built_on() {
    let sandbox = repository();
    start_alone(&sandbox, "a>own b>own<a");
    let a = AtWork::on(&sandbox, "a");
    a.write(".gitattributes", "*.key filter=crypt\n")
        .commit()
        .write("my.key", "plain")
        .report("completed");
    assert_contains(
        &text(&await_plan(&sandbox, "running", "a:done b:stuck")["tasks"]["items"][1]["detail"]),
        &["need a git filter"],
    );
}

#[test]
fn a_resent_task_takes_its_work_along_and_no_branch_changes_under_another_task() {
    let sandbox = repository();
    start(&sandbox, "", "a>own");
    let first = AtWork::on(&sandbox, "a");
    first.write("a", "").commit();
    sandbox.ok(&["resend", &text(&first.task["id"]), "--to", "job.own-2"]);
    assert_eq!(AtWork::on(&sandbox, "a").files(), ["a", "list"]);

    sandbox.send("job.own-1", "A plain task");
    first.write("plain", "");
    start(&sandbox, "", "a>own b>job.own-1");
    assert_eq!(AtWork::on(&sandbox, "b").files(), ["a", "list", "plain"]);
}

#[test]
fn an_edit_of_a_pool_is_warned_of_and_holds_once_its_agent_has_ended() {
    let sandbox = repository();
    start_alone(&sandbox, "a>own");
    sandbox.write("plan.toml", sandbox.read("plan.toml").replace("['--yolo']", "[]"));
    assert_contains(&sandbox.run(&["plan", "start", "plan.toml"]).stderr, &["keeps its old host"]);
    sandbox.ok(&["worker", "--stop"]);
    kill(agent(&sandbox, "job.own-1")["process"]["pid"].as_u64().unwrap(), "KILL");
    until("it has ended", || agent(&sandbox, "job.own-1")["state"] == "failed");
    sandbox.ok(&["plan", "start", "plan.toml"]);
    assert!(!sandbox.read("arguments").contains("--yolo"));

    sandbox.start("other.own-1", &[]);
    sandbox.write("plan.toml", sandbox.read("plan.toml").replace("job", "other"));
    assert_contains(&sandbox.refused(&["plan", "start", "plan.toml"]), &["would be `other.own-1`"]);
}
