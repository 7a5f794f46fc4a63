//! Agents that Courier starts, with a script for a host.

use courier_core::MailboxPaths;
use courier_core::agents::{KeeperRequest, Roster};
use serde_json::{Value, json};

use crate::support::{Mcp, Staffed, assert_contains, is_running, kill, text, until};

fn host_pid(agent: &Value) -> u64 {
    agent["process"]["pid"].as_u64().unwrap()
}

#[test]
fn a_spawned_agent_is_bound_woken_and_outlives_the_worker() {
    let team = Staffed::new();
    let agent = team.start("ada", &["--prompt", "secret task", "--model", "m1", "--", "$(x); y"]);
    let first = text(&agent["message_id"]);
    assert_eq!(team.await_job(&first, "state", "submitted")["route"], "pty");
    assert_eq!(team.status(&first)["session_id"], format!("session-{}", host_pid(&agent)));
    assert_eq!(team.read("arguments"), "$(x); y\n--model=m1\n");
    let prompts = team.prompts();
    assert!(prompts.len() == 1 && prompts[0].contains(&first) && !prompts[0].contains("secret"));

    team.kill_worker();
    team.ok(&["type", "ada", "hello there"]);
    until("it is sent", || team.ok(&["screen", "ada"]).contains("sent: hello there"));
    team.ok(&["stop", "ada"]);
    assert!(!is_running(host_pid(&agent)));
    assert_eq!(team.json(&["agents"]), json!([]));
}

#[test]
fn a_draft_holds_the_wake_and_the_users_keys_wait_while_courier_types() {
    let team = Staffed::new();
    let agent = team.start("ada", &[]);
    team.ok(&["type", "ada", "a draft", "--no-enter"]);
    let id = team.send("ada", "task");
    team.await_job(&id, "reason", "draft");

    let roster = Roster::of(&MailboxPaths::new(&team.db).unwrap());
    let address = roster.address(&text(&agent["id"]).parse().unwrap()).unwrap();
    let mut courier = address.connect().unwrap();
    courier.ask::<()>(&KeeperRequest::Hold).unwrap();
    address.ask::<()>(KeeperRequest::Keys { bytes: b"later\r".into() }).unwrap();
    let stale = KeeperRequest::Press { keys: "stale".into(), over: Some("another screen".into()) };
    assert!(!courier.ask::<bool>(&stale).unwrap());
    assert!(courier.ask::<bool>(&KeeperRequest::Press { keys: "!\r".into(), over: None }).unwrap());
    drop(courier);
    team.await_job(&id, "state", "submitted");
    assert_eq!(team.prompts()[..2], ["a draft!", "later"]);
}

#[test]
fn an_agent_that_does_not_start_is_reported_with_its_screen_and_leaves_nothing() {
    let team = Staffed::new();
    let spawn = |flag| team.refused(&["spawn", "gemini", "--headless", "--", "--orphan", flag]);
    for (flag, report) in [
        ("--fail", ["exited with code 7", "| no key is set"]),
        ("--ask", ["asks a question", "| Do you trust this folder?"]),
    ] {
        assert_contains(&spawn(flag), &report);
        assert!(!is_running(team.read("orphan").trim().parse().unwrap()));
    }
    let late = team.run(&["spawn", "gemini", "--headless", "--timeout=0.5", "--", "--ask"]);
    assert_eq!(late.code, Some(3), "{late:?}");
    assert_eq!(team.json(&["agents"]), json!([]));
}

#[test]
fn a_crash_keeps_its_last_screen_until_it_is_cleared() {
    let team = Staffed::new();
    team.start("ada", &["--", "--orphan"]);
    team.ok(&["type", "ada", "crash"]);
    until("it has failed", || team.json(&["agents"])[0]["state"] == "failed");
    assert_contains(&team.refused(&["screen", "ada"]), &["exited with code 9", "| sent: crash"]);
    assert!(!is_running(team.read("orphan").trim().parse().unwrap()));
    team.ok(&["stop", "ada"]);
    assert_eq!(team.json(&["agents"]), json!([]));
}

#[test]
fn stop_ends_what_a_killed_keeper_left_behind() {
    let team = Staffed::new();
    let host = host_pid(&team.start("ada", &["--", "--orphan"])).to_string();
    let parent = team.program("/bin/ps").args(["-o", "ppid=", "-p", &host]).output().unwrap();
    kill(String::from_utf8_lossy(&parent.stdout).trim().parse().unwrap(), "KILL");
    until("it has failed", || team.json(&["agents"])[0]["state"] == "failed");
    team.ok(&["stop", "ada"]);
    assert!(!is_running(team.read("orphan").trim().parse().unwrap()));
}

