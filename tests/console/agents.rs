//! Agents that Courier starts: in the console, attached, and wrapped.

use serde_json::json;

use crate::support::{Staffed, assert_contains, kill, until};
use crate::terminal::Terminal;

#[test]
fn the_console_spawns_shows_and_stops_an_agent() {
    let team = Staffed::new();
    let console = Terminal::open(&team, &[]);
    console.shows(&["Agents"]).press("+gemini\r").shows(&["Start gemini?"]);
    console.press("\r+gemini\ry").shows(&["x stop"]).press("\r").shows(&["Screen", "footer"]);
    let agents = team.json(&["agents"]);
    assert_eq!(agents.as_array().unwrap().len(), 1);
    let name = agents[0]["alias"].as_str().unwrap();
    team.ok(&["type", name, "live words"]);
    console.shows(&["sent: live words"]).press("x").shows(&[&format!("Stop {name}?")]).press("y");
    until("it has stopped", || team.json(&["agents"]) == json!([]));
}

#[test]
fn the_console_calls_for_a_dead_agent_resumes_it_and_attaches_to_it() {
    let team = Staffed::new();
    let agent = team.start("ada", &[]);
    team.ok(&["type", "ada", "a draft", "--no-enter"]);
    let task = team.send("ada", "task");
    let console = Terminal::open(&team, &[]);
    console.shows(&["Nothing needs you", "ada"]);
    kill(agent["process"]["pid"].as_u64().unwrap(), "KILL");
    console.shows(&["1 needs you", "! gone", "R resume"]);
    console.until("the count in the title, and the bell", |output| {
        let written = String::from_utf8_lossy(&output.bytes);
        written.contains("(1) Courier\x07") && written.replace("Courier\x07", "").contains('\x07')
    });

    console
        .press("R")
        .shows(&["Resume ada?"])
        .press("y")
        .shows(&["Nothing needs you", "t terminal"]);
    team.await_job(&task, "state", "submitted");
    console.press("t").until("the agent's screen alone", |output| {
        let screen = output.parser.screen().contents();
        screen.contains("footer") && !screen.contains("Agents")
    });
    console.press("by hand\r").shows(&["sent: by hand"]).press("\x1d").shows(&["1 Agents"]);
}

#[test]
fn a_task_is_written_on_several_lines_or_in_the_editor() {
    let team = Staffed::new();
    team.ok(&["join", "script"]);
    let editor = team.write("an editor", "printf '\\nfrom the editor\\n' >> \"$1\"");
    let mut command = Terminal::command(&team, &[]);
    command.env("EDITOR", format!("/bin/sh {editor:?}"));
    let console = Terminal::start(command, 80, 24);
    console.shows(&["script"]).press("none\ntwo\x05").shows(&["from the editor"]);
    console.press("\r").shows(&["Send to script?"]).press("y").shows(&["Sent to script"]);
    assert_contains(&team.json(&["list"]).to_string(), &[r#""one\ntwo\nfrom the editor""#]);
}

#[test]
fn conptys_way_of_encoding_keys_never_reaches_the_viewer() {
    let team = Staffed::new();
    team.start("ada", &[]);
    let terminal = Terminal::open(&team, &["attach", "ada"]);
    terminal.shows(&["footer"]).press("conpty\r").shows(&["sent: asked"]);
    assert!(!String::from_utf8_lossy(&terminal.output().bytes).contains("?9001h"));
}

#[test]
fn an_attached_terminal_drives_the_agent_and_leaves_it_running() {
    let team = Staffed::new();
    team.start("ada", &[]);
    let terminal = Terminal::open(&team, &["attach", "ada"]);
    terminal.shows(&["footer"]).press("by hand\r").shows(&["sent: by hand"]);
    terminal.resize(90, 30);
    until("the agent has the new size", || team.json(&["screen", "ada"])["columns"] == 90);
    terminal.press("\x1d").shows(&["Detached"]);
    assert_eq!(team.json(&["agents"])[0]["state"], "ready");
}

#[test]
fn a_wrapped_host_is_woken_in_its_users_terminal() {
    let team = Staffed::new();
    let terminal = Terminal::open(&team, &["run", "gemini", "--name", "ada"]);
    until("it is ready", || team.json(&["agents"])[0]["state"] == "ready");
    terminal.shows(&["footer"]).press("a draft").shows(&["> a draft"]);
    let id = team.send("ada", "task");
    team.await_job(&id, "reason", "draft");
    terminal.press("\x15").shows(&["sent: [COURIER_WAKE:"]);
    team.await_job(&id, "state", "submitted");
    terminal.press("quit\r");
    until("it has ended", || team.json(&["agents"]) == json!([]));
}
