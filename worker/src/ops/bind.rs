//! Binds an alias to one exact session.

use courier_core::model::{Binding, Party};
use courier_core::protocol::BindRequest;
use courier_core::{Result, SessionKey};

use super::{Call, Who};
use crate::routes::liveness;

/// A person may give the session's name, or the start of its id. An agent must give the whole id.
pub async fn bind(call: &Call, mut request: BindRequest) -> Result<Binding> {
    let worker = call.worker();
    let actor = call.actor()?;
    if !matches!(call.who, Who::Tool(_)) {
        let SessionKey { harness, session_id } = &request.session;
        request.session = worker.read(|view| view.resolve_session(Some(*harness), session_id))?;
    }
    // Neither the operator's session nor the operator's name is a chat client's to give away.
    call.refuse_operator_to_chat(&Party::from(&request.session))?;
    call.refuse_operator_to_chat(&Party::script(&request.alias))?;
    liveness::refreshed(worker, &request.session).await?;
    let key = call.key.clone();
    worker.write(move |tx| tx.bind(&key, &request, &actor)).await
}
