//! What hosts tell of a turn: how it ended, and what it used.

use std::fmt;
use std::ops::AddAssign;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{Timestamp, limits, text};

/// How a session's latest turn stands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Turn {
    Going,
    Answered,
    Interrupted,
    Failed(Failure),
}

/// A request that the model's service did not serve.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    /// The host's word for it, such as `server_error`. Never its message, which may quote a prompt.
    pub name: String,
    /// A rate limit or a used-up quota, which passes with time.
    pub is_limit: bool,
    /// When the limit resets, or when the host tries again.
    pub retry_at: Option<Timestamp>,
    /// Whether the host will go on by itself.
    pub host_goes_on: bool,
}

impl Failure {
    /// A shorter wait of a host for its next try is a part of the turn, and no failure.
    pub const SHORTEST_WAIT_SECONDS: f64 = 10.0;

    /// Hosts name their limits in many ways, but all with one of a few words.
    pub fn named(name: &str) -> Self {
        let letters: String =
            name.chars().filter(char::is_ascii_alphanumeric).collect::<String>().to_lowercase();
        let words = ["ratelimit", "usagelimit", "quota", "429"];
        Self {
            name: text::cut(name, limits::NAME_CHARS).to_owned(),
            is_limit: words.iter().any(|word| letters.contains(word)),
            retry_at: None,
            host_goes_on: false,
        }
    }

    pub fn retried_by_host_at(self, at: Timestamp) -> Self {
        Self { retry_at: Some(at), host_goes_on: true, ..self }
    }
}

/// What a hook event says besides its signal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Remark {
    /// The dialog asks a question, and not for a permission.
    Asks,
    /// Another tool of the same turn has finished, and the open permission dialog is not its own.
    DialogStays,
    /// The turn has ended with a job running, whose end will begin another.
    LeavesJobs,
    Failed(Failure),
}

/// Tokens, and their cost where the host gives one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// All that the model read, from a cache or not.
    pub input_tokens: u64,
    /// The part of the input that came from a cache.
    pub cached_tokens: u64,
    pub output_tokens: u64,
    pub cost_usd: Option<f64>,
}

impl Usage {
    pub fn tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }

    /// As in `12.3k`, or `12.3k $0.42` where there is a cost.
    pub fn brief(&self) -> String {
        let tokens = match self.tokens() {
            count @ ..1_000 => count.to_string(),
            count @ ..1_000_000 => format!("{:.1}k", count as f64 / 1e3),
            count => format!("{:.1}M", count as f64 / 1e6),
        };
        self.cost_usd.map_or(tokens.clone(), |cost| format!("{tokens} ${cost:.2}"))
    }

    fn beyond(self, earlier: Self) -> Self {
        Self {
            input_tokens: self.input_tokens.saturating_sub(earlier.input_tokens),
            cached_tokens: self.cached_tokens.saturating_sub(earlier.cached_tokens),
            output_tokens: self.output_tokens.saturating_sub(earlier.output_tokens),
            cost_usd: self.cost_usd.map(|cost| cost - earlier.cost_usd.unwrap_or(0.0)),
        }
    }
}

/// As in `1200 in (800 cached), 90 out, $0.02`.
impl fmt::Display for Usage {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { input_tokens, cached_tokens, output_tokens, cost_usd } = self;
        write!(formatter, "{input_tokens} in ({cached_tokens} cached), {output_tokens} out")?;
        cost_usd.map_or(Ok(()), |cost| write!(formatter, ", ${cost:.2}"))
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.input_tokens = self.input_tokens.saturating_add(more.input_tokens);
        self.cached_tokens = self.cached_tokens.saturating_add(more.cached_tokens);
        self.output_tokens = self.output_tokens.saturating_add(more.output_tokens);
        self.cost_usd = self.cost_usd.into_iter().chain(more.cost_usd).reduce(|a, b| a + b);
    }
}

/// One request to a model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelRequest {
    pub at: Timestamp,
    pub model: Option<String>,
    pub usage: Usage,
}

/// How far a session's transcript has been read, and what is carried over to the next reading.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Bookmark {
    pub file: PathBuf,
    pub offset: u64,
    pub last_request: Option<Counted>,
    /// When the limit that the transcript last showed as used up resets.
    pub resets_at: Option<Timestamp>,
    /// The latest word on a turn, and its time.
    pub turn: Option<(Turn, Timestamp)>,
}

/// The latest request of a transcript, as far as it has been counted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Counted {
    pub id: String,
    pub at: Timestamp,
    pub usage: Usage,
}

impl Bookmark {
    /// Returns the part of a request that has not been counted yet. Some hosts write a request again
    /// as it proceeds, and a resumed session's new file may repeat all of the old ones.
    pub fn count(&mut self, request: Counted) -> Option<Usage> {
        let so_far = match &self.last_request {
            Some(last) if last.id == request.id => last.usage,
            Some(last) if request.at < last.at => return None,
            _ => Usage::default(),
        };
        let more = request.usage.beyond(so_far);
        let mut usage = so_far;
        usage += more;
        self.last_request = Some(Counted { usage, ..request });
        Some(more)
    }
}
