//! A client of Codex's app-server daemon, which speaks JSON-RPC in WebSocket frames on a Unix socket.

use std::path::{Path, PathBuf};

use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;

use crate::platform::{LocalStream, connect_local};

pub struct AppServer {
    socket: WebSocketStream<LocalStream>,
    last_id: u64,
    pub pid: Option<u32>,
}

#[derive(Debug)]
pub enum Fault {
    /// The server answered with this JSON-RPC error code.
    Error(i64),
    /// The request may have been handled.
    Broken(String),
}

impl std::fmt::Display for Fault {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Error(code) => write!(formatter, "Codex's daemon answered with error {code}"),
            Self::Broken(cause) => {
                write!(formatter, "the connection to Codex's daemon failed: {cause}")
            }
        }
    }
}

fn broken(cause: impl ToString) -> Fault {
    Fault::Broken(cause.to_string())
}

impl AppServer {
    pub fn socket(home: &Path) -> PathBuf {
        home.join("app-server-control").join("app-server-control.sock")
    }

    /// `None` if no daemon listens in this Codex home.
    pub async fn connect(home: &Path) -> Result<Option<Self>, Fault> {
        let Ok((stream, pid)) = connect_local(&Self::socket(home)).await else {
            return Ok(None);
        };
        let (socket, _) =
            tokio_tungstenite::client_async("ws://localhost/", stream).await.map_err(broken)?;
        let mut server = Self { socket, last_id: 0, pid };
        let client = json!({"name": "courier", "version": env!("CARGO_PKG_VERSION")});
        server
            .call(
                "initialize",
                json!({"clientInfo": client, "capabilities": {"experimentalApi": true}}),
            )
            .await?;
        Ok(Some(server))
    }

    pub async fn call(&mut self, method: &str, params: Value) -> Result<Value, Fault> {
        self.last_id += 1;
        let request = json!({"id": self.last_id, "method": method, "params": params});
        self.socket.send(Message::text(request.to_string())).await.map_err(broken)?;
        while let Some(frame) = self.socket.next().await {
            let Message::Text(text) = frame.map_err(broken)? else { continue };
            let mut reply: Value = serde_json::from_str(&text).unwrap_or_default();
            // The server's own requests, approvals among them, reuse our ids and are not ours to answer.
            if reply.get("method").is_none() && reply["id"] == self.last_id {
                return match reply.get("error") {
                    Some(error) => Err(Fault::Error(error["code"].as_i64().unwrap_or_default())),
                    None => Ok(reply["result"].take()),
                };
            }
        }
        Err(broken("it closed"))
    }
}
