//! A client of Codex's app-server daemon, which speaks JSON-RPC in WebSocket frames on a Unix socket.

use std::fs;
use std::path::{Path, PathBuf};

use courier_core::platform;
use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;

use crate::platform::{LocalStream, connect_local};

/// A socket's state in Linux's table.
const CONNECTED: &str = "03";

pub struct AppServer {
    socket: WebSocketStream<LocalStream>,
    last_id: u64,
    address: PathBuf,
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

    /// Whether this is the daemon's only connection. Only Linux says, by listing each under the address.
    pub fn has_no_other_client(&self) -> bool {
        let table = self.pid.and_then(|pid| fs::read(format!("/proc/{pid}/net/unix")).ok());
        let address = format!(" {}", self.address.display());
        let is_client = |row: &&str| {
            row.ends_with(&address) && row.split_whitespace().nth(5) == Some(CONNECTED)
        };
        String::from_utf8_lossy(&table.unwrap_or_default()).lines().filter(is_client).count() == 1
    }

    /// `None` if no daemon listens in this Codex home.
    pub async fn connect(home: &Path) -> Result<Option<Self>, Fault> {
        let address = platform::canonical(&Self::socket(home));
        let Ok((stream, pid)) = connect_local(&address).await else {
            return Ok(None);
        };
        let (socket, _) =
            tokio_tungstenite::client_async("ws://localhost/", stream).await.map_err(broken)?;
        let mut server = Self { socket, last_id: 0, address, pid };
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
