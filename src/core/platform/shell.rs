//! Writing a command for a shell that is not known in advance: on Windows a host may run its hooks
//! in cmd, PowerShell or Git Bash.

use std::io;

use super::system;

/// The words as one line for the shell that a host runs its hooks in.
pub fn command_line(words: &[String]) -> io::Result<String> {
    let quoted = words.iter().map(|word| {
        portable(&system::with_forward_slashes(word))
            .map_or_else(|| system::quote_awkward(word), Ok)
    });
    Ok(quoted.collect::<io::Result<Vec<_>>>()?.join(" "))
}

/// Quotes inside the word, as in `C:/Users/"张 三"/courier.exe`: PowerShell takes a word that starts
/// with a quote for a string, and the `&` that would make it a command breaks the other shells.
/// `None` if one of the shells would expand a character even between quotes.
fn portable(word: &str) -> Option<String> {
    let expands = |character: char| {
        character.is_control() || "\"$`%!\\\u{201c}\u{201d}\u{201e}".contains(character)
    };
    let is_plain = |part: &str| {
        part.chars()
            .all(|character| character.is_ascii_alphanumeric() || ":._-".contains(character))
    };
    let quote = |part: &str| if is_plain(part) { part.to_owned() } else { format!("\"{part}\"") };
    (!word.contains(expands)).then(|| word.split('/').map(quote).collect::<Vec<_>>().join("/"))
}
