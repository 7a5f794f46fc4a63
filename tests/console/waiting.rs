use crate::support::{FakeKimi, Sandbox, Submit, eventually, text};
use crate::terminal::Terminal;

#[test]
fn a_wait_shows_its_state_and_time_on_a_terminal_and_leaves_only_the_result() {
    let sandbox = Sandbox::joined();
    let send = Terminal::command(&sandbox, &["send", "eng", "Build it.", "--wait"]);
    let terminal = Terminal::start(send, 60, 24);
    let task = eventually("the task is stored", || {
        sandbox.json(&["inbox", "--as", "eng"]).get(0).map(|task| text(&task["id"]))
    });
    let report = "compiling, which is said at far more length than the line has room for";
    sandbox.ok(&["progress", &task, report, "--as", "eng"]);
    terminal.shows(&["compiling", "s)"]);
    sandbox.ok(&["reply", &task, "Built.", "--as", "eng"]);
    let screen = terminal.shows(&["Built."]).output().parser.screen().contents();
    assert!(!screen.contains("Waiting for"), "{screen}");
}

#[test]
fn a_stop_says_that_it_waits_for_a_wake_in_flight() {
    let sandbox = Sandbox::new();
    let kimi = FakeKimi::start(&sandbox);
    kimi.state().submit = Submit::Hang;
    sandbox.open_session("kimi", "slow");
    sandbox.send("slow", "task");
    kimi.await_wakes(1);
    let terminal = Terminal::open(&sandbox, &["worker", "--stop"]);
    terminal.shows(&["finish its wakes"]);
    kimi.release();
    terminal.shows(&["Stopped the worker"]);
}
