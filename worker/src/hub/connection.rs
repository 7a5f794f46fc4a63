//! One connection to the hub's server, always over TLS.

use std::path::PathBuf;
use std::time::Duration;

use async_nats::{
    Client, ConnectError, ConnectErrorKind, ConnectOptions, Event, Request, ServerAddr,
};
use courier_core::hub::{AUTHORITY, HubFolder, Membership};
use courier_core::{Error, Result};

use super::Invitation;
use crate::runtime::{block_on, web};

/// In the certificate of Courier's own server, so that it holds at any address and through a tunnel.
pub const SERVER_NAME: &str = "courier-hub";
/// A machine's worker answers here, within its own account.
pub const TWIN_SUBJECT: &str = "twin";
/// Two may go unanswered, so a link that has died in silence is noticed in some fifteen seconds.
const PING_INTERVAL: Duration = Duration::from_secs(5);
const TWIN_PATIENCE: Duration = Duration::from_secs(1);

pub fn authority_in(folder: &HubFolder) -> Option<PathBuf> {
    Some(folder.path().join(AUTHORITY)).filter(|file| file.exists())
}

/// The client is of no more use once `on_loss` has been called: a new connection must set everything up again.
pub async fn open(
    membership: &Membership,
    authority: Option<PathBuf>,
    on_loss: impl Fn() + Send + Sync + 'static,
) -> Result<Client> {
    web::choose_cryptography();
    let on_event = move |event| {
        if matches!(event, Event::Disconnected | Event::Closed) {
            on_loss();
        }
        std::future::ready(())
    };
    let mut options = ConnectOptions::with_nkey(membership.seed.clone())
        .name(&membership.machine)
        .require_tls(true)
        .ignore_discovered_servers()
        .ping_interval(PING_INTERVAL)
        .max_reconnects(1)
        .event_callback(on_event);
    if let Some(file) = authority {
        options = options.add_root_certificates(file);
    }
    if membership.is_own_server {
        options = options.tls_server_name(SERVER_NAME);
    }
    let addresses = membership.addresses.iter().map(|address| format!("tls://{address}").parse());
    let addresses: Vec<ServerAddr> = addresses
        .collect::<Result<_, _>>()
        .map_err(|cause| Error::invalid(format!("the hub's address is wrong: {cause}")))?;
    options.connect(addresses).await.map_err(|cause| not_connected(membership, &cause))
}

fn not_connected(
    Membership { machine, hub, addresses, is_own_server, .. }: &Membership,
    cause: &ConnectError,
) -> Error {
    let at = addresses.join(", ");
    let is_refused = matches!(
        cause.kind(),
        ConnectErrorKind::AuthorizationViolation | ConnectErrorKind::Authentication
    );
    Error::other(match (is_refused, is_own_server) {
        (true, true) => format!(
            "the hub at {at} refuses the key of `{machine}`: it was revoked, or invited again. Get a new one with `courier hub invite {machine}` on {hub}."
        ),
        (true, false) => format!(
            "the server at {at} refuses the key of `{machine}`. Unless it was revoked, give the server what `courier hub config` prints on {hub}, and reload it twice."
        ),
        (false, true) => format!(
            "cannot reach the hub at {at}: {cause}. Check the network and the firewall, and that `courier hub start` has run on {hub} since its last boot."
        ),
        (false, false) => format!(
            "cannot reach the server at {at}: {cause}. Check the network, and its certificate."
        ),
    })
}

/// Two mailboxes under one name would share its mail at random.
pub async fn refuse_twin(client: &Client, membership: &Membership) -> Result<()> {
    match client.send_request(TWIN_SUBJECT, Request::new().timeout(Some(TWIN_PATIENCE))).await {
        Ok(_) => Err(Error::refused(format!(
            "another mailbox is connected as `{}`, and an invitation is for one. Stop that one, or get another invitation under a new name.",
            membership.machine
        ))),
        Err(_) => Ok(()),
    }
}

pub(super) fn try_out(Invitation { membership, authority }: &Invitation) -> Result<()> {
    let failed = |cause| Error::other(format!("cannot write a temporary file: {cause}"));
    let file = tempfile::NamedTempFile::new().map_err(failed)?;
    std::fs::write(&file, authority.as_deref().unwrap_or_default()).map_err(failed)?;
    let authority = authority.as_ref().map(|_| file.path().to_owned());
    block_on(async { refuse_twin(&open(membership, authority, || {}).await?, membership).await })
}
