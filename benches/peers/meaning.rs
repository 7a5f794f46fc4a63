//! Search with the real model, among 100,000 records.

use serde_json::Value;

use crate::fill::filled;
use crate::peer::run;
use crate::report::Target::AtMost;
use crate::report::{sample, state};

pub fn measure() {
    let sandbox = filled(100_000, 100);
    sandbox.ok(&["model", "get", "--folder", &std::env::var("MODEL").unwrap()]);
    sandbox.ok(&["worker", "--stop"]);
    // The model would take over an hour to read them all, and a search costs the same whatever the vectors are.
    let mailbox = rusqlite::Connection::open(&sandbox.db).unwrap();
    mailbox.execute("UPDATE meanings SET vector = randomblob(384)", []).unwrap();
    mailbox.close().unwrap();
    let search = |number: usize| {
        let query = format!("why is the pause between tries never cleared in task {number}");
        let (took, printed) = run(&mut sandbox.command(&["search", "--all", "--json", &query]), "");
        assert_eq!(serde_json::from_str::<Vec<Value>>(&printed).unwrap().len(), 10);
        took
    };
    state("The first search, which loads the model", search(0).as_secs_f64() * 1e3, "ms", None);
    let times = sample(50, search);
    state(
        "`courier search` with the model, at 100,000 records",
        times.median(),
        "ms",
        Some(AtMost(150.0)),
    );
}
