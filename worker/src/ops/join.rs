//! Makes a session for a script, and binds the alias to it.

use courier_core::model::Binding;
use courier_core::{Alias, Result};

use super::Call;

pub async fn join(call: &Call, alias: Alias, cwd: String) -> Result<Binding> {
    let key = call.key.clone();
    call.worker().write(move |tx| tx.join(&key, &alias, &cwd)).await
}
