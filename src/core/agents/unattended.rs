//! What a host's arguments say of whether it can be left alone. Its settings files may grant more than these do.

use crate::Harness;
use crate::hosts::WayIn;

/// If nothing in the arguments lets the host work without asking: arguments that would.
pub fn may_ask_with(harness: Harness, arguments: &[String]) -> Option<&'static str> {
    let (granting, example) = harness.facts().program.as_ref()?.granting?;
    (!has_any(arguments, granting)).then_some(example)
}

/// Whether the host will hold messages from outside, unless its settings accept them.
pub fn holds_mail_with(harness: Harness, arguments: &[String]) -> bool {
    harness.facts().way_in == WayIn::ClaudeSocket
        && has_any(arguments, "--dangerously-skip-permissions bypassPermissions")
}

/// `wanted` has spaces between its words.
fn has_any(arguments: &[String], wanted: &str) -> bool {
    let mut words = arguments.iter().flat_map(|argument| argument.splitn(2, '='));
    words.any(|word| wanted.split(' ').any(|one| one == word))
}
