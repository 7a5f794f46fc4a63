//! One connection to a proxied server, from its handshake to the end of its process.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use courier_core::{locked, text};
use rmcp::model::Tool;
use rmcp::service::{RunningService, serve_client_with_ct};
use rmcp::{ClientHandler, Peer, RoleClient, ServiceError};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr};
use tokio_util::sync::CancellationToken;

use super::definitions::{Address, Definition, Program};
use super::remote::Remote;
use crate::programs::guard::Job;

const LAST_WORDS_BYTES: usize = 400;
const LAST_WORDS_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Link {
    pub peer: Peer<RoleClient>,
    /// Cancelled when the connection has ended, and to end it.
    pub closed: CancellationToken,
    last_words: LastWords,
}

/// The end of what the server wrote to stderr, which is where it says why it stopped.
#[derive(Clone, Default)]
struct LastWords(Arc<Mutex<Vec<u8>>>);

impl Link {
    pub async fn open(
        definition: &Definition,
        courier: &Path,
        listener: impl ClientHandler,
        closed: CancellationToken,
    ) -> Result<(Self, Vec<Tool>), String> {
        let unless_opened = closed.clone().drop_guard();
        let last_words = LastWords::default();
        let service = match &definition.address {
            Address::Program(program) => {
                start(program, courier, listener, &last_words, &closed).await?
            }
            Address::Url { url, headers } => {
                let remote = Remote::new(url, headers, definition.patience);
                serve_client_with_ct(listener, remote, closed.clone())
                    .await
                    .map_err(|cause| cause.to_string())?
            }
        };
        let link = Self { peer: service.peer().clone(), closed: closed.clone(), last_words };
        tokio::spawn(async move {
            let _ = service.waiting().await;
            closed.cancel();
        });
        let offers_tools =
            link.peer.peer_info().is_none_or(|info| info.capabilities.tools.is_some());
        let tools = match offers_tools {
            true => link.peer.list_all_tools().await.map_err(|cause| link.explain(&cause))?,
            false => Vec::new(),
        };
        unless_opened.disarm();
        Ok((link, tools))
    }

    pub fn explain(&self, cause: &ServiceError) -> String {
        match cause {
            ServiceError::TransportClosed => self.last_words.after("it ended"),
            ServiceError::TransportSend(cause) => self.last_words.after(&cause.error.to_string()),
            cause => cause.to_string(),
        }
    }
}

/// The connection owns the guard's input, so the server's processes end with it.
async fn start<L: ClientHandler>(
    program: &Program,
    courier: &Path,
    listener: L,
    last_words: &LastWords,
    closed: &CancellationToken,
) -> Result<RunningService<RoleClient, L>, String> {
    let mut guard = spawn(program, courier)?;
    let pipes = guard.stdout.take().zip(guard.stdin.take()).ok_or("it has no pipes")?;
    let last_words_read = tokio::spawn(last_words.clone().gather(guard.stderr.take(), guard));
    let service = serve_client_with_ct(listener, pipes, closed.clone()).await;
    if service.is_err() {
        let _ = tokio::time::timeout(LAST_WORDS_PATIENCE, last_words_read).await;
    }
    service.map_err(|_| last_words.after("it did not complete MCP's handshake"))
}

fn spawn(
    Program { command, arguments, variables, folder }: &Program,
    courier: &Path,
) -> Result<Child, String> {
    let path = variables.get("PATH").map(Into::into).or_else(|| std::env::var_os("PATH"));
    // This also finds the .cmd that npx is on Windows.
    let program = which::which_in(command, path, folder).map_err(|_| {
        format!("there is no program `{command}` on the worker's PATH; give its full path")
    })?;
    let job = Job::Server { program, arguments: arguments.clone() };
    let mut guard = job.command(courier).map_err(|cause| cause.message)?;
    guard
        .envs(variables)
        .current_dir(folder)
        .spawn()
        .map_err(|cause| format!("{cause}, in {}", folder.display()))
}

impl LastWords {
    async fn gather(self, stderr: Option<ChildStderr>, mut guard: Child) {
        let Some(mut stderr) = stderr else { return };
        let mut buffer = vec![0; 4096];
        while let Ok(count @ 1..) = stderr.read(&mut buffer).await {
            let mut words = locked(&self.0);
            words.extend(&buffer[..count]);
            let excess = words.len().saturating_sub(LAST_WORDS_BYTES);
            words.drain(..excess);
        }
        let _ = guard.wait().await;
    }

    fn after(&self, cause: &str) -> String {
        match text::one_line(&String::from_utf8_lossy(&locked(&self.0))).as_str() {
            "" => cause.to_owned(),
            words => format!("{cause} (its last words: {words})"),
        }
    }
}
