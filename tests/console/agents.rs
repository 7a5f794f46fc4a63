//! Agents that Courier starts: in the console, attached, and wrapped.

use serde_json::json;

use crate::support::{Staffed, until};
use crate::terminal::Terminal;

#[test]
fn the_console_spawns_shows_and_stops_an_agent() {
    let team = Staffed::new();
    let console = Terminal::open(&team, &[]);
    console.shows(&["Sessions"]).press("4agemini\r").shows(&["Start gemini?"]);
    console.press("\ragemini\ry").shows(&["x stop"]).press("\r").shows(&["Screen", "footer"]);
    let agents = team.json(&["agents"]);
    assert_eq!(agents.as_array().unwrap().len(), 1);
    let name = agents[0]["alias"].as_str().unwrap();
    team.ok(&["type", name, "live words"]);
    console.shows(&["sent: live words"]).press("x").shows(&[&format!("Stop {name}?")]).press("y");
    until("it has stopped", || team.json(&["agents"]) == json!([]));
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
