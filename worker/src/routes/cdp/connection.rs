//! One page's debugging socket. Courier uses one method of the protocol: `Runtime.evaluate`.

use std::net::SocketAddr;

use courier_core::{Error, Result};
use futures_util::{SinkExt, StreamExt};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;

pub struct Connection {
    socket: WebSocketStream<TcpStream>,
    last_id: u64,
}

fn broken(cause: impl std::fmt::Display) -> Error {
    Error::other(format!("the connection to the app's page failed: {cause}"))
}

impl Connection {
    /// It sends no `Origin` header, for which Chromium would refuse the connection.
    pub async fn open(address: SocketAddr, path: &str) -> Result<Self> {
        let stream = TcpStream::connect(address).await.map_err(broken)?;
        let handshake = tokio_tungstenite::client_async(format!("ws://{address}{path}"), stream);
        Ok(Self { socket: handshake.await.map_err(broken)?.0, last_id: 0 })
    }

    pub async fn evaluate<T: DeserializeOwned>(&mut self, script: &str) -> Result<T> {
        self.last_id += 1;
        let params = json!({"expression": script, "returnByValue": true, "awaitPromise": true});
        let request = json!({"id": self.last_id, "method": "Runtime.evaluate", "params": params});
        self.socket.send(Message::text(request.to_string())).await.map_err(broken)?;
        while let Some(frame) = self.socket.next().await {
            let Message::Text(text) = frame.map_err(broken)? else { continue };
            let reply: Value = serde_json::from_str(&text).unwrap_or_default();
            if reply["id"] == self.last_id {
                return value_of(&reply);
            }
        }
        Err(broken("it closed"))
    }
}

/// An exception or a stray value could hold a draft, so no error quotes either.
fn value_of<T: DeserializeOwned>(reply: &Value) -> Result<T> {
    if reply.get("error").is_some() {
        return Err(Error::other("the app's page was closed or loaded again"));
    }
    if reply["result"].get("exceptionDetails").is_some() {
        return Err(Error::other("Courier's script failed in the app's page"));
    }
    T::deserialize(&reply["result"]["result"]["value"])
        .map_err(|_| Error::other("the app's page gave an answer of an unknown shape"))
}
