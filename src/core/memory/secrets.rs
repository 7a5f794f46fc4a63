//! The published shapes of credentials. One hit refuses a whole turn, so each must be precise.

use std::sync::LazyLock;

use regex_lite::Regex;

use crate::{Error, Result};

const SHAPES: [(&str, &str); 9] = [
    ("a private key", r"(?i)-----BEGIN ([A-Z0-9]+ )*PRIVATE KEY( BLOCK)?-----"),
    ("an API key", r"(?i)\b(sk|ghp|github_pat)_[\w-]{16,}\b"),
    ("a GitHub token", r"\bgh[ousr]_[[:alnum:]]{30,}\b"),
    ("an API key", r"\bsk-[\w-]{32}"),
    ("an AWS key", r"\bA[KS]IA[0-9A-Z]{16}\b"),
    ("a Slack token", r"\bxox[abeprs]-[[:alnum:]-]{10}"),
    ("a Google key", r"\bAIza[\w-]{35}\b"),
    ("a JSON Web Token", r"\beyJ[\w-]{10,}\.eyJ[\w-]{10,}\."),
    ("a bearer token", r"(?i)\bBearer\s+(?<credential>[\w.~+/=-]{16,})"),
];
/// As in `Bearer not-a-real-token`.
const PLAIN_WORDS: &str = r"^[a-z]+([-_][a-z]+)+\b";

fn compiled(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is a constant")
}

pub fn check(text: &str, name: &str) -> Result<()> {
    static KNOWN: LazyLock<[(&str, Regex); 9]> =
        LazyLock::new(|| SHAPES.map(|(kind, shape)| (kind, compiled(shape))));
    static HARMLESS: LazyLock<Regex> = LazyLock::new(|| compiled(PLAIN_WORDS));
    let occurs = |shape: &Regex| {
        shape.captures_iter(text).any(|found| {
            found
                .name("credential")
                .is_none_or(|credential| !HARMLESS.is_match(credential.as_str()))
        })
    };
    match KNOWN.iter().find(|(_, shape)| occurs(shape)) {
        Some((kind, _)) => Err(Error::refused(format!(
            "`{name}` holds what looks like {kind}, so nothing was stored. Take it out."
        ))),
        None => Ok(()),
    }
}
