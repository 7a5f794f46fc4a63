//! Who is remembering, and where to. Nothing here is ever inferred from the host.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::is_name;
use crate::{Error, ErrorCode, Result, text, variable};

const IDENTITY: [&str; 3] = ["MUSUBI_ACTOR", "MUSUBI_PRESENCE", "MUSUBI_ZONE"];
const MODE: &str = "MUSUBI_DELIVERY_MODE";
const URL: &str = "MUSUBI_API_URL";
const TOKEN: &str = "MUSUBI_TOKEN";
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
    overrides: Overrides,
}

/// What a client's environment says.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Overrides {
    identity: [Option<String>; 3],
    mode: Option<String>,
    url: Option<String>,
    token: Option<Token>,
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
        self.seat_with(&Overrides {
            identity: IDENTITY.map(variable),
            mode: variable(MODE),
            url: variable(URL),
            token: variable(TOKEN).map(Token),
        })
    }

    fn seat_with(&self, overrides: &Overrides) -> Result<Option<Seat>> {
        let own = || {
            owner_of(
                &[&self.actor, &self.presence, &self.zone].map(Clone::clone),
                "`actor`, `presence` and `zone` under [memory]",
            )
        };
        let named = owner_of(&overrides.identity, "MUSUBI_ACTOR, MUSUBI_PRESENCE and MUSUBI_ZONE")?;
        let Some(owner) = named.map_or_else(own, |named| Ok(Some(named)))? else { return Ok(None) };
        // Another seat must not borrow this one's token, address or mode.
        let (is_another, nothing) =
            (own().is_ok_and(|own| own.is_some_and(|own| own != owner)), Self::default());
        let settings = if is_another { &nothing } else { self };
        let mode = overrides
            .mode
            .as_ref()
            .map(|mode| mode.parse())
            .transpose()
            .map_err(|_| invalid(format!("{MODE} must be `shadow` or `verified`.")))?;
        let mode = mode.or(settings.delivery_mode).unwrap_or(Mode::Shadow);
        Ok(Some(Seat {
            owner,
            mode,
            service: settings.service(overrides),
            overrides: overrides.clone(),
        }))
    }

    /// The seat as the config and the token file now make it, unless they make it another.
    pub fn renew(&self, seat: &Seat) -> Option<Seat> {
        self.seat_with(&seat.overrides).ok().flatten().filter(|renewed| renewed.owner == seat.owner)
    }

    pub fn required_seat(&self) -> Result<Seat> {
        self.seat()?.ok_or_else(|| {
            invalid("the memory outbox is off. Set `actor`, `presence` and `zone` under [memory] in apps.toml, or MUSUBI_ACTOR, MUSUBI_PRESENCE and MUSUBI_ZONE.")
        })
    }

    fn service(&self, overrides: &Overrides) -> Result<Service> {
        let url = overrides.url.clone().or(self.url.clone()).ok_or_else(|| {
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
            token: self.token(overrides)?,
        })
    }

    fn token(&self, overrides: &Overrides) -> Result<Token> {
        let token = match (&overrides.token, &self.token_file) {
            (Some(token), _) => token.0.clone(),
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

fn owner_of(parts: &[Option<String>; 3], origin: &str) -> Result<Option<Owner>> {
    match parts {
        [None, None, None] => Ok(None),
        [Some(actor), Some(presence), Some(zone)] => {
            let zone = zone.parse().map_err(|_| invalid("the zone must be `home` or `work`."))?;
            Owner::new(actor, presence, zone).map(Some)
        }
        _ => Err(invalid(format!(
            "the memory identity is incomplete. Set all of {origin}, or none."
        ))),
    }
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorCode::InvalidConfig, message)
}
