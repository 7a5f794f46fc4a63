//! Recognising what harness-courier left in hosts' files.

/// The names that it registered its server under. Users' instructions name tools by them.
pub(super) const SERVER_NAMES: [&str; 2] = ["harness_courier", "harness_bridge"];

pub(crate) fn is_legacy_hook(command: &str) -> bool {
    command.contains("receiver_hook") && command.contains("--harness")
}

/// Drops the comments that fenced its entries.
pub(crate) fn without_fences(text: &str) -> String {
    let is_fence = |line: &str| {
        let name =
            line.trim().strip_prefix("# BEGIN ").or_else(|| line.trim().strip_prefix("# END "));
        matches!(name, Some("HARNESS BRIDGE" | "HARNESS COURIER ACTIVITY"))
    };
    text.split_inclusive('\n').filter(|line| !is_fence(line)).collect()
}
