//! Who is remembering, and where to. Nothing here is ever inferred from the host.

use std::path::PathBuf;
use std::{env, fmt};

use serde::{Deserialize, Serialize};

use super::is_name;
use crate::{Error, ErrorCode, Result, text};

const IDENTITY: [&str; 3] = ["MUSUBI_ACTOR", "MUSUBI_PRESENCE", "MUSUBI_ZONE"];
const MODE: &str = "MUSUBI_DELIVERY_MODE";
const URL: &str = "MUSUBI_API_URL";
const TOKEN: &str = "MUSUBI_TOKEN";
/// A worker keeps these of its starter's environment, so that it can go on delivering.
pub const VARIABLES: [&str; 6] = [IDENTITY[0], IDENTITY[1], IDENTITY[2], MODE, URL, TOKEN];
const NAME_CHARS: usize = 32;
const TOKEN_BYTES: usize = 16_384;

text_enum! { Zone { Home, Work } }

text_enum! {
    /// In `verified` mode, captures are staged and delivered without being asked.
    Mode { Shadow, Verified }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MemoryConfig {
    actor: Option<String>,
    presence: Option<String>,
    zone: Option<String>,
    delivery_mode: Option<Mode>,
    url: Option<String>,
    token_file: Option<PathBuf>,
    pub capture_turns: bool,
    pub capture_tasks: bool,
    pub recall: bool,
}

/// The identity that a record belongs to.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Owner {
    /// `actor/seat`
    pub(crate) presence: String,
    pub zone: Zone,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Seat {
    pub owner: Owner,
    pub mode: Mode,
    /// Or why there is none. Only what leaves the machine needs it.
    pub service: Result<Service>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Service {
    /// Ends in `/v1`.
    pub base: String,
    pub token: Token,
}

/// It passes through the worker's socket and memory, and is never stored or logged.
#[derive(Clone, Serialize, Deserialize)]
pub struct Token(pub String);

impl fmt::Debug for Token {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Token(..)")
    }
}

impl Owner {
    pub fn new(actor: &str, presence: &str, zone: Zone) -> Result<Self> {
        let lower = |byte: &u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
        let rest =
            |byte: &u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"_-".contains(byte);
        if !is_name(actor, NAME_CHARS, u8::is_ascii_lowercase, rest) {
            return Err(Error::invalid(
                "`actor` must be 1 to 32 characters from a-z, 0-9, _ and -, and start with a letter.",
            ));
        }
        if !presence
            .split_once('/')
            .is_some_and(|(first, seat)| first == actor && is_name(seat, NAME_CHARS, lower, rest))
        {
            return Err(Error::invalid(format!(
                "`presence` must be `{actor}/SEAT`, with 1 to 32 characters from a-z, 0-9, _ and - for SEAT."
            )));
        }
        Ok(Self { presence: presence.to_owned(), zone })
    }

    pub fn actor(&self) -> &str {
        self.presence.split('/').next().unwrap_or_default()
    }

    pub fn presence(&self) -> &str {
        &self.presence
    }

    pub fn namespace(&self) -> String {
        format!("{}/episodic", self.presence)
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} ({})", self.presence, self.zone)
    }
}

impl MemoryConfig {
    /// This process's seat. `None` while the outbox is off.
    pub fn seat(&self) -> Result<Option<Seat>> {
        let (parts, origin) = match IDENTITY.map(variable) {
            [None, None, None] => (
                [&self.actor, &self.presence, &self.zone].map(Clone::clone),
                "`actor`, `presence` and `zone` under [memory]",
            ),
            parts => (parts, "MUSUBI_ACTOR, MUSUBI_PRESENCE and MUSUBI_ZONE"),
        };
        let owner = match parts {
            [None, None, None] => return Ok(None),
            [Some(actor), Some(presence), Some(zone)] => Owner::new(
                &actor,
                &presence,
                zone.parse().map_err(|_| invalid("the zone must be `home` or `work`."))?,
            )?,
            _ => {
                return Err(invalid(format!(
                    "the memory identity is incomplete. Set all of {origin}, or none."
                )));
            }
        };
        let mode = variable(MODE)
            .map(|mode| mode.parse())
            .transpose()
            .map_err(|_| invalid(format!("{MODE} must be `shadow` or `verified`.")))?;
        Ok(Some(Seat {
            owner,
            mode: mode.or(self.delivery_mode).unwrap_or(Mode::Shadow),
            service: self.service(),
        }))
    }

    pub fn required_seat(&self) -> Result<Seat> {
        self.seat()?.ok_or_else(|| invalid("the memory outbox is off. Set `actor`, `presence` and `zone` under [memory] in apps.toml, or MUSUBI_ACTOR, MUSUBI_PRESENCE and MUSUBI_ZONE."))
    }

    fn service(&self) -> Result<Service> {
        let url = variable(URL).or(self.url.clone()).ok_or_else(|| {
            invalid(format!("Musubi has no address. Set `url` under [memory], or {URL}."))
        })?;
        let rest = url.strip_prefix("https://").or(url.strip_prefix("http://"));
        if rest.is_none_or(|rest| rest.is_empty() || rest.contains(['@', '?', '#', ' '])) {
            return Err(invalid(
                "Musubi's address must start with http:// or https://, and have no user, query or fragment.",
            ));
        }
        let root = url.trim_end_matches('/');
        Ok(Service {
            base: format!("{}/v1", root.strip_suffix("/v1").unwrap_or(root)),
            token: self.token()?,
        })
    }

    fn token(&self) -> Result<Token> {
        let token = match (variable(TOKEN), &self.token_file) {
            (Some(token), _) => token,
            (None, Some(path)) if path.is_absolute() => text::read_file(path, TOKEN_BYTES)
                .map_err(|cause| Error::file("read the token in", path, cause))?,
            (None, _) => {
                return Err(invalid(format!(
                    "Musubi has no token. Set `token_file` under [memory] to an absolute path, or {TOKEN}."
                )));
            }
        };
        let token = token.trim();
        if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(invalid(
                "Musubi's token must be one word of ASCII. Check where it is set.",
            ));
        }
        Ok(Token(token.to_owned()))
    }
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorCode::InvalidConfig, message)
}
