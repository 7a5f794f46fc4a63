//! Telling what Courier wrote into a host's files from what the user did.

use std::path::Path;

use courier_core::{CLIENT_PROGRAM, Error, Harness, Result};

/// Ends the command of a hook that waits for `courier approve`.
pub(crate) const APPROVALS_FLAG: &str = "--approvals";

/// The text of a file that Courier adds to a host, and knows for its own by the `mark` that begins it.
pub(crate) fn own_file(text: &str, mark: &str, wanted: Option<String>) -> Result<String> {
    match (text.is_empty() || text.starts_with(mark), wanted) {
        (true, wanted) => Ok(wanted.unwrap_or_default()),
        (false, Some(_)) => Err(Error::refused("Courier did not write it. Rename it")),
        (false, None) => Ok(text.to_owned()),
    }
}

/// Whether a path names Courier, wherever it was installed at the time, or under whatever name it runs now.
pub(crate) fn is_our_program(program: Option<&str>) -> bool {
    let stem = |path: &Path| path.file_stem().map(|stem| stem.to_string_lossy().to_lowercase());
    let named = program.and_then(|program| stem(Path::new(program.rsplit(['/', '\\']).next()?)));
    named.is_some()
        && (matches!(named.as_deref(), Some("courier" | CLIENT_PROGRAM))
            || named == std::env::current_exe().ok().and_then(|own| stem(&own)))
}

/// Only a plain call of the hook: a command that also does something else is the user's.
pub(crate) fn is_our_hook(command: Option<&str>, harness: Harness) -> bool {
    is_our_hook_call(&command.and_then(shlex::split).unwrap_or_default(), harness)
}

/// The same, for a program and its arguments.
pub(crate) fn is_our_hook_call(words: &[String], harness: Harness) -> bool {
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    let [program, "hook", "--harness", name, options @ ..] = words.as_slice() else { return false };
    let only_ours =
        options.chunks(2).all(|option| matches!(option, ["--db" | "--apps", _] | [APPROVALS_FLAG]));
    is_our_program(Some(program)) && *name == harness.as_str() && only_ours
}
