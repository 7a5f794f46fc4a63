//! The NATS config of a hub: one account for each machine.
//!
//! A machine publishes to `to.PEER`, and that arrives in the peer's account as `in.MACHINE`. The server writes this
//! subject, so no machine can pose as another. Within one shared account it could, through a reply subject.

use courier_core::hub::{Member, Register, SERVER_LOG};
use courier_core::{MachineName, Result};

use super::public_key;

pub const CERTIFICATE: &str = "hub.pem";
pub const KEY: &str = "hub.key";
pub const STORE: &str = "data";

/// The whole config of Courier's own server, or else the accounts to add to the user's.
pub fn config(register: &Register) -> Result<String> {
    let accounts: String =
        register.members.iter().map(|(name, member)| account(name, member, register)).collect();
    let Some(server) = &register.server else {
        return Ok(format!(
            "# The server needs TLS, and JetStream with `sync_interval: always`. It sets 1.5 GB aside for each machine.\n\
             # If it has accounts already, put these among them. After a change, reload it twice.\n\
             accounts {{\n{accounts}}}\n"
        ));
    };
    // The server would otherwise refuse streams whose limits add up to more than the free disk.
    Ok(format!(
        "# `courier hub` writes this file anew at each change.
listen: {listen:?}
ping_interval: 20s
log_file: {SERVER_LOG:?}
logfile_size_limit: 4MB
logfile_max_num: 2
jetstream {{ store_dir: {STORE}, sync_interval: always, max_file_store: 200GB }}
tls {{ cert_file: {CERTIFICATE:?}, key_file: {KEY:?}, timeout: 10 }}
system_account: SYS
accounts {{
  SYS {{ users: [{{ nkey: {admin} }}] }}
{accounts}}}
",
        listen = server.listen,
        admin = public_key(&server.admin_seed)?,
    ))
}

fn account(name: &MachineName, own: &Member, register: &Register) -> String {
    let import = |(peer, Member { account, .. }): (&MachineName, &Member)| {
        format!(
            r#"      {{ service: {{ account: "{account}", subject: "in.{name}" }}, to: "to.{peer}" }}
      {{ stream: {{ account: "{account}", subject: "here" }}, prefix: "peer.{peer}" }}
"#
        )
    };
    let imports: String =
        register.members.iter().filter(|(peer, _)| *peer != name).map(import).collect();
    // Named accounts only, since the user's own server may have others.
    let peers: Vec<_> =
        register.members.values().map(|peer| format!("{:?}", peer.account)).collect();
    let peers = peers.join(", ");
    let Member { account, public_key: key } = own;
    format!(
        r#"  "{account}" {{
    jetstream: {{ max_file: 5GB }}
    users: [{{ nkey: {key} }}]
    exports: [
      {{ service: "in.*", accounts: [{peers}] }}
      {{ stream: "here", accounts: [{peers}] }}
    ]
    imports: [
{imports}    ]
  }}
"#
    )
}
