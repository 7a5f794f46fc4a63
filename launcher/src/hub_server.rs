//! The supervisor's second charge: the `nats-server` of a machine that keeps a hub.

use std::process::Child;
use std::time::{Duration, Instant};

use courier_core::command::clean_command;
use courier_core::hub::{HubFolder, SERVER_CONFIG, SERVER_LOG, Server};
use courier_core::{MailboxPaths, Timestamp, platform};

/// A variable whose value is the hub's folder. By it, a supervisor finds the server that a killed one has left.
const MARK: &str = "COURIER_HUB";
const BETWEEN_STARTS: Duration = Duration::from_secs(2);

/// Its server ends with it.
pub struct HubServer {
    folder: HubFolder,
    running: Option<(Server, Child)>,
    started: Option<Instant>,
}

impl HubServer {
    pub fn of(mailbox: &MailboxPaths) -> Self {
        Self { folder: HubFolder::of(mailbox), running: None, started: None }
    }

    /// Starts, restarts or ends the server, so that it is as the hub's files say.
    pub fn tend(&mut self) {
        // A file that cannot be read now says nothing of what is wanted.
        let Ok(register) = self.folder.register() else { return };
        let wanted = register.and_then(|register| register.server);
        if let Some((server, child)) = &mut self.running
            && (Some(&*server) != wanted.as_ref() || !matches!(child.try_wait(), Ok(None)))
        {
            self.stop();
        }
        let has_rested = self.started.is_none_or(|at| at.elapsed() >= BETWEEN_STARTS);
        if let Some(server) = wanted.filter(|_| self.running.is_none() && has_rested) {
            self.start(server);
        }
    }

    fn start(&mut self, server: Server) {
        end_server(&self.folder);
        self.started = Some(Instant::now());
        let mut command = clean_command(&server.program);
        command
            .args(["--config", SERVER_CONFIG])
            .env(MARK, self.folder.path())
            .current_dir(self.folder.path());
        match command.spawn() {
            Ok(child) => self.running = Some((server, child)),
            Err(cause) => {
                let line = format!(
                    "{} [FTL] cannot start {}: {cause}\n",
                    Timestamp::now(),
                    server.program.display()
                );
                let _ = platform::append_to_log(&self.folder.path().join(SERVER_LOG), &line);
            }
        }
    }

    fn stop(&mut self) {
        if let Some((_, mut child)) = self.running.take() {
            end_server(&self.folder);
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

impl Drop for HubServer {
    fn drop(&mut self) {
        self.stop();
    }
}

/// Ends this hub's server, whoever has started it.
pub fn end_server(folder: &HubFolder) {
    if folder.path().exists() {
        platform::end_family(None, MARK, folder.path());
    }
}
