//! Frees an alias.

use courier_core::model::Binding;
use courier_core::{Alias, Result};

use super::Call;

/// Returns the binding as it was.
pub async fn unbind(call: &Call, alias: Alias) -> Result<Binding> {
    let actor = call.actor()?;
    let key = call.key.clone();
    call.worker().write(move |tx| tx.unbind(&key, &alias, &actor)).await
}
