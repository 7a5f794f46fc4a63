//! An invitation: all that a machine needs to join, as one line that survives a paste.
//!
//! It is `courier1,NAME,HUB,ADDRESSES,KIND,SEED,CERTIFICATES,CHECK`, where `@` parts the items of a list. It is not
//! encoded as a whole, so that it stays under the 1,024 bytes that a terminal on macOS takes in one line.

use std::fmt;
use std::str::FromStr;

use courier_core::hub::Membership;
use courier_core::{Error, Result, digest};

use super::{Address, public_key};

const FORMAT: &str = "courier1";
const OWN_SERVER: &str = "own";
const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
const END: &str = "-----END CERTIFICATE-----";
const CHECK_CHARS: usize = 8;

pub struct Invitation {
    pub membership: Membership,
    /// The CA, as PEM. `None` for a server whose certificate the system trusts.
    pub authority: Option<String>,
}

impl fmt::Display for Invitation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Membership { machine, hub, addresses, is_own_server, replicas, seed } =
            &self.membership;
        let kind = if *is_own_server { OWN_SERVER.to_owned() } else { replicas.to_string() };
        let certificates = bodies(self.authority.as_deref().unwrap_or_default()).join("@");
        let line = format!(
            "{FORMAT},{machine},{hub},{},{kind},{seed},{certificates}",
            addresses.join("@")
        );
        write!(formatter, "{line},{}", &digest(&line)[..CHECK_CHARS])
    }
}

impl FromStr for Invitation {
    type Err = Error;

    /// Line breaks, spaces and quotes that a chat or a terminal has added are dropped.
    fn from_str(pasted: &str) -> Result<Self> {
        let pasted: String =
            pasted.chars().filter(|it| !it.is_whitespace() && !"\"'`“”‘’".contains(*it)).collect();
        if !pasted.starts_with(&format!("{FORMAT},")) {
            return Err(Error::invalid(format!(
                "this is no invitation that this release knows, which would begin with `{FORMAT},`. Paste the line that `courier hub invite` prints."
            )));
        }
        let damaged =
            || Error::invalid("the invitation is cut short or damaged. Copy its whole line again.");
        let (line, _) = pasted
            .rsplit_once(',')
            .filter(|(line, check)| digest(line)[..CHECK_CHARS] == **check)
            .ok_or_else(damaged)?;
        let [_, machine, hub, addresses, kind, seed, certificates] =
            line.split(',').collect::<Vec<_>>()[..]
        else {
            return Err(damaged());
        };
        public_key(seed)?;
        let addresses =
            addresses.split('@').map(|it| it.parse::<Address>().map(|it| it.to_string()));
        let membership = Membership {
            machine: machine.parse()?,
            hub: hub.parse()?,
            addresses: addresses.collect::<Result<_>>()?,
            is_own_server: kind == OWN_SERVER,
            replicas: kind.parse().unwrap_or(1),
            seed: seed.to_owned(),
        };
        Ok(Self {
            membership,
            authority: (!certificates.is_empty()).then(|| pem(certificates.split('@'))),
        })
    }
}

/// Leaves out any key that the file also holds, since an invitation carries all of it.
pub fn only_certificates(file: &str) -> Result<String> {
    match bodies(file).as_slice() {
        [] => Err(Error::invalid(format!("--ca names no PEM file: it has no line {BEGIN}"))),
        bodies => Ok(pem(bodies.iter().map(String::as_str))),
    }
}

fn bodies(pem: &str) -> Vec<String> {
    let blocks = pem.split(BEGIN).skip(1).filter_map(|block| block.split_once(END));
    blocks.map(|(body, _)| body.split_whitespace().collect()).collect()
}

fn pem<'a>(bodies: impl Iterator<Item = &'a str>) -> String {
    bodies.map(|body| format!("{BEGIN}\n{body}\n{END}\n")).collect()
}
