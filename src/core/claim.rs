//! How a worker or a keeper is found: by a lock and a socket, which it puts back if they go.

use std::path::PathBuf;
use std::{fs, io};

use interprocess::local_socket::ListenerOptions;

use crate::lock::HeldLock;
use crate::{Error, MailboxPaths, Result, platform};

/// The right to listen at an address. Whoever holds the lock owns the socket's name.
pub struct Claim {
    address: MailboxPaths,
    lock: HeldLock,
    /// `None` until it listens, and where a socket is not a file.
    socket: Option<SocketFile>,
}

struct SocketFile {
    path: PathBuf,
    identity: Option<(u64, u64)>,
}

impl SocketFile {
    fn is_in_place(&self) -> bool {
        self.identity.is_some() && platform::file_identity(&self.path) == self.identity
    }
}

impl Claim {
    pub fn new(address: &MailboxPaths, lock: HeldLock) -> Self {
        Self { address: address.clone(), lock, socket: None }
    }

    /// Opens a new socket in place of any other.
    /// `create` chooses between a blocking listener and an async one.
    pub fn listen<L>(
        &mut self,
        create: impl FnOnce(ListenerOptions<'static>) -> io::Result<L>,
    ) -> Result<L> {
        let address = self.address.database();
        // By default a listener removes its name when it is dropped, even if that is another's by then.
        let listener = platform::listener_options(&self.address)
            .and_then(|options| create(options.reclaim_name(false)))
            .map_err(|cause| Error::file("open a socket for", address, cause))?;
        self.socket = platform::socket_file(&self.address)
            .map(|path| SocketFile { identity: platform::file_identity(&path), path });
        Ok(listener)
    }

    /// Takes the lock again if its file has gone. Returns a new listener if the socket has gone.
    pub fn restore<L>(
        &mut self,
        create: impl FnOnce(ListenerOptions<'static>) -> io::Result<L>,
    ) -> Result<Option<L>> {
        if !self.lock.renew()? {
            let address = self.address.database().display();
            return Err(Error::other(format!("another Courier has taken the lock of {address}")));
        }
        if self.has_socket() { Ok(None) } else { self.listen(create).map(Some) }
    }

    /// False once the lock's file or the socket has been removed or replaced.
    pub fn is_in_place(&self) -> bool {
        self.lock.is_in_place() && self.has_socket()
    }

    fn has_socket(&self) -> bool {
        self.socket.as_ref().is_none_or(SocketFile::is_in_place)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if let Some(socket) = self.socket.as_ref().filter(|_| self.is_in_place()) {
            // A socket that stays does no harm: the next holder of the lock replaces it.
            let _ = fs::remove_file(&socket.path);
        }
    }
}
