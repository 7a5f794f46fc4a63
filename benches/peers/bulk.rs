//! Changes that touch many rows, at one size and at several times that.

use std::cell::RefCell;
use std::fs;
use std::path::Path;
use std::time::Duration;

use courier_core::mailbox::NewMessage;
use courier_core::model::{Caller, Party};
use courier_core::{MessageId, RequestKey};
use rusqlite::Connection;

use crate::fill::{Filler, agent};
use crate::report::Target::AtMost;
use crate::report::{compare, sample, state, timed};
use crate::support::Sandbox;

pub fn measure() {
    let [long, short] = [4_000, 250].map(|length| sample(5, |_| cancel_chain(length)).median());
    state("Cancelling a chain of 4,000 tasks", long, "ms", None);
    compare(
        "The same for each 1,000, to a chain of 250",
        [long / 4.0, short * 4.0],
        "ms",
        AtMost(1.25),
    );
    let [large, small] = [200_000, 20_000].map(|tasks| sample(3, |_| upgrade(tasks)).median());
    state("Upgrading 200,000 tasks from format 2", large, "ms", None);
    compare(
        "The same for each 1,000, to 20,000",
        [large / 200.0, small / 20.0],
        "ms",
        AtMost(1.25),
    );
}

/// Each task comes after the one before it, so cancelling the first fails all the others.
fn cancel_chain(length: usize) -> Duration {
    let mut filler = Filler::new();
    let chain = RefCell::new(Vec::<MessageId>::new());
    filler.write(0..length, &|tx, number| {
        let message = NewMessage {
            after: chain.borrow().last().cloned().into_iter().collect(),
            ..NewMessage::task(
                agent(0),
                format!("Step {number}"),
                Caller::asserted(Party::Operator),
            )
        };
        let id = tx.send(&RequestKey::generate(), message)?.remove(0).message.id;
        chain.borrow_mut().push(id);
        Ok(())
    });
    filler.index(length);
    let sandbox = filler.serve();
    let (took, _) = timed(|| sandbox.ok(&["cancel", chain.borrow()[0].as_str()]));
    assert_eq!(sandbox.json(&["status"])["counts"]["failed"], length - 1);
    took
}

fn upgrade(tasks: usize) -> Duration {
    let sandbox = Sandbox::new();
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored/format-2/box.sqlite3");
    sandbox.write(&sandbox.db, fs::read(stored).unwrap());
    add_finished_tasks(&Connection::open(&sandbox.db).unwrap(), tasks);
    let (took, status) = timed(|| sandbox.json(&["status"]));
    assert!(status["counts"]["completed"].as_u64().unwrap() > tasks as u64, "{status}");
    took
}

/// Adds copies of one completed task, with its wake, to a mailbox of format 2.
fn add_finished_tasks(mailbox: &Connection, count: usize) {
    let model = "SELECT min(seq) FROM messages JOIN jobs USING (seq) WHERE seq > 0 AND messages.state = 'completed'";
    let model: i64 = mailbox.query_row(model, [], |row| row.get(0)).unwrap();
    for table in ["messages", "jobs"] {
        let values = "SELECT group_concat(CASE name
                WHEN 'seq' THEN '1000 + number' WHEN 'id' THEN 'printf(''msg_%032x'', number)'
                WHEN 'body' THEN 'hex(randomblob(100))' WHEN 'result' THEN 'hex(randomblob(100))' ELSE name END)
            FROM pragma_table_info(?)";
        let values: String = mailbox.query_row(values, [table], |row| row.get(0)).unwrap();
        let copies = format!(
            "WITH RECURSIVE numbers (number) AS (SELECT 1 UNION ALL SELECT number + 1 FROM numbers WHERE number < {count})
             INSERT INTO {table} SELECT {values} FROM numbers, {table} WHERE seq = {model}"
        );
        mailbox.execute_batch(&copies).unwrap();
    }
}
