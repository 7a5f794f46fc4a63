//! Opening the console, watching it, and leaving it.

use serde_json::json;

use crate::support::{Sandbox, assert_contains, kill};
use crate::terminal::{Output, Terminal};

fn with_messages(bodies: &[&str]) -> (Sandbox, Vec<String>) {
    let sandbox = Sandbox::new();
    sandbox.ok(&["join", "script"]);
    let ids = bodies.iter().map(|body| sandbox.send("script", body)).collect();
    (sandbox, ids)
}

fn has_written(output: &Output, text: &str) -> bool {
    String::from_utf8_lossy(&output.bytes).contains(text)
}

#[test]
fn without_a_terminal_it_points_to_status() {
    assert_contains(&Sandbox::new().refused(&[]), &["courier status"]);
}

#[test]
fn it_opens_with_no_worker_starts_none_and_follows_one_that_comes_and_goes() {
    let sandbox = Sandbox::new();
    let mut console = Terminal::open(&sandbox, &[]);
    console.shows(&["worker down"]).press("2431?").shows(&["Help"]).press("q4");
    assert!(!sandbox.db.parent().unwrap().exists());

    sandbox.ok(&["join", "script"]);
    sandbox.send("script", "The first task.");
    console.shows(&["worker running", "1 queued", "The first task."]);
    sandbox.kill_worker();
    console.shows(&["worker down", "The first task."]);
    sandbox.send("script", "The second task.");
    console.shows(&["worker running", "2 queued", "The second task."]).press("q");
    console.ends_restored();
}

#[test]
fn signals_and_control_c_restore_the_terminal() {
    let sandbox = Sandbox::new();
    // Windows has no signal that one process can send another and that it can catch.
    let signals = if cfg!(windows) { &[][..] } else { &["TERM", "INT", "HUP"] };
    for signal in signals.iter().map(Some).chain([None]) {
        let mut console = Terminal::open(&sandbox, &[]);
        console.shows(&["Courier"]);
        match signal {
            Some(signal) => kill(console.pid().into(), signal),
            None => _ = console.press("/\x03"),
        }
        console.ends_restored();
    }
}

#[test]
fn the_mouse_selects_and_a_key_copies_the_id() {
    let (sandbox, ids) = with_messages(&["one", "two", "three"]);
    let console = Terminal::open(&sandbox, &[]);
    console.shows(&["3 queued"]).mouse(0, 38, 4).shows(&["newest first", &ids[2]]);
    console.mouse(0, 10, 8).shows(&["3 of 3", &ids[0]]);
    console.mouse(64, 10, 8).shows(&["2 of 3", &ids[1]]);
    console.press("\x1b[A").shows(&["1 of 3"]).press("1y").shows(&["Copied script"]);
    console.until("OSC 52", |output| has_written(output, "\x1b]52;c;c2NyaXB0"));
}

#[test]
fn a_resize_lays_the_panes_out_again() {
    let (sandbox, _) = with_messages(&["one"]);
    let console = Terminal::open(&sandbox, &[]);
    console.shows(&["Agents"]).press("2").shows(&["RELEASED BY"]).resize(200, 60);
    console.shows(&["RELEASED BY", "LAST ERROR", "TASK", "STATE"]).resize(30, 8);
    console.shows(&["Courier needs"]);
}

#[test]
fn hostile_text_is_shown_and_not_obeyed_here_or_in_any_table() {
    let hostile = "\x1b]0;owned\x07\u{202e}文";
    let spelled = r"\u{1b}]0;owned\u{7}\u{202e}文";
    let (sandbox, ids) = with_messages(&[hostile]);
    sandbox.hook("kimi", "titled", "SessionStart", json!({"session_title": hostile}));
    let console = Terminal::open(&sandbox, &[]);
    console.shows(&["Held"]).press("4").shows(&["TASK", spelled]);
    console.press("1G").shows(&["titled", "STATE", spelled]);
    let output = console.output();
    assert!(!has_written(&output, "\x1b]0;owned") && !has_written(&output, "\u{202e}"));
    for args in [&["list"][..], &["sessions"], &["status", &ids[0]]] {
        assert_contains(&sandbox.ok(args), &[spelled]);
    }
}

#[test]
fn no_color_drops_every_colour_and_keeps_the_selection() {
    let (sandbox, _) = with_messages(&["one"]);
    let mut command = Terminal::command(&sandbox, &[]);
    command.env("NO_COLOR", "1");
    let console = Terminal::start(command, 80, 24);
    console.shows(&["Agents"]).press("2").shows(&["~ no listener", "q quit"]);
    let screen = console.output().parser.screen().clone();
    let mut cells = (0..24).flat_map(|row| (0..80).map(move |column| (row, column)));
    assert!(
        cells
            .all(|(row, column)| screen.cell(row, column).unwrap().fgcolor()
                == vt100::Color::Default)
    );
    assert!(screen.cell(5, 10).unwrap().inverse());
}

#[test]
fn a_search_ranks_patterns_with_the_mail_and_a_failed_memory_is_held() {
    let sandbox = Sandbox::new();
    sandbox.configure("[memory]\nactor = 'ada'\npresence = 'ada/main'\nzone = 'work'");
    sandbox.ok(&["join", "eng"]);
    sandbox.send("eng", "Mend the cache, and then look at all of the other things too.");
    sandbox.send("eng", "Something else.");
    sandbox.ok(&[
        "patterns",
        "record",
        "Warm the cache.",
        "--outcome",
        "success",
        "--author",
        "lead",
    ]);
    sandbox.ok(&["memory", "remember", "a fact"]);
    sandbox.ok(&["memory", "drain"]);
    let console = Terminal::open(&sandbox, &[]);
    console.shows(&["1 needs you"]).press("2").shows(&[
        "memory pending",
        "Musubi has no address",
        "1 of 3",
    ]);
    console.press("j").shows(&["2 of 3"]).press("4/cach\r");
    console.shows(&["best match first", "1 of 2", "▸ ◆ pattern", "Mend the cache"]);
}

#[test]
#[cfg(unix)]
fn a_suspended_worker_is_never_shown_as_down() {
    let (sandbox, _) = with_messages(&[]);
    let console = Terminal::open(&sandbox, &[]);
    console.shows(&["worker running"]);
    let pid = sandbox.worker_pid().unwrap();
    kill(pid, "STOP");
    console.shows(&["not answering"]);
    // It gives up only after the console's own question is older than a command's patience.
    let said = sandbox.refused(&["send", "script", "task"]);
    kill(pid, "CONT");
    assert_contains(&said, &["not answering"]);
    console.shows(&["worker running"]);
    assert!(!has_written(&console.output(), "down"));
}

#[test]
fn a_search_of_the_receipts_goes_by_meaning_too() {
    let sandbox = Sandbox::joined();
    for body in ["Mend the upload", "Tidy the docs"] {
        sandbox.ok(&["cancel", &sandbox.send("eng", body)]);
    }
    crate::support::toy_model(&sandbox, "toy", &[&["upload", "transfer"], &["docs"]]);
    sandbox.ok(&["model", "get", "--folder", "toy"]);
    sandbox.ok(&["search", "upload"]);
    let console = Terminal::open(&sandbox, &[]);
    console.press("4").shows(&["Mend the upload", "Tidy the docs"]);
    console.press("/transfer\r").until("only the upload is left", |output| {
        let screen = output.parser.screen().contents();
        screen.contains("/transfer")
            && screen.contains("Mend the upload")
            && !screen.contains("Tidy")
    });
}
