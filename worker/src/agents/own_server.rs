//! Codex in a terminal, on an app-server of its own. A keeper runs this in the host's place.
//!
//! On Codex's shared daemon a thread would outlive its agent. With no server at all, nobody could
//! ask what the thread is doing, or answer its dialogs.

use std::io;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use courier_core::agents::CODEX_SOCKET_VARIABLE;
use courier_core::{Error, Result, platform};
use tokio::process::{Child, Command};
use tokio::time::{sleep, timeout};

use crate::platform::{connect_local, termination};

const START_PATIENCE: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// Has Codex's terminal run its threads itself.
const NO_SERVER: &str = "--no-daemon";

/// Runs Codex with these arguments, among which the server's address takes the place of `--no-daemon`.
/// Returns its terminal's exit status, or `None` if a signal has asked for the end.
pub fn serve_codex(program: &Path, arguments: &[String]) -> Result<Option<ExitStatus>> {
    super::block_on(serve(program, arguments))?.map_err(|cause| Error::file("run", program, cause))
}

async fn serve(program: &Path, arguments: &[String]) -> io::Result<Option<ExitStatus>> {
    let ending = termination()?;
    let folder = tempfile::TempDir::with_prefix("courier-")?;
    let socket = folder.path().join("codex.sock");
    let address = format!("unix://{}", socket.display());
    let mut server = Command::new(program);
    server.args(["app-server", "--listen", &address]).env(CODEX_SOCKET_VARIABLE, &socket);
    let mut server =
        server.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    let process = server.id().and_then(platform::process_of);
    let terminal = async {
        // A Codex whose server does not start runs with none, and says for itself what is wrong.
        let listens = timeout(START_PATIENCE, listens(&mut server, &socket)).await == Ok(true);
        let remote = format!("--remote={address}");
        let words =
            arguments.iter().map(|word| if listens && word == NO_SERVER { &remote } else { word });
        Command::new(program).args(words).status().await.map(Some)
    };
    let status = tokio::select! {
        status = terminal => status,
        () = ending => Ok(None),
    };
    platform::end_family(process.as_ref(), CODEX_SOCKET_VARIABLE, &socket);
    status
}

async fn listens(server: &mut Child, socket: &Path) -> bool {
    while connect_local(socket).await.is_err() {
        if !matches!(server.try_wait(), Ok(None)) {
            return false;
        }
        sleep(POLL_INTERVAL).await;
    }
    true
}
