//! Staging: the request's bytes are frozen, so that every attempt has the same key and digest.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Source, Turn, check_text, secrets};
use crate::{Error, Result, digest};

pub const CONTENT_TYPE: &str = "application/json";
pub const OPERATION: &str = "capture_episodic.bucket=capture";
/// What the service takes.
const CONTENT_BYTES: usize = 32_768;
const MOST_TAGS: usize = 16;
const TAG_BYTES: usize = 128;
/// The prefixes that mean something to the service, each with the values that it takes.
const TYPED_TAGS: [(&str, &[&str]); 2] = [
    (
        "kind:",
        &[
            "boundary",
            "correction/suppression",
            "episode",
            "identity-principle",
            "open-loop",
            "operating-rule",
            "project-stance",
            "relationship/care-cue",
            "tool/runtime-fact",
        ],
    ),
    ("staleness:", &["current", "durable", "episodic", "superseded"]),
];

/// What to ask the service to keep.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Intent {
    content: String,
    tags: Vec<String>,
    importance: u8,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Frozen {
    pub namespace: String,
    pub idempotency_key: String,
    pub digest: String,
    pub body: String,
}

impl Intent {
    pub(crate) fn of_turn(turn: &Turn) -> Self {
        Self {
            content: turn.transcript(),
            tags: vec![format!("src:{}-auto", turn.source)],
            importance: 4,
        }
    }

    pub fn to_remember(
        content: String,
        source: Source,
        mut topics: Vec<String>,
        importance: Option<u8>,
    ) -> Self {
        topics.push(format!("src:{source}-agent-remember"));
        Self { content, tags: topics, importance: importance.unwrap_or(7) }
    }

    pub(crate) fn freeze(&self, turn: &Turn) -> Result<Frozen> {
        let Self { content, importance, .. } = self;
        if content.len() > CONTENT_BYTES {
            return Err(Error::refused(format!(
                "the content has {} bytes and Musubi takes {CONTENT_BYTES}, so it was not staged. Remember a shorter text.",
                content.len()
            )));
        }
        if !(1..=10).contains(importance) {
            return Err(Error::invalid("the importance must be from 1 to 10."));
        }
        let namespace = turn.owner()?.namespace();
        let body = json!({
            "namespace": namespace,
            "content": content,
            "tags": self.distinct_tags()?,
            "importance": importance,
        })
        .to_string();
        Ok(Frozen {
            namespace,
            idempotency_key: turn.idempotency_key(),
            digest: digest_of(&body),
            body,
        })
    }

    fn distinct_tags(&self) -> Result<Vec<&str>> {
        if self.tags.len() > MOST_TAGS {
            return Err(Error::invalid(format!(
                "a memory takes at most {} topics. Leave some out.",
                MOST_TAGS - 1
            )));
        }
        let mut distinct = Vec::new();
        for tag in &self.tags {
            check_text(tag, "topic", TAG_BYTES)?;
            secrets::check(tag, "topic")?;
            check_typed_tag(tag.trim())?;
            if !distinct.contains(&tag.trim()) {
                distinct.push(tag.trim());
            }
        }
        Ok(distinct)
    }
}

impl Frozen {
    pub fn content(&self) -> Result<String> {
        Ok(serde_json::from_str::<Value>(&self.body)?["content"]
            .as_str()
            .unwrap_or_default()
            .to_owned())
    }

    pub(super) fn is_intact(&self) -> bool {
        digest_of(&self.body) == self.digest
    }
}

fn check_typed_tag(tag: &str) -> Result<()> {
    let is_refused = |(prefix, values): &&(&str, &[&str])| {
        tag.strip_prefix(prefix).is_some_and(|value| !values.contains(&value))
    };
    TYPED_TAGS.iter().find(is_refused).map_or(Ok(()), |(prefix, values)| {
        Err(Error::invalid(format!(
            "Musubi would refuse the topic {tag:?}, so nothing was staged. After `{prefix}` it takes only: {}.",
            values.join(", ")
        )))
    })
}

fn digest_of(body: &str) -> String {
    digest(format!("musubi-idem-json-v1\0{CONTENT_TYPE}\0{body}"))
}
