//! Blocking until something holds that nothing announces.

use std::thread;
use std::time::{Duration, Instant};

/// Looks at once, and then after every `pause`. `None` if `patience` ran out first.
pub fn until<T>(
    patience: Duration,
    pause: Duration,
    mut look: impl FnMut() -> Option<T>,
) -> Option<T> {
    let began = Instant::now();
    loop {
        match look() {
            None if began.elapsed() < patience => thread::sleep(pause),
            found => return found,
        }
    }
}

/// Like [`until`], for a condition that can fail to be read. Returns whether it came to hold.
pub fn until_true<E>(
    patience: Duration,
    pause: Duration,
    mut holds: impl FnMut() -> Result<bool, E>,
) -> Result<bool, E> {
    until(patience, pause, || Some(holds()).filter(|held| !matches!(held, Ok(false))))
        .unwrap_or(Ok(false))
}
