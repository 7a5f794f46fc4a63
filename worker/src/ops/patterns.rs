//! Records what a run has taught, and who vouches for it.

use courier_core::model::{Attestation, NewPattern, Pattern};
use courier_core::{PatternId, Result};

use super::Call;

pub async fn record(call: &Call, pattern: NewPattern) -> Result<Pattern> {
    let key = call.key.clone();
    call.worker().write(move |tx| tx.record_pattern(&key, &pattern)).await
}

pub async fn attest(call: &Call, id: PatternId, attestation: Attestation) -> Result<Pattern> {
    let key = call.key.clone();
    call.worker().write(move |tx| tx.attest(&key, &id, &attestation)).await
}
