//! The parts of the worker that differ between systems.

pub use system::{LocalStream, connect_local, termination};

#[cfg(unix)]
mod system {
    use std::io;
    use std::path::Path;

    use tokio::signal::unix::{SignalKind, signal};

    pub type LocalStream = tokio::net::UnixStream;

    /// Connects to another program's socket, and says which process listens on it.
    pub async fn connect_local(path: &Path) -> io::Result<(LocalStream, Option<u32>)> {
        // The link may be longer than a socket address can be; its target is not.
        let stream = LocalStream::connect(std::fs::canonicalize(path)?).await?;
        let pid = stream.peer_cred()?.pid().and_then(|pid| pid.try_into().ok());
        Ok((stream, pid))
    }

    /// Listens from the call on, and completes at the first request to end.
    pub fn termination() -> io::Result<impl Future<Output = ()>> {
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut hang_up = signal(SignalKind::hangup())?;
        Ok(async move {
            tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {}, _ = hang_up.recv() => {} }
        })
    }
}

#[cfg(windows)]
mod system {
    use std::io;
    use std::path::Path;

    use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close};

    pub type LocalStream = tokio::net::TcpStream;

    /// tokio has no Unix sockets on Windows, so the routes that need one give way to the next.
    pub async fn connect_local(_path: &Path) -> io::Result<(LocalStream, Option<u32>)> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// Listens from the call on, and completes at the first request to end.
    pub fn termination() -> io::Result<impl Future<Output = ()>> {
        let (mut interrupt, mut quit, mut close) = (ctrl_c()?, ctrl_break()?, ctrl_close()?);
        Ok(async move {
            tokio::select! { _ = interrupt.recv() => {}, _ = quit.recv() => {}, _ = close.recv() => {} }
        })
    }
}
