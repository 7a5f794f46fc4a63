//! Types the first prompt into the terminal of a host that opens no session until it gets one.

use std::path::Path;

use courier_core::Harness;

use crate::routes;

/// Returns whether it was typed, which it is only into an idle terminal with an empty composer.
pub async fn greet(harness: Harness, keeper: &Path) -> bool {
    // Boxed, so that other requests do not carry its state.
    Box::pin(routes::greet(harness, keeper)).await
}