/// macOS hides the variables of its own programs, which is as if they had none.
#[test]
fn stop_ends_an_orphan_that_shows_no_variables() {
    let team = Staffed::new();
    team.start("ada", &["--", "--bare-orphan"]);
    let orphan = team.read("orphan").trim().parse().unwrap();
    assert!(is_running(orphan));
    team.ok(&["stop", "ada"]);
    assert!(!is_running(orphan));
}

#[test]
fn a_layout_says_which_sessions_it_leaves_out() {
    let team = Staffed::new();
    team.start("ada", &[]);
    team.open_session("kimi", "by-hand");
    let saved = team.run(&["layout", "save", "--json"]);
    assert_contains(&saved.stderr, &["opened by hand: by-hand."]);
    assert_eq!(team.json(&["layout", "list"])[0]["left_out"], json!(["by-hand"]));
    for command in [&["screen", "by-hand"][..], &["type", "by-hand", "text"], &["focus", "by-hand"]]
    {
        assert_contains(&team.refused(command), &["in no tmux pane"]);
    }
    assert_contains(&team.refused(&["focus", "ada"]), &["courier attach ada"]);
}

#[test]
fn bad_requests_are_refused_before_anything_starts() {
    let team = Staffed::new();
    team.start("ada", &[]);
    let long = "x".repeat(8_193);
    for (command, cause) in [
        (&["spawn", "claude", "--headless"][..], "cannot find the program `claude`"),
        (&["spawn", "gemini"], "add --headless"),
        (&["spawn", "gemini", "--headless", "--name=ada"], "already names"),
        (&["spawn", "gemini", "--headless", "--model=--yolo"], "a model's name"),
        (&["spawn", "gemini", "--headless", "--cwd=nowhere"], "not a folder"),
        (&["spawn", "gemini", "--headless", "--prompt="], "is empty"),
        (&["spawn", "gemini", "--headless", "--prompt=x", "--deadline=0"], "has already passed"),
        (&["spawn", "gemini", "--no-terminal"], "only Codex"),
        (&["spawn", "claude", "--acp"], "no way to make claude speak ACP"),
        (&["spawn", "goose", "--headless"], "goose --acp"),
        (&["spawn", "goose", "--acp", "--resume=cline:1"], "begin with `goose:`"),
        (&["spawn", "goose", "--acp"], "cannot find the program `goose`"),
        (&["run", "gemini"], "needs a terminal"),
        (&["type", "ada", "a\x1b[201~b"], "control character"),
        (&["type", "ada", &long], "8192"),
        (&["stop", "adda"], "`ada`"),
        (&["layout", "save", "../x"], "a layout's name"),
    ] {
        assert_contains(&team.refused(command), &[cause]);
    }
    assert_eq!(team.json(&["agents"]).as_array().unwrap().len(), 1);
}

#[test]
fn no_more_than_twenty_agents_run() {
    let team = Staffed::new();
    team.start("ada", &[]);
    let roster = Roster::of(&MailboxPaths::new(&team.db).unwrap());
    let mut record = roster.all().unwrap().remove(0);
    let others = (1..20).map(|number| {
        (record.id, record.process) = (format!("{number:012}").parse().unwrap(), None);
        roster.store(&record).unwrap();
        (record.id.clone(), roster.address(&record.id).unwrap().claim().unwrap())
    });
    let others: Vec<_> = others.collect();
    let refusal = team.run(&["spawn", "gemini", "--headless"]).stderr;
    others.iter().for_each(|(id, _)| roster.forget(id).unwrap());
    assert_contains(&refusal, &["20 agents already run"]);
}

#[test]
fn a_worktree_is_the_agents_own_and_goes_if_it_does_not_start() {
    let team = Staffed::new();
    std::os::unix::fs::symlink("/usr/bin/git", team.home.join("git")).unwrap();
    let repository = team.write("repository/file", "").with_file_name("");
    let git = |words: &str| {
        let run = team.program("git").current_dir(&repository).args(words.split(' ')).output();
        String::from_utf8(run.unwrap().stdout).unwrap()
    };
    for words in ["init", "add file", "-c user.name=a -c user.email=a@example.org commit -m a"] {
        git(words);
    }
    let agent = team.start("ada", &["--worktree", "--cwd=repository"]);
    assert_eq!(agent["cwd"], json!(repository.join(".worktrees/ada")));
    team.refused(&[
        "spawn",
        "gemini",
        "--headless",
        "--worktree",
        "--cwd=repository",
        "--",
        "--fail",
    ]);
    assert_eq!(git("branch --format=%(refname:short) --list courier/*"), "courier/ada\n");
    assert_eq!(git("status --porcelain"), "");
}

