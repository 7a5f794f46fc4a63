//! A proxied tool's name, `SERVER__TOOL`, within what model APIs accept: 64 letters, digits, `_` and `-`.

use courier_core::digest;

const SEPARATOR: &str = "__";
const LONGEST_NAME: usize = 64;
const LONGEST_PREFIX: usize = 24;
const HASH_DIGITS: usize = 6;

/// It never holds the separator, so a name has one reading.
pub fn prefix(server: &str) -> String {
    let words = server.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-');
    let plain = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
    if server.is_ascii() && (1..=LONGEST_PREFIX).contains(&plain.len()) {
        plain
    } else {
        marked(&plain, server, LONGEST_PREFIX)
    }
}

pub fn prefixed(server: &str, tool: &str) -> String {
    let plain = tool.replace(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-', "_");
    let name = format!("{}{SEPARATOR}{plain}", prefix(server));
    if plain == tool && name.len() <= LONGEST_NAME {
        name
    } else {
        marked(&name, tool, LONGEST_NAME)
    }
}

pub fn prefix_in(name: &str) -> Option<&str> {
    Some(name.split_once(SEPARATOR)?.0)
}

/// A hash of the original keeps two names apart that were cut or respelled alike.
fn marked(plain: &str, original: &str, most: usize) -> String {
    let start = &plain[..plain.len().min(most - HASH_DIGITS - 1)];
    format!("{start}-{}", &digest(original)[..HASH_DIGITS])
}
