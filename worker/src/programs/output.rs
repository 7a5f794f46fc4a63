//! Waiting for a guarded command, and keeping the start and the end of what it prints.

use std::collections::VecDeque;
use std::pin::pin;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Child;
use tokio::time::timeout;

const GUARD_PATIENCE: Duration = Duration::from_secs(10);
/// A process that the guard could not end may hold the pipes for ever.
const PIPE_PATIENCE: Duration = Duration::from_secs(2);

pub struct Ran {
    /// `None` if it was ended before it had finished.
    pub code: Option<i32>,
    pub stdout: Output,
    pub stderr: Output,
}

pub struct Output {
    /// So much is kept from the start, and so much from the end.
    kept_bytes: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    dropped: usize,
}

/// Runs until the command exits or `stop` completes. Dropping this closes the guard's input, which ends the command too.
pub async fn collect(mut guard: Child, kept_bytes: usize, stop: impl Future<Output = ()>) -> Ran {
    let [mut stdout, mut stderr] = [(); 2].map(|()| Output {
        kept_bytes,
        head: Vec::new(),
        tail: VecDeque::new(),
        dropped: 0,
    });
    let code = {
        let mut reading = pin!(futures_util::future::join(
            stdout.read(guard.stdout.take()),
            stderr.read(guard.stderr.take())
        ));
        let mut ending = pin!(end(&mut guard, stop));
        tokio::select! {
            _ = &mut reading => ending.await,
            code = &mut ending => timeout(PIPE_PATIENCE, reading).await.map_or(code, |_| code),
        }
    };
    Ran { code, stdout, stderr }
}

async fn end(guard: &mut Child, stop: impl Future<Output = ()>) -> Option<i32> {
    let lifeline = guard.stdin.take();
    tokio::select! {
        status = guard.wait() => return Some(status.ok().and_then(|status| status.code()).unwrap_or(-1)),
        () = stop => drop(lifeline),
    }
    if timeout(GUARD_PATIENCE, guard.wait()).await.is_err() {
        let _ = guard.start_kill();
    }
    None
}

impl Output {
    async fn read(&mut self, pipe: Option<impl AsyncRead + Unpin>) {
        let Some(mut pipe) = pipe else { return };
        let mut buffer = vec![0; 64 * 1024];
        while let Ok(count @ 1..) = pipe.read(&mut buffer).await {
            let (head, tail) =
                buffer[..count].split_at(count.min(self.kept_bytes - self.head.len()));
            self.head.extend(head);
            self.tail.extend(tail);
            let excess = self.tail.len().saturating_sub(self.kept_bytes);
            self.tail.drain(..excess);
            self.dropped += excess;
            // A flood of output must not keep the worker from its mail.
            tokio::task::yield_now().await;
        }
    }

    pub fn is_cut(&self) -> bool {
        self.dropped > 0
    }

    pub fn text(mut self) -> String {
        if self.is_cut() {
            self.head.extend(format!("\n[{} bytes left out]\n", self.dropped).bytes());
        }
        self.head.extend(self.tail);
        String::from_utf8_lossy(&self.head).into_owned()
    }
}
