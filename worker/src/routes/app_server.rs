//! A client of Codex's app-server, which speaks JSON-RPC: its daemon in WebSocket frames on a Unix
//! socket, and a process of our own in lines on its pipes.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

use courier_core::platform;
use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdin, ChildStdout};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;

use crate::platform::{LocalStream, connect_local, connections_at};
use crate::runtime::presence::{Presence, Present};

const EXIT_PATIENCE: Duration = Duration::from_secs(15);

/// The addresses of this process's connections, which are no sign that anyone watches a thread.
static OWN_CONNECTIONS: LazyLock<Presence<PathBuf>> = LazyLock::new(Presence::new);

pub struct AppServer {
    wire: Wire,
    last_id: u64,
    /// What came while a call awaited its reply.
    backlog: VecDeque<Value>,
    pub pid: Option<u32>,
}

enum Wire {
    Daemon { socket: Box<WebSocketStream<LocalStream>>, address: Present<PathBuf> },
    Own { process: Box<Child>, input: ChildStdin, output: Box<Lines<BufReader<ChildStdout>>> },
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
            Self::Error(code) => write!(formatter, "Codex's app-server answered with error {code}"),
            Self::Broken(cause) => {
                write!(formatter, "the connection to Codex's app-server failed: {cause}")
            }
        }
    }
}

fn broken(cause: impl ToString) -> Fault {
    Fault::Broken(cause.to_string())
}

impl AppServer {
    /// Where the daemon that all of a Codex home's terminals share listens.
    pub fn shared_socket(home: &Path) -> PathBuf {
        home.join("app-server-control").join("app-server-control.sock")
    }

    /// Whether all of the daemon's connections are this process's. Only Linux says.
    pub fn has_no_other_client(&self) -> bool {
        let Wire::Daemon { address, .. } = &self.wire else { return true };
        let own = OWN_CONNECTIONS.count(address.key());
        self.pid
            .and_then(|pid| connections_at(pid, address.key()))
            .is_some_and(|all| (1..=own).contains(&all))
    }

    /// `None` if no daemon listens there.
    pub async fn connect(socket: &Path) -> Result<Option<Self>, Fault> {
        let address = OWN_CONNECTIONS.enter(&platform::canonical(socket));
        let Ok((stream, pid)) = connect_local(address.key()).await else {
            return Ok(None);
        };
        let (socket, _) =
            tokio_tungstenite::client_async("ws://localhost/", stream).await.map_err(broken)?;
        Self::initialize(Wire::Daemon { socket: socket.into(), address }, pid).await.map(Some)
    }

    /// Runs `codex app-server`, which ends with this client.
    pub async fn start(codex: Command) -> Result<Self, Fault> {
        let mut codex = tokio::process::Command::from(codex);
        codex.arg("app-server").stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
        let mut process = Box::new(codex.spawn().map_err(broken)?);
        let pipes = process.stdin.take().zip(process.stdout.take());
        let (input, output) = pipes.ok_or_else(|| broken("it has no pipes"))?;
        let pid = process.id();
        let output = BufReader::new(output).lines().into();
        let mut server = Self::initialize(Wire::Own { process, input, output }, pid).await?;
        server.send(&json!({"method": "initialized"})).await.map(|()| server)
    }

    async fn initialize(wire: Wire, pid: Option<u32>) -> Result<Self, Fault> {
        let mut server = Self { wire, last_id: 0, backlog: VecDeque::new(), pid };
        let client = json!({"name": "courier", "version": env!("CARGO_PKG_VERSION")});
        let hello = json!({"clientInfo": client, "capabilities": {"experimentalApi": true}});
        server.call("initialize", hello).await.map(|_| server)
    }

    /// A thread has one writer, so the next process can resume it only once this one has exited.
    pub async fn close(self) {
        let Wire::Own { mut process, input, mut output } = self.wire else { return };
        drop(input);
        let exit = async {
            while let Ok(Some(_)) = output.next_line().await {}
            process.wait().await
        };
        if tokio::time::timeout(EXIT_PATIENCE, exit).await.is_err() {
            let _ = process.kill().await;
        }
    }

    pub async fn call(&mut self, method: &str, params: Value) -> Result<Value, Fault> {
        self.last_id += 1;
        self.send(&json!({"id": self.last_id, "method": method, "params": params})).await?;
        loop {
            let mut reply = self.read().await?;
            // The server's own requests, approvals among them, reuse our ids.
            if reply.get("method").is_some() {
                self.backlog.push_back(reply);
            } else if reply["id"] == self.last_id {
                return match reply.get("error") {
                    Some(error) => Err(Fault::Error(error["code"].as_i64().unwrap_or_default())),
                    None => Ok(reply["result"].take()),
                };
            }
        }
    }

    /// The server's next notification or request. A daemon's requests are not ours to answer.
    pub async fn unprompted(&mut self) -> Result<Value, Fault> {
        match self.backlog.pop_front() {
            Some(message) => Ok(message),
            None => self.read().await,
        }
    }

    pub async fn send(&mut self, message: &Value) -> Result<(), Fault> {
        match &mut self.wire {
            Wire::Daemon { socket, .. } => {
                socket.send(Message::text(message.to_string())).await.map_err(broken)
            }
            Wire::Own { input, .. } => {
                input.write_all(format!("{message}\n").as_bytes()).await.map_err(broken)?;
                input.flush().await.map_err(broken)
            }
        }
    }

    /// Null for anything but JSON.
    async fn read(&mut self) -> Result<Value, Fault> {
        let bytes = match &mut self.wire {
            Wire::Daemon { socket, .. } => socket
                .next()
                .await
                .transpose()
                .map_err(broken)?
                .map(|frame| frame.into_data().into()),
            Wire::Own { output, .. } => {
                output.next_line().await.map_err(broken)?.map(String::into_bytes)
            }
        };
        Ok(serde_json::from_slice(&bytes.ok_or_else(|| broken("it closed"))?).unwrap_or_default())
    }
}
