//! Serving a relay with an rmcp service only while it has calls under way.
//!
//! A service keeps some 30 kB of queues, and nearly all relays are idle nearly all the time.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{JsonRpcMessage, RequestId};
use rmcp::service::{RxJsonRpcMessage, TxJsonRpcMessage, serve_directly};
use rmcp::transport::Transport;
use rmcp::{RoleServer, ServerHandler};
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio::time::timeout;
use tokio_util::task::TaskTracker;

/// How long a service waits for another call. Starting one takes microseconds.
const LINGER: Duration = Duration::from_millis(10);

/// Returns when the connection ends. The server must send nothing but answers and their progress.
pub async fn serve(server: impl ServerHandler, connection: impl Transport<RoleServer> + 'static) {
    let (server, connection) = (Arc::new(server), Arc::new(Mutex::new(connection)));
    let mut greeting = None;
    loop {
        // The last burst gives the connection back as its service ends.
        let mut connection = connection.clone().lock_owned().await;
        let Some(first) = connection.receive().await else { return };
        let burst = Burst {
            connection,
            first: Some(first),
            unanswered: HashSet::new(),
            writes: TaskTracker::new(),
        };
        let service = serve_directly(server.clone(), burst, greeting.take());
        let peer = service.peer().clone();
        let _ = service.waiting().await;
        greeting = peer.peer_info().as_deref().cloned();
    }
}

/// A connection that seems to end once all of its calls are answered and no other has followed.
struct Burst<T> {
    connection: OwnedMutexGuard<T>,
    first: Option<RxJsonRpcMessage<RoleServer>>,
    /// A cancelled call stays here, and so keeps its service for good. A service that was ending would wait for that
    /// call's handler, and the next call with it.
    unanswered: HashSet<RequestId>,
    /// A service that is ending gives up on answers that a slow host has not taken.
    writes: TaskTracker,
}

impl<T: Transport<RoleServer>> Burst<T> {
    async fn follow_up(&mut self) -> Option<RxJsonRpcMessage<RoleServer>> {
        if self.unanswered.is_empty() && self.writes.is_empty() {
            timeout(LINGER, self.connection.receive()).await.ok()?
        } else {
            self.connection.receive().await
        }
    }
}

impl<T: Transport<RoleServer>> Transport<RoleServer> for Burst<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        message: TxJsonRpcMessage<RoleServer>,
    ) -> impl Future<Output = Result<(), Self::Error>> + Send + 'static {
        let answered = match &message {
            JsonRpcMessage::Response(response) => Some(&response.id),
            JsonRpcMessage::Error(error) => error.id.as_ref(),
            _ => None,
        };
        answered.map(|id| self.unanswered.remove(id));
        self.writes.track_future(self.connection.send(message))
    }

    /// The service calls this anew whenever a write begins or ends.
    async fn receive(&mut self) -> Option<RxJsonRpcMessage<RoleServer>> {
        let message = match self.first.take() {
            Some(first) => first,
            None => self.follow_up().await?,
        };
        if let JsonRpcMessage::Request(request) = &message {
            self.unanswered.insert(request.id.clone());
        }
        Some(message)
    }

    async fn close(&mut self) -> Result<(), Self::Error> {
        Ok(())
    }
}