#[test]
fn a_layout_resumes_the_same_sessions_under_the_same_aliases() {
    let team = Staffed::new();
    let ada = team.start("ada", &["--", "--mine"]);
    let unnamed = team.ok(&["spawn", "gemini", "--headless"]);
    team.ok(&["layout", "save", "day"]);
    team.ok(&["stop", "ada"]);
    let outcomes = |flags: &[&str]| {
        let all = team.json(&[&["layout", "restore"], flags].concat());
        [0, 1].map(|at| format!("{} {}", text(&all[at]["alias"]), text(&all[at]["outcome"])))
    };
    assert_eq!(
        outcomes(&["--dry-run"]),
        ["ada would_resume".into(), format!("{unnamed} already_open")]
    );
    team.ok(&["stop", &unnamed]);
    assert_eq!(outcomes(&["day"]), ["ada resumed".into(), format!("{unnamed} resumed")]);
    let again = &team.json(&["agents"])[0];
    assert_eq!(
        [&again["session_id"], &again["arguments"]],
        [&ada["session_id"], &json!(["--mine"])]
    );
    team.await_job(&team.send("ada", "task"), "state", "submitted");
    assert_contains(&team.ok(&["layout", "list"]), &["day", &unnamed]);
}

#[test]
fn a_stray_file_among_the_layouts_is_passed_over() {
    let team = Staffed::new();
    team.start("ada", &[]);
    team.ok(&["layout", "save"]);
    let folder = team.db.with_extension("sqlite3.agents").join("layouts");
    team.write(folder.join("default copy.json"), team.read(folder.join("default.json")));
    assert_eq!(team.json(&["layout", "list"]).as_array().unwrap().len(), 1);
    assert_eq!(team.json(&["layout", "restore"])[0]["outcome"], "already_open");
}

#[test]
fn agents_spawn_and_stop_others_only_when_the_policy_allows_it() {
    let has_tool = |mcp: &mut Mcp| mcp.tools().iter().any(|it| it["name"] == "courier_spawn_agent");
    let request = json!({"harness": "gemini", "alias": "bo", "prompt": "task"});
    let team = Staffed::new();
    let mut mcp = Mcp::codex(&team, "lead");
    assert!(!has_tool(&mut mcp));
    assert_contains(&mcp.refused("courier_spawn_agent", request.clone()), &["no tool"]);

    team.configure(&format!("[policy]\nallow_spawn = true\n{}", team.read("apps.toml")));
    assert!(has_tool(&mut mcp));
    let project = team.write("project/file", "").with_file_name("");
    let chat = ["--harness", "shell", "--workspace", project.to_str().unwrap()];
    assert!(!has_tool(&mut Mcp::start(&team, &chat)));
    let id = text(&mcp.call("courier_spawn_agent", request)["message_id"]);
    team.await_job(&id, "state", "submitted");
    assert_eq!(team.status(&id)["sender_session_id"], "lead");
    let flags = json!({"harness": "gemini", "arguments": ["--yolo"]});
    assert_contains(&mcp.refused("courier_spawn_agent", flags), &["arguments"]);
    mcp.call("courier_stop_agent", json!({"alias": "bo"}));
    assert_eq!(team.json(&["agents"]), json!([]));
}

#[test]
fn typing_stays_off_an_agent_that_has_lost_its_alias_and_one_character_gets_no_enter() {
    let team = Staffed::new();
    let id = text(&team.start("ada", &[])["id"]);
    team.ok(&["type", "ada", "2"]);
    team.ok(&["type", "ada", "3 more"]);
    until("it is sent", || team.ok(&["screen", "ada"]).contains("sent: 23 more"));
    team.ok(&["join", "other"]);
    team.ok(&["bind", "ada", "--harness", "shell", "--session", "other", "--replace"]);
    assert_contains(&team.refused(&["type", "ada", "for the other"]), &["shell/other", &id]);
    team.ok(&["stop", &id]);
    assert_eq!(team.run(&["proof", "codex", "--model", "m", "--name", "world"]).code, Some(2));
}
