//! The socket on which the worker asks how the session stands, and hands it a wake.

use std::io;
use std::path::PathBuf;

use courier_core::frame;
use interprocess::local_socket::tokio::{Stream, prelude::*};
use interprocess::local_socket::{GenericFilePath, ListenerOptions};
use serde::Deserialize;
use serde_json::Value;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::sync::oneshot;

use super::{Inbox, News};
use crate::platform::private_address;

pub struct Door {
    pub address: PathBuf,
    _folder: TempDir,
}

/// The worker's request, as `routes/plugin.rs` writes it.
#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "snake_case")]
pub enum Wish {
    State,
    Wake {
        text: String,
    },
    /// Approvals go through `desk::Questions`.
    #[serde(other)]
    Other,
}

pub struct Knock {
    pub wish: Wish,
    pub reply: oneshot::Sender<Value>,
}

impl Door {
    pub fn open(inbox: Inbox) -> io::Result<Self> {
        let folder = TempDir::with_prefix("courier-")?;
        let address = private_address(folder.path());
        let listener = ListenerOptions::new()
            .name(address.as_path().to_fs_name::<GenericFilePath>()?)
            .create_tokio()?;
        tokio::spawn(async move {
            while let Ok(stream) = listener.accept().await {
                if courier_core::platform::is_own_user(stream.peer_creds()) {
                    tokio::spawn(serve(stream, inbox.clone()));
                }
            }
        });
        Ok(Self { address, _folder: folder })
    }
}

async fn serve(stream: Stream, inbox: Inbox) -> Option<()> {
    let mut lines = BufReader::new(&stream).lines();
    loop {
        let wish = serde_json::from_str(&lines.next_line().await.ok()??).ok()?;
        let (reply, answer) = oneshot::channel();
        inbox.send(News::Knock(Knock { wish, reply })).ok()?;
        (&stream).write_all(&frame::encode(&answer.await.ok()?).ok()?).await.ok()?;
    }
}
