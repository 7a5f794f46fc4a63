//! Output that is longer than a command may hold in memory.

use std::io::Read;
use std::process::Stdio;

use serde_json::Value;

use crate::support::Sandbox;

/// A mailbox with no worker, whose last `count` events are made up.
fn with_events(count: usize) -> Sandbox {
    let sandbox = Sandbox::joined();
    sandbox.ok(&["worker", "--stop"]);
    let sql = "WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < ?)
               INSERT INTO events (at, kind, actor, detail) SELECT 1e9, 'worker_started', 'worker', 'filler ' || i FROM n";
    rusqlite::Connection::open(&sandbox.db).unwrap().execute(sql, [count]).unwrap();
    sandbox
}

#[test]
fn events_of_several_batches_print_as_one_list() {
    let sandbox = with_events(2_500);
    let printed = sandbox.run(&["events", "--after", "0", "--json"]).stdout;
    let events: Value = serde_json::from_str(&printed).unwrap();
    assert_eq!(printed, format!("{events:#}\n"));
    let numbers: Vec<_> =
        events.as_array().unwrap().iter().map(|event| event["seq"].as_u64().unwrap()).collect();
    assert!(numbers.len() > 2_500 && numbers.iter().copied().eq(1..=numbers.len() as u64));

    let text = sandbox.run(&["events", "--after", "0"]).stdout;
    let number = |line: &str| line.split_whitespace().next().unwrap().parse::<u64>().unwrap();
    assert_eq!(text.lines().map(number).collect::<Vec<_>>(), numbers);

    assert_eq!(sandbox.run(&["events", "--after", "9999", "--json"]).stdout, "[]\n");
    assert_eq!(sandbox.run(&["events", "--after", "9999"]).stdout, "No events.\n");
}

/// The command blocks on its full pipe, so it can print a later event only if it reads as it goes.
#[test]
fn events_are_printed_before_the_rest_are_read() {
    let sandbox = with_events(20_000);
    for (alias, format) in [("late-text", &[][..]), ("late-json", &["--json"])] {
        let mut command = sandbox.command(&[&["events", "--after", "0"], format].concat());
        let mut events = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut output = events.stdout.take().unwrap();
        output.read_exact(&mut [0]).unwrap();
        sandbox.ok(&["join", alias]);
        let rest = std::io::read_to_string(output).unwrap();
        assert!(events.wait().unwrap().success() && rest.contains(alias));
    }
}
