//! Machines of one hub, each a sandbox, around a real nats-server on the loopback address.

use std::ffi::OsString;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::time::Duration;

use courier_core::client::Client;
use courier_core::hub::Membership;
use courier_core::launch::Start;
use courier_core::model::{Kind, ResultKind};
use courier_core::protocol::{Inbox, Request};
use courier_core::wire::{Message, Status};
use courier_core::{Alias, MailboxPaths, Result, Setup, platform};
use courier_worker::hub::Invitation;

use super::Sandbox;

/// The one that NATS_SERVER names, or that `.ci/nats-server` has fetched.
pub fn nats_server() -> Option<PathBuf> {
    let fetched =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("target/tools/nats/usr/sbin/nats-server");
    Some(std::env::var_os("NATS_SERVER").map_or(fetched, Into::into)).filter(|it| it.is_file())
}

/// Its port lies below those that the system hands out, so that it stays free while its server restarts.
pub fn free_address() -> String {
    let addresses =
        std::iter::repeat_with(|| format!("127.0.0.1:{}", fastrand::u16(10_000..30_000)));
    addresses.take(100).find(|address| TcpListener::bind(address).is_ok()).unwrap()
}

/// The first keeps the hub.
pub fn hub_with<const N: usize>(names: [&str; N]) -> [Sandbox; N] {
    let machines = names.map(|_| Sandbox::new());
    let (server, listen) = (nats_server().unwrap(), free_address());
    machines[0].ok(&[
        "hub",
        "start",
        "--name",
        names[0],
        "--listen",
        &listen,
        "--server",
        server.to_str().unwrap(),
    ]);
    machines
        .iter()
        .zip(names)
        .skip(1)
        .for_each(|(machine, name)| join(&machines[0], machine, name));
    machines
}

#[track_caller]
pub fn join(hub: &Sandbox, machine: &Sandbox, name: &str) {
    let joined = machine.run_with(&["hub", "join", "-"], hub.ok(&["hub", "invite", name]));
    assert_eq!((joined.code, joined.stderr.as_str()), (Some(0), ""));
}

/// The nats-server that this machine's supervisor runs.
pub fn server_pid(machine: &Sandbox) -> Option<u64> {
    let folder = machine.db.with_extension("sqlite3.hub");
    let is_it = |words: &[OsString], cwd: Option<&Path>| {
        cwd == Some(&folder) && words.contains(&"--config".into())
    };
    platform::find_processes(is_it).first().map(|process| process.pid.into())
}

/// A bare connection to the hub under an invitation, with no Courier behind it.
pub struct Line {
    pub client: async_nats::Client,
}

impl Line {
    pub async fn open(hub: &Sandbox, invitation: &str) -> Result<Self, async_nats::ConnectError> {
        let Membership { addresses, seed, .. } =
            invitation.parse::<Invitation>().unwrap().membership;
        let options = async_nats::ConnectOptions::with_nkey(seed)
            .add_root_certificates(hub.db.with_extension("sqlite3.hub").join("ca.pem"))
            .tls_server_name("courier-hub")
            .no_echo();
        options.connect(&addresses[0]).await.map(|client| Self { client })
    }
}

/// A script that speaks to its worker from this process, for the runs in which starting commands would cost most.
pub struct Script {
    pub alias: Alias,
    pub client: Client,
}

impl Script {
    pub fn of(machine: &Sandbox, alias: &str) -> Self {
        let mailbox = MailboxPaths::new(&machine.db).unwrap();
        let setup = Setup { mailbox, named_config: None, program: PathBuf::new() };
        Self { alias: alias.parse().unwrap(), client: Client::new(&setup, Start::Never) }
    }

    /// Waits up to this long for mail. `read` sees each message before its delivery is confirmed, as a script's output does.
    pub fn look(&mut self, patience: Duration, read: impl FnMut(&Message)) -> Result<Vec<Message>> {
        let request = Request::Inbox {
            alias: self.alias.clone(),
            wait: true,
            seconds: Some(patience.as_secs_f64()),
        };
        let Inbox { messages, offer, .. } = self.client.request(&request)?;
        messages.iter().for_each(read);
        offer.map_or(Ok(()), |offer| self.client.request(&Request::Confirm(offer)))?;
        Ok(messages)
    }

    pub fn finish(&mut self, task: &Message, result: String) -> Result<Status> {
        assert_eq!(task.kind, Kind::Task);
        let attachments = task.attachments.iter().map(|file| file.path.clone()).collect();
        let (alias, message) = (self.alias.clone(), task.id.clone());
        self.client.request(&Request::Finish {
            alias,
            message,
            result,
            kind: ResultKind::Completed,
            attachments,
        })
    }
}
