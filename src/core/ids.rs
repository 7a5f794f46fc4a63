use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::model::Party;
use crate::{Error, Result, limits};

text_enum! {
    /// The kind of program that a session lives in.
    Harness { Codex, Kimi, Zcode, Claude, Gemini, Opencode, Copilot, Pi, Qwen, Kilo, Acp, Shell }
}

name_type!(
    /// A name that is bound to one session. One that another machine offers ends in `@MACHINE`.
    Alias,
    |text| check_address(text, "an alias")
);
name_type!(
    /// A host's own id for a session. That of another machine's session is its alias.
    SessionId,
    |text| check_address(text, "a session id")
);
name_type!(
    /// A machine of a hub. It becomes a part of NATS subjects and of file names.
    MachineName,
    check_machine
);
name_type!(
    /// `msg_` and 32 hex digits when Courier makes it; a look-up may hold any name.
    MessageId,
    |text| check_name(text, "a message id")
);
name_type!(
    /// A sender's label for a group of messages.
    Tag,
    |text| check_name(text, "a tag")
);

name_type!(
    /// `pat_` and 32 hex digits when Courier makes it; a look-up may hold any name.
    PatternId,
    |text| check_name(text, "a pattern id")
);

impl PatternId {
    pub const PREFIX: &str = "pat_";

    pub fn generate() -> Self {
        Self(format!("{}{}", Self::PREFIX, uuid::Uuid::new_v4().simple()))
    }
}

fn check_machine(text: &str) -> Result<()> {
    let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    if (1..=limits::MACHINE_CHARS).contains(&text.len())
        && text.bytes().all(allowed)
        && !text.starts_with('-')
    {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "a machine's name must be 1 to {} characters from a-z, 0-9 and -, and not begin with -",
        limits::MACHINE_CHARS
    )))
}

fn check_address(text: &str, what: &str) -> Result<()> {
    match text.split_once('@') {
        Some((name, machine)) => check_name(name, what).and_then(|()| check_machine(machine)),
        None => check_name(text, what),
    }
}

fn machine_in(address: &str) -> Option<MachineName> {
    address.split_once('@').map(|(_, machine)| MachineName(machine.to_owned()))
}

fn check_is_local(address: &str) -> Result<()> {
    machine_in(address).map_or(Ok(()), |machine| {
        Err(Error::invalid(format!(
            "`{address}` would be a name on the machine `{machine}`, which alone gives those out. Leave out the @."
        )))
    })
}

impl Alias {
    /// `None` for one of this machine's.
    pub fn machine(&self) -> Option<MachineName> {
        machine_in(&self.0)
    }

    /// What its own machine calls it.
    pub fn without_machine(&self) -> Self {
        Self(self.0.split('@').next().unwrap_or_default().to_owned())
    }

    /// What this machine calls another's alias.
    pub fn on(&self, machine: &MachineName) -> Result<Self> {
        format!("{self}@{machine}").parse()
    }

    /// For a name that is about to be given out.
    pub fn check_is_local(&self) -> Result<()> {
        check_is_local(&self.0)
    }
}

fn check_name(text: &str, what: &str) -> Result<()> {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_.:-".contains(&byte);
    if (1..=limits::NAME_CHARS).contains(&text.len()) && text.bytes().all(allowed) {
        return Ok(());
    }
    let most = limits::NAME_CHARS;
    Err(Error::invalid(format!(
        "{what} must be 1 to {most} characters from A-Z, a-z, 0-9 and _ . : -"
    )))
}

impl MessageId {
    pub const PREFIX: &str = "msg_";

    pub fn generate() -> Self {
        Self(format!("{}{}", Self::PREFIX, uuid::Uuid::new_v4().simple()))
    }

    pub(crate) fn is_generated(&self) -> bool {
        let digits = self.0.strip_prefix(Self::PREFIX).unwrap_or_default();
        digits.len() == 32 && digits.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'))
    }

    /// Enough of the id to type at the CLI.
    pub fn short(&self) -> &str {
        self.0.get(..12).unwrap_or(&self.0)
    }
}

/// One exact session.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SessionKey {
    pub harness: Harness,
    pub session_id: SessionId,
}

impl SessionId {
    /// For a field that is empty while no member of a pool has its task.
    pub(crate) fn or_empty<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        match String::deserialize(from)? {
            empty if empty.is_empty() => Ok(Self(empty)),
            id => id.try_into().map_err(serde::de::Error::custom),
        }
    }
}

impl SessionKey {
    pub fn new(harness: Harness, session_id: SessionId) -> Self {
        Self { harness, session_id }
    }

    /// For an id that is a constant of this crate.
    pub(crate) fn unchecked(harness: Harness, session_id: &'static str) -> Self {
        Self::new(harness, SessionId(session_id.into()))
    }

    /// `None` for a session of this machine.
    pub fn machine(&self) -> Option<MachineName> {
        machine_in(&self.session_id.0)
    }

    /// For a session that registers or calls here, which must not pose as another machine's.
    pub fn check_is_local(&self) -> Result<()> {
        check_is_local(&self.session_id.0)
    }

    /// An MCP sender that gave no id; harness-courier's name for it.
    pub fn anonymous(harness: Harness) -> Self {
        Self::unchecked(harness, "controller")
    }

    /// The session that `courier join ALIAS` makes, or that stands for another machine's alias.
    pub fn shell(alias: &Alias) -> Self {
        Self::new(Harness::Shell, SessionId(alias.0.clone()))
    }
}

impl fmt::Display for SessionKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.harness, self.session_id)
    }
}

/// Names one change, so that repeating its request is harmless.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RequestKey(String);

impl RequestKey {
    pub fn generate() -> Self {
        Self(uuid::Uuid::new_v4().simple().to_string())
    }

    /// A key that the sender chose. It is the sender's own: two agents may both pick `task-1`.
    pub fn chosen(sender: &Party, key: &str) -> Result<Self> {
        if key.is_empty() || key.chars().count() > limits::KEY_CHARS {
            let most = limits::KEY_CHARS;
            return Err(Error::invalid(format!(
                "an idempotency key must be 1 to {most} characters"
            )));
        }
        Ok(Self(format!("{sender} {key}")))
    }

    /// The key of the numbered call in a series.
    pub fn numbered(&self, number: u64) -> Self {
        Self(format!("{}:{number}", self.0))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for RequestKey {
    type Err = std::convert::Infallible;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(Self(text.to_owned()))
    }
}

sql_as_text!(RequestKey);

/// SHA-256 in hex.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}
