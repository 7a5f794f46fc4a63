//! An agent asks for a stored message's wake. One that may have gone out is never repeated.

use courier_core::model::WakeOptions;
use courier_core::wire::Status;
use courier_core::{MessageId, Result};

use super::Call;

pub struct Dispatch {
    pub message: MessageId,
    /// The policy's default if absent.
    pub priority: Option<bool>,
    pub allow_busy_navigation: bool,
}

pub async fn dispatch(call: &Call, request: Dispatch) -> Result<Status> {
    let actor = call.sender()?.party;
    let id = call.whole_id(request.message)?;
    let wake = WakeOptions {
        priority: call.config()?.policy.priority(request.priority),
        allow_busy_navigation: request.allow_busy_navigation,
    };
    let key = call.key.clone();
    call.worker().write(move |tx| tx.dispatch(&key, &id, wake, &actor)).await
}
