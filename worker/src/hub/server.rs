//! Courier's own `nats-server`: finding it, its files, and telling it of a change. The supervisor runs it.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::str::FromStr;
use std::time::Duration;

use courier_core::command::clean_command;
use courier_core::hub::{
    AUTHORITY, HubFolder, Member, Membership, Register, SERVER_CONFIG, SERVER_LOG, no_hub,
};
use courier_core::{Error, Result, absolute, platform, poll, text};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use super::accounts::{self, CERTIFICATE, KEY, STORE};
use super::connection::{self, SERVER_NAME};
use crate::runtime::block_on;

/// Earlier ones refuse `sync_interval`, or can lose a stream in a crash.
const OLDEST_VERSION: [u32; 3] = [2, 10, 27];
const USUAL_PORT: u16 = 4222;
/// Debian puts the server where only root's PATH leads.
const OTHER_FOLDERS: [&str; 2] = ["/usr/sbin", "/usr/local/sbin"];
const START_PATIENCE: Duration = Duration::from_secs(20);
const HOW_TO_GET: &str = "Install 2.10.27 or later: `apt install nats-server` on Debian 13 or later, `brew install nats-server`, \
    `scoop install nats-server`, or an archive from https://github.com/nats-io/nats-server/releases. --server names one that is not on PATH.";

/// HOST:PORT. The port may be left out.
#[derive(Clone, Debug)]
pub struct Address {
    host: String,
    port: u16,
}

impl FromStr for Address {
    type Err = Error;

    fn from_str(given: &str) -> Result<Self> {
        let given = given.strip_prefix("nats://").or(given.strip_prefix("tls://")).unwrap_or(given);
        let (host, port) = match given.rsplit_once(':').filter(|_| !given.ends_with(']')) {
            Some((host, port)) => (host, port.parse().ok().filter(|port| *port > 0)),
            None => (given, Some(USUAL_PORT)),
        };
        let address = port.map(|port| Self { host: host.to_owned(), port });
        let is_a_name = !host.is_empty()
            && host.bytes().all(|it| it.is_ascii_alphanumeric() || b".-_".contains(&it));
        address.filter(|it| is_a_name || (host.starts_with('[') && it.ip().is_some())).ok_or_else(|| {
            Error::invalid("an address is HOST:PORT, such as build.example:4222, 10.0.0.5:4222 or [::1]:4222")
        })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.host, self.port)
    }
}

impl Address {
    /// Where this machine reaches a server that listens here.
    pub(super) fn seen_from_here(self) -> Self {
        match self.ip().filter(IpAddr::is_unspecified) {
            Some(IpAddr::V4(_)) => Self { host: Ipv4Addr::LOCALHOST.to_string(), ..self },
            Some(IpAddr::V6(_)) => Self { host: format!("[{}]", Ipv6Addr::LOCALHOST), ..self },
            None => self,
        }
    }

    /// Where the others are likeliest to.
    pub(super) fn seen_from_elsewhere(self) -> Result<Self> {
        if !self.ip().is_some_and(|ip| ip.is_unspecified()) {
            return Ok(self);
        }
        let by_name =
            platform::host_name().and_then(|name| format!("{name}:{}", self.port).parse().ok());
        by_name.ok_or_else(|| {
            Error::invalid("say where other machines reach this one, with --address HOST:PORT.")
        })
    }

    fn ip(&self) -> Option<IpAddr> {
        self.host
            .strip_prefix('[')
            .and_then(|it| it.strip_suffix(']'))
            .unwrap_or(&self.host)
            .parse()
            .ok()
    }
}

