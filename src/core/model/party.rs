//! Who sends and receives mail.

use std::fmt;
use std::str::FromStr;

use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ToSql, ValueRef};
use serde::{Deserialize, Serialize};

use crate::{Alias, Error, Harness, MachineName, Result, SessionId, SessionKey};

/// One end of a message. In JSON and on screen it has the form of a session: see [`Party::key`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "ShownParty", into = "SessionKey")]
pub enum Party {
    /// The person who types commands or uses the console.
    Operator,
    Session(SessionKey),
    /// Stands in for the receiver of a task that no member of its pool has.
    Nobody,
}

/// A [`SessionKey`] whose id may be nobody's.
#[derive(Deserialize)]
struct ShownParty {
    harness: Harness,
    #[serde(deserialize_with = "SessionId::or_empty")]
    session_id: SessionId,
}

impl From<ShownParty> for Party {
    fn from(ShownParty { harness, session_id }: ShownParty) -> Self {
        SessionKey::new(harness, session_id).into()
    }
}

/// The operator's name, in the mailbox's tables and after `--as`.
const OPERATOR: &str = "operator";
const NOBODY: &str = "nobody";

impl Party {
    /// The script that `courier join ALIAS` registers, or the operator for `--as operator`.
    pub fn script(alias: &Alias) -> Self {
        SessionKey::shell(alias).into()
    }

    pub fn session(&self) -> Option<&SessionKey> {
        match self {
            Self::Operator | Self::Nobody => None,
            Self::Session(session) => Some(session),
        }
    }

    /// The harness and id that the party is shown and registered under. The operator's are
    /// `shell/operator`, which has a row among the sessions only after `courier join operator`. Nobody's id is empty.
    pub fn key(&self) -> SessionKey {
        self.clone().into()
    }

    /// Its form in the mailbox's tables: `operator`, `nobody`, or `HARNESS/SESSION_ID`.
    pub(crate) fn stored(&self) -> String {
        match self {
            Self::Operator => OPERATOR.to_owned(),
            Self::Nobody => NOBODY.to_owned(),
            Self::Session(session) => {
                [session.harness.as_str(), "/", session.session_id.as_str()].concat()
            }
        }
    }

    /// `None` for a party of this machine.
    pub fn machine(&self) -> Option<MachineName> {
        self.session()?.machine()
    }

    pub fn is_remote(&self) -> bool {
        self.machine().is_some()
    }

    /// Whether it lives in a host on this machine. Scripts and the operator have none: they fetch their own mail.
    pub fn is_agent(&self) -> bool {
        self.session().is_some_and(|session| session.harness != Harness::Shell)
    }
}

impl From<SessionKey> for Party {
    fn from(key: SessionKey) -> Self {
        match (key.harness, key.session_id.as_str()) {
            (Harness::Shell, OPERATOR) => Self::Operator,
            (Harness::Shell, "") => Self::Nobody,
            _ => Self::Session(key),
        }
    }
}

impl From<&SessionKey> for Party {
    fn from(key: &SessionKey) -> Self {
        key.clone().into()
    }
}

impl From<Party> for SessionKey {
    fn from(party: Party) -> Self {
        match party {
            Party::Operator => Self::unchecked(Harness::Shell, OPERATOR),
            Party::Nobody => Self::unchecked(Harness::Shell, ""),
            Party::Session(session) => session,
        }
    }
}

impl fmt::Display for Party {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Operator => self.key().fmt(formatter),
            Self::Nobody => formatter.write_str(NOBODY),
            Self::Session(session) => session.fmt(formatter),
        }
    }
}

/// Reads the stored form.
impl FromStr for Party {
    type Err = Error;

    fn from_str(stored: &str) -> Result<Self> {
        let not_a_party = || Error::invalid("a party is `operator` or HARNESS/SESSION_ID");
        match stored.split_once('/') {
            Some((harness, id)) => {
                let harness = harness.parse().map_err(|_| not_a_party())?;
                Ok(SessionKey::new(harness, id.parse()?).into())
            }
            None if stored == OPERATOR => Ok(Self::Operator),
            None if stored == NOBODY => Ok(Self::Nobody),
            None => Err(not_a_party()),
        }
    }
}

impl ToSql for Party {
    fn to_sql(&self, target: Assign) -> rusqlite::Result<()> {
        self.stored().to_sql(target)
    }
}

impl FromSql for Party {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        value.as_str()?.parse().map_err(FromSqlError::other)
    }
}

text_enum! {
    /// Whether the host vouched for a caller's session id, or only the caller did. The weaker sorts first.
    Identity { Asserted, Verified }
}

/// The party that makes a request, and how well that is proved.
#[derive(Clone, Debug, PartialEq)]
pub struct Caller {
    pub party: Party,
    pub identity: Identity,
}

impl Caller {
    pub fn asserted(party: impl Into<Party>) -> Self {
        Self { party: party.into(), identity: Identity::Asserted }
    }
}
