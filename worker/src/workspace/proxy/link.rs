//! One connection to a proxied server, from its handshake to the end of its process.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use courier_core::{locked, text};
use rmcp::model::{ProtocolVersion, Tool};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, RunningService, serve_client_with_lifecycle_and_ct,
};
use rmcp::{ClientHandler, Peer, RoleClient, ServiceError};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr};
use tokio_util::sync::CancellationToken;

use super::definitions::{Address, Definition, Program};
use super::{callable, remote};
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
        listener: impl ClientHandler + Clone,
        closed: CancellationToken,
    ) -> Result<(Self, Vec<Tool>), String> {
        let unless_opened = closed.clone().drop_guard();
        let last_words = LastWords::default();
        let connect = |lifecycle| {
            connect(&definition.address, courier, listener.clone(), lifecycle, &last_words, &closed)
        };
        let [first, second] = ways_to_open(&definition.address);
        let service = match connect(first).await {
            Err(Unopened::Refused(_)) => connect(second).await,
            opened => opened,
        };
        let service =
            service.map_err(|(Unopened::Refused(cause) | Unopened::Failed(cause))| cause)?;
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
            ServiceError::TransportSend(cause) => {
                self.last_words.after(&remote::explain(&*cause.error))
            }
            cause => cause.to_string(),
        }
    }
}

/// The specification asks for `server/discover` first. A program is offered the older handshake first all the
/// same, since some end at a request that they do not know.
fn ways_to_open(address: &Address) -> [ClientLifecycleMode; 2] {
    let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
    let discover = ClientLifecycleMode::Discover { preferred_versions };
    match address {
        Address::Url { .. } => [discover, ClientLifecycleMode::Initialize],
        Address::Program(_) => [ClientLifecycleMode::Initialize, discover],
    }
}

enum Unopened {
    /// The server has answered, and may speak another revision.
    Refused(String),
    Failed(String),
}

async fn connect<L: ClientHandler>(
    address: &Address,
    courier: &Path,
    listener: L,
    lifecycle: ClientLifecycleMode,
    last_words: &LastWords,
    closed: &CancellationToken,
) -> Result<RunningService<RoleClient, L>, Unopened> {
    let closed = closed.child_token();
    let (url, headers) = match address {
        Address::Program(program) => {
            return start(program, courier, listener, lifecycle, last_words, closed).await;
        }
        Address::Url { url, headers } => (url, headers),
    };
    let remote = remote::transport(url, headers).map_err(Unopened::Failed)?;
    serve_client_with_lifecycle_and_ct(listener, remote, lifecycle, closed).await.map_err(|cause| {
        Unopened::Refused(match cause {
            ClientInitializeError::TransportError { error, .. } => remote::explain(&*error.error),
            cause => cause.to_string(),
        })
    })
}

/// The connection owns the guard's input, so the server's processes end with it.
async fn start<L: ClientHandler>(
    program: &Program,
    courier: &Path,
    listener: L,
    lifecycle: ClientLifecycleMode,
    last_words: &LastWords,
    closed: CancellationToken,
) -> Result<RunningService<RoleClient, L>, Unopened> {
    let mut guard = spawn(program, courier).map_err(Unopened::Failed)?;
    let pipes = guard.stdout.take().map(callable::in_lines).zip(guard.stdin.take());
    let pipes = pipes.ok_or_else(|| Unopened::Failed("it has no pipes".into()))?;
    let last_words_read = tokio::spawn(last_words.clone().gather(guard.stderr.take(), guard));
    match serve_client_with_lifecycle_and_ct(listener, pipes, lifecycle, closed).await {
        Ok(service) => Ok(service),
        Err(ClientInitializeError::JsonRpcError(refusal)) => {
            Err(Unopened::Refused(format!("it refused MCP's handshake: {}", refusal.message)))
        }
        Err(_) => {
            let _ = tokio::time::timeout(LAST_WORDS_PATIENCE, last_words_read).await;
            Err(Unopened::Failed(last_words.after("it did not complete MCP's handshake")))
        }
    }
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
