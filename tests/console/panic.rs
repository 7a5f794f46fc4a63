//! The binary has no way to panic on request, so this test runs the console in a copy of itself.

use std::path::Path;
use std::{env, thread};

use courier_core::Setup;
use courier_tui::{Access, Options, Signals};

use crate::support::{Sandbox, until};
use crate::terminal::Terminal;

const IS_THE_COPY: &str = "COURIER_TEST_PANICS";
const CUE: &str = "panic-now";

#[test]
fn a_panic_is_reported_on_a_restored_terminal() {
    if env::var_os(IS_THE_COPY).is_some() {
        return run_until_a_thread_panics();
    }
    let sandbox = Sandbox::new();
    let mut command = Terminal::command(&sandbox, &["--nocapture", "a_panic_is_reported"]);
    command.get_argv_mut()[0] = env::current_exe().unwrap().into();
    command.env(IS_THE_COPY, "1");
    let mut console = Terminal::start(command, 80, 24);
    console.shows(&["worker down"]);
    sandbox.write(CUE, "");
    console.ends_restored();
    console.shows(&["a planted bug", "1 passed"]);
}

fn run_until_a_thread_panics() {
    thread::spawn(|| {
        until("the console is on screen", || Path::new(CUE).exists());
        panic!("a planted bug");
    });
    let options = Options { access: Access::ReadOnly, banner: None };
    let setup = Setup::resolve(None, None).unwrap();
    let error = courier_tui::run(
        &setup,
        courier_core::client::reader(&setup).unwrap(),
        options,
        Signals::catch().unwrap(),
    )
    .unwrap_err();
    assert!(error.message.contains("hit a bug"));
}
