//! Tests of the mailbox itself, on a clock that they move.
//!
//! The model test runs random histories (`history.rs`) on a real mailbox and on a small model
//! (`model.rs`), and after every step checks that the two agree and that the promises hold (`promises.rs`).

mod costs;
mod history;
mod model;
mod promises;

use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tempfile::TempDir;

use self::history::{Step, Who, World};
use self::model::Model;
use super::{Durability, Mailbox, Tx};
use crate::{MailboxPaths, RequestKey, Result, Timestamp};

/// A mailbox whose time stands still until the test moves it.
struct Office {
    mailbox: Mailbox,
    paths: MailboxPaths,
    now: Timestamp,
    _folder: TempDir,
}

impl Office {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let paths = MailboxPaths::new(&folder.path().join("box")).unwrap();
        Self {
            mailbox: Mailbox::open(&paths).unwrap(),
            paths,
            now: Timestamp(2e9),
            _folder: folder,
        }
    }

    fn advance(&mut self, time: Duration) {
        self.now = self.now.after(time);
    }

    /// Commits one change.
    fn write<T>(&mut self, change: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        let mut outcome = None;
        self.mailbox.commit_at(self.now, Durability::Unsynced, |batch| {
            outcome = Some(batch.apply(change));
        })?;
        outcome.unwrap()
    }
}

fn run(steps: &[Step]) {
    let mut office = Office::new();
    let mut world = office.write(World::set_up).unwrap();
    let mut model = Model::new();
    let opening = Step::Send {
        from: Who::Operator,
        alias: 0,
        dispatch: true,
        deadline: false,
        ack: false,
        after: None,
    };
    for step in [opening].iter().chain(steps) {
        if !model.can_happen(step) {
            continue;
        }
        if let Step::Wait(time) = step {
            office.advance(*time);
        }
        let is_foreseen = model.foresees(step);
        let allowed = model.apply(step);
        let key = RequestKey::generate();
        // A client that loses its reply repeats the request, and that must change nothing.
        for _ in 0..=u8::from(step.is_a_request()) {
            let outcome = office.write(|tx| world.apply(tx, &key, step));
            assert!(!is_foreseen || outcome.is_ok() == allowed, "{step:?}: {outcome:?}");
        }
        office.write(|tx| promises::check_all(tx, &world, &model)).unwrap();
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: std::env::var("COURIER_FUZZ").map_or(1, |times| times.parse().unwrap()) * 200,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_mailbox_follows_the_model_and_keeps_its_promises(
        steps in prop::collection::vec(history::step(), 1..70)
    ) {
        run(&steps);
    }
}