pub fn find(named: Option<PathBuf>) -> Result<PathBuf> {
    let elsewhere = || {
        OTHER_FOLDERS
            .iter()
            .map(|folder| Path::new(folder).join("nats-server"))
            .find(|it| it.is_file())
    };
    let program = named.or_else(|| which::which("nats-server").ok()).or_else(elsewhere);
    let program = program.ok_or_else(|| {
        Error::not_found(format!("a hub needs `nats-server`, which is not on PATH. {HOW_TO_GET}"))
    })?;
    let program = absolute(&program)?;
    let output = clean_command(&program).arg("--version").stdout(Stdio::piped()).output();
    let output = output.map_err(|cause| Error::file("run", &program, cause))?;
    let said = String::from_utf8_lossy(&output.stdout);
    let numbers = said.trim().strip_prefix("nats-server: v").unwrap_or_default().split(['.', '-']);
    if numbers.map_while(|number| number.parse::<u32>().ok()).collect::<Vec<_>>()[..]
        < OLDEST_VERSION[..]
    {
        let (program, said) = (program.display(), text::brief(&said, 60));
        return Err(Error::refused(format!(
            "{program} is too old, or no nats-server: it says \"{said}\". {HOW_TO_GET}"
        )));
    }
    Ok(program)
}

/// The CA signs this one certificate, and its key is then dropped.
pub fn write_files(folder: &HubFolder, register: &Register) -> Result<()> {
    if !folder.path().join(AUTHORITY).exists() {
        let files = certificates()
            .map_err(|cause| Error::other(format!("cannot make a certificate: {cause}")))?;
        files.iter().try_for_each(|(file, pem)| folder.write(file, pem))?;
    }
    folder.write(SERVER_CONFIG, &accounts::config(register)?)
}

fn certificates() -> Result<[(&'static str, String); 3], rcgen::Error> {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    authority.distinguished_name.push(DnType::CommonName, "Courier hub CA");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
    let mut server = CertificateParams::new([SERVER_NAME.to_owned()])?;
    server.distinguished_name.push(DnType::CommonName, SERVER_NAME);
    let key = KeyPair::generate()?;
    let certificate = server.signed_by(&key, &authority)?;
    Ok([(KEY, key.serialize_pem()), (CERTIFICATE, certificate.pem()), (AUTHORITY, authority.pem())])
}

/// Has a running server read its config. One that is not running reads it when it starts.
pub fn reload(folder: &HubFolder, own: &Membership, register: &Register) -> Result<()> {
    let Some(server) = &register.server else { return Ok(()) };
    let admin = Membership { seed: server.admin_seed.clone(), ..own.clone() };
    block_on(async {
        let client = match connection::open(&admin, connection::authority_in(folder), || {}).await {
            Err(_) if !is_listening(own) => return Ok(()),
            opened => opened?,
        };
        let subject = format!("$SYS.REQ.SERVER.{}.RELOAD", client.server_info().server_id);
        // After one reload, a new account can receive and cannot send.
        for _ in 0..2 {
            let reply = client
                .request(subject.clone(), "".into())
                .await
                .map_err(|cause| not_reloaded(&cause))?;
            let reply: serde_json::Value = serde_json::from_slice(&reply.payload)?;
            reply.get("error").map_or(Ok(()), |cause| Err(not_reloaded(cause)))?;
        }
        Ok(())
    })
}

/// The server keeps the mail of an account that it has dropped. What cannot be removed only takes up room.
pub fn clear_store(folder: &HubFolder, member: &Member) {
    let _ =
        std::fs::remove_dir_all(folder.path().join(STORE).join("jetstream").join(&member.account));
}

fn is_listening(own: &Membership) -> bool {
    own.addresses.iter().any(|address| std::net::TcpStream::connect(address).is_ok())
}

fn not_reloaded(cause: &dyn fmt::Display) -> Error {
    Error::other(format!(
        "the server has not taken the change: {cause}. Restart it with `courier worker --stop` and `courier hub start`."
    ))
}

/// Returns once the server lets this machine in.
pub fn await_server(folder: &HubFolder) -> Result<()> {
    let own = folder.membership()?.ok_or_else(no_hub)?;
    let enter = || block_on(connection::open(&own, connection::authority_in(folder), || {})).ok();
    poll::until(START_PATIENCE, Duration::from_millis(50), enter).map(drop).ok_or_else(|| {
        let log = folder.path().join(SERVER_LOG);
        let lines = std::fs::read_to_string(&log).unwrap_or_default();
        let fatal = lines.lines().rev().find_map(|line| Some(line.split_once("[FTL] ")?.1));
        let cause = fatal.map(|cause| format!(": {cause}")).unwrap_or_default();
        Error::other(format!(
            "the hub's server has not started{cause}. Try another --listen, or see {}.",
            log.display()
        ))
    })
}
