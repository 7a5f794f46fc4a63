//! Lists and registers sessions, and finds out which have ended.

use courier_core::mailbox::{Sighting, Window};
use courier_core::model::{Binding, Endpoint, Session};
use courier_core::protocol::{Folder, Origin};
use courier_core::wire::Page;
use courier_core::{Result, SessionKey};

use super::Call;
use crate::routes::liveness;

const MOST_LISTED: usize = 100;

pub struct Listed {
    /// The newest first.
    pub sessions: Page<Session>,
    pub bindings: Vec<Binding>,
}

pub async fn list(call: &Call) -> Result<Listed> {
    refresh(call).await?;
    call.worker().read(|view| {
        Ok(Listed {
            sessions: view.sessions(Window::first(MOST_LISTED))?,
            bindings: view.bindings()?,
        })
    })
}

/// Marks the sessions whose host has ended as offline.
pub async fn refresh(call: &Call) -> Result<()> {
    liveness::refresh(call.worker()).await
}

/// Finds the host in which the calling hook or relay runs.
pub async fn locate(call: &Call, origin: &Origin) -> Result<Endpoint> {
    liveness::endpoint_of(origin, call.config_file()).await
}

/// Registers a session that its host has named in a tool call. It can then send and be bound, even
/// if the host does not run Courier's hooks.
pub async fn register(
    call: &Call,
    session: SessionKey,
    endpoint: &Endpoint,
    folder: &str,
) -> Result<()> {
    let known = call.worker().read(|view| view.session(&session))?;
    if known.is_some_and(|known| known.online && known.endpoint.host == endpoint.host) {
        return Ok(());
    }
    let sighting = Sighting {
        title: None,
        folder: Some(Folder::Guess(folder.to_owned())),
        endpoint: Some(endpoint.clone()),
    };
    call.worker().write_unsynced(move |tx| tx.see_session(&session, &sighting)).await
}
