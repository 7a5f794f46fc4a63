//! What a host's arguments say of whether it can be left alone. Its settings files may grant more than these do.

use crate::Harness;

/// If nothing in the arguments lets the host work without asking: arguments that would.
pub fn may_ask_with(harness: Harness, arguments: &[String]) -> Option<&'static str> {
    let (granting, example) = match harness {
        Harness::Claude => (
            "--permission-mode --allowedTools --allowed-tools --settings --dangerously-skip-permissions",
            "--permission-mode acceptEdits --allowedTools Bash",
        ),
        Harness::Codex => (
            "never --full-auto --approve-for-me --yolo --dangerously-bypass-approvals-and-sandbox",
            "-s workspace-write -a never",
        ),
        Harness::Gemini => {
            ("-y --yolo --approval-mode --allowed-tools --policy", "--approval-mode auto_edit")
        }
        Harness::Kimi => ("-y --yolo --auto", "--auto"),
        Harness::Copilot => {
            ("--allow-tool --allow-all-tools --allow-all --yolo", "--allow-tool write")
        }
        Harness::Opencode | Harness::Zcode | Harness::Shell => return None,
    };
    (!has_any(arguments, granting)).then_some(example)
}

/// Whether the host will hold messages from outside, unless its settings accept them.
pub fn holds_mail_with(harness: Harness, arguments: &[String]) -> bool {
    harness == Harness::Claude
        && has_any(arguments, "--dangerously-skip-permissions bypassPermissions")
}

/// `wanted` has spaces between its words.
fn has_any(arguments: &[String], wanted: &str) -> bool {
    let mut words = arguments.iter().flat_map(|argument| argument.splitn(2, '='));
    words.any(|word| wanted.split(' ').any(|one| one == word))
}
