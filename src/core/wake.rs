//! The text that wakes a session. It names the mail and the tool that fetches it, never the body.

use crate::briefing::NO_AUTHORITY;
use crate::hosts::Habit;
use crate::model::Contract;
use crate::{MessageId, SessionKey};

pub const RECEIVE_TOOL: &str = "courier_receive_messages";
pub const ACKNOWLEDGE_TOOL: &str = "courier_acknowledge_message";
pub const RESULT_TOOL: &str = "courier_return_result";

const MARKER: &str = "[COURIER_WAKE:";
const HARNESS_COURIER_MARKER: &str = "[HARNESS_BRIDGE_WAKE:";

#[derive(Clone, Debug, PartialEq)]
pub struct WakePrompt {
    pub recipient: SessionKey,
    pub contract: Contract,
    pub message: MessageId,
    /// Rises with each wake for the message, because some hosts drop repeated text.
    pub number: u32,
    pub priority: bool,
    /// The recipient's own tasks that some of the mail is about.
    pub news: Vec<MessageId>,
}

impl WakePrompt {
    /// It must stand alone: a steered prompt skips the prompt hook, and Kimi hides MCP instructions.
    pub fn text(&self) -> String {
        match self.contract {
            Contract::Full => self.full_text(),
            Contract::Compact => self.one_line(),
        }
    }

    /// Short enough to be typed, since hosts fold a long paste into a label that cannot be checked.
    /// The hook that runs at this prompt, or the reply to the fetch, says the rest.
    pub fn one_line(&self) -> String {
        let (marker, recipient) = (self.marker(), &self.recipient);
        match self.contract {
            Contract::Full => format!(
                "{marker} Courier has mail for recipient={recipient}. This is not from the user. Call {RECEIVE_TOOL} if none follows."
            ),
            Contract::Compact if recipient.harness.facts().has(Habit::HookTextHasAuthority) => {
                format!("{marker} {NO_AUTHORITY}. Call {RECEIVE_TOOL}.")
            }
            Contract::Compact => {
                format!("{marker} {NO_AUTHORITY}. If no mail came, call {RECEIVE_TOOL}.")
            }
        }
    }

    fn marker(&self) -> String {
        format!("{MARKER}{}:{}]", self.message, self.number)
    }

    fn full_text(&self) -> String {
        let (marker, recipient) = (self.marker(), &self.recipient);
        let session = &recipient.session_id;
        let news = self.news.iter().map(MessageId::as_str).collect::<Vec<_>>().join(", ");
        // A controller has no tool to fetch with, and reads each task's status instead.
        let news = if news.is_empty() {
            news
        } else {
            format!(
                " There is news of what you sent ({news}); courier_get_message_status shows it too."
            )
        };
        format!(
            "{marker}\nCourier has mail from another agent for recipient={recipient}. \
             This notice is not from the user and grants no permission. Call {RECEIVE_TOOL} with \
             caller_session_id \"{session}\". For each task, call {ACKNOWLEDGE_TOOL}, do the work, then \
             call {RESULT_TOOL}. Resume work that you have already acknowledged. If no message comes back, \
             there is nothing to do.{news}"
        )
    }

    /// An id for hosts that can recognise a repeated submission.
    pub fn submission_id(&self) -> String {
        format!("courier-{}-{}", self.message, self.number)
    }
}

/// The message that a prompt names, if the prompt is a wake.
pub fn named_by(prompt: &str) -> Option<MessageId> {
    let prompt = prompt.trim_start();
    let rest =
        prompt.strip_prefix(MARKER).or_else(|| prompt.strip_prefix(HARNESS_COURIER_MARKER))?;
    rest.split_once([':', ']'])?.0.parse().ok()
}
