//! The line with which a model finishes its task and calls no tool: `COURIER_DONE ID` or `COURIER_FAILED ID`.
//!
//! It must be the last line of the turn's last message, and the text above it is the result.

use std::fmt;

use pulldown_cmark::{Event, Parser, Tag};
use serde::{Deserialize, Serialize};

use crate::model::ResultKind;
use crate::{MessageId, limits};

pub const DONE: &str = "COURIER_DONE";
pub const FAILED: &str = "COURIER_FAILED";

/// What models put around a line in Markdown. A line with any of it was meant, and does not count.
const DECORATION: &str = "*_`\"'.,:<>-";
/// The result must fit into a hook's request, with room for the rest.
const MOST_RESULT_BYTES: usize = limits::REQUEST_BYTES / 2;

/// A closing line, or an attempt at one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClosingLine {
    pub task: MessageId,
    pub kind: ResultKind,
    /// The text above it, or why the line does not count.
    pub result: Result<String, LineFault>,
}

/// Why a closing line was not recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LineFault {
    Quoted,
    NotLast,
    NotAlone,
    NoResult,
    TooLong,
    /// A long result could not be written to a file.
    NotStored,
    UnknownTask,
    SeveralTasks,
    QuestionOpen,
    PersonsTurn,
    NeedsVerdict,
}

/// The fault in words that follow "It was not recorded, because".
impl fmt::Display for LineFault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Quoted => "it was in a quotation or in code",
            Self::NotLast => "more text followed it",
            Self::NotAlone => "it did not stand alone on its line, as plain text",
            Self::NoResult => "no result stood above it",
            Self::TooLong => "the text above it was over 2 MiB",
            Self::NotStored => "the long text above it could not be stored",
            Self::UnknownTask => "it did not name a task that you hold",
            Self::SeveralTasks => "you hold more than one task",
            Self::QuestionOpen => "your question about it has no answer yet. To wait for that, end your turn with no such line",
            Self::NeedsVerdict => "only a verdict ends a review",
            Self::PersonsTurn => "Courier did not begin that turn, or the user spoke in it",
        })
    }
}

impl ClosingLine {
    /// The last attempt at a closing line in a message, if there is one.
    pub fn in_message(message: &str) -> Option<Self> {
        let message = message.trim_end();
        let mut start = message.len() + 1;
        message.rsplit('\n').find_map(|line| {
            start -= line.len() + 1;
            let is_last = start + line.len() == message.len();
            let (task, kind, is_alone) = named_in(line, is_last)?;
            let result = if is_quoted(message, start + line.find("COURIER_")?) {
                Err(LineFault::Quoted)
            } else if !is_last {
                Err(LineFault::NotLast)
            } else if !is_alone {
                Err(LineFault::NotAlone)
            } else {
                checked(&message[..start])
            };
            Some(Self { task, kind, result })
        })
    }
}

/// What a line names if it starts or, being the last, ends with a marker and an id, and whether it
/// holds nothing else. A sentence that only speaks of the line is no attempt at one.
fn named_in(line: &str, is_last: bool) -> Option<(MessageId, ResultKind, bool)> {
    let words: Vec<_> = line.split_whitespace().skip_while(|word| bare(word).is_empty()).collect();
    let ends = words.first_chunk().into_iter().chain(words.last_chunk().filter(|_| is_last));
    ends.into_iter().find_map(|&[marker, id]| {
        let kind = match bare(marker) {
            DONE => ResultKind::Completed,
            FAILED => ResultKind::Failed,
            _ => return None,
        };
        let is_alone = line.split_whitespace().eq([bare(marker), bare(id)]);
        Some((bare(id).parse().ok()?, kind, is_alone))
    })
}

fn bare(word: &str) -> &str {
    word.trim_matches(|c| DECORATION.contains(c))
}

/// Whether Markdown puts the byte at this offset into a quotation or into code.
fn is_quoted(message: &str, offset: usize) -> bool {
    Parser::new(message).into_offset_iter().any(|(event, span)| {
        let quotes =
            matches!(event, Event::Start(Tag::BlockQuote(_) | Tag::CodeBlock(_)) | Event::Code(_));
        quotes && span.contains(&offset)
    })
}

fn checked(above: &str) -> Result<String, LineFault> {
    let result = above.trim_end();
    if result.is_empty() {
        return Err(LineFault::NoResult);
    }
    if serde_json::json!(result).to_string().len() > MOST_RESULT_BYTES {
        return Err(LineFault::TooLong);
    }
    Ok(result.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_last_line_counts() {
        let ok = |text: &str| Some(Ok(text.to_owned()));
        for (message, expected) in [
            ("Fine.\nCOURIER_DONE msg_1", ok("Fine.")),
            ("Fine.\r\n\r\n COURIER_DONE  msg_1 \r\n\n", ok("Fine.")),
            ("    code 草\n\n- a\n- b\nCOURIER_DONE msg_1", ok("    code 草\n\n- a\n- b")),
            ("```\nx\n```\nCOURIER_DONE msg_1", ok("```\nx\n```")),
            ("> said\n\nCOURIER_DONE msg_1", ok("> said")),
            ("COURIER_DONE msg_2\nCOURIER_DONE msg_1", ok("COURIER_DONE msg_2")),
            ("```\nCOURIER_DONE msg_1", Some(Err(LineFault::Quoted))),
            ("~~~~\n~~~\nCOURIER_DONE msg_1", Some(Err(LineFault::Quoted))),
            ("Fine.\n```text\nCOURIER_DONE msg_1\n```", Some(Err(LineFault::Quoted))),
            ("Fine.\n\n    COURIER_DONE msg_1", Some(Err(LineFault::Quoted))),
            ("Fine.\n> COURIER_DONE msg_1", Some(Err(LineFault::Quoted))),
            ("> The log says:\nCOURIER_DONE msg_1", Some(Err(LineFault::Quoted))),
            ("Fine.\n`COURIER_DONE msg_1`", Some(Err(LineFault::Quoted))),
            ("Fine.\n**COURIER_DONE msg_1**", Some(Err(LineFault::NotAlone))),
            ("Fine.\n\"COURIER_DONE msg_1\"", Some(Err(LineFault::NotAlone))),
            ("COURIER_FAILED msg_1 - no access", Some(Err(LineFault::NotAlone))),
            ("Fine.\n- COURIER_DONE msg_1", Some(Err(LineFault::NotAlone))),
            ("Fine. COURIER_DONE msg_1", Some(Err(LineFault::NotAlone))),
            ("Fine.\nCOURIER_DONE msg_1\nAnything else?", Some(Err(LineFault::NotLast))),
            (" \nCOURIER_DONE msg_1", Some(Err(LineFault::NoResult))),
            ("Later I will write COURIER_DONE msg_1\nFor now I wait.", None),
            ("Fine.\nCOURIER_DONE", None),
            ("Fine.\nCOURIER_DONEX msg_1", None),
            ("", None),
        ] {
            let line = ClosingLine::in_message(message);
            assert!(line.iter().all(|line| line.task.as_str() == "msg_1"), "{message:?}");
            assert_eq!(line.map(|line| line.result), expected, "{message:?}");
        }
    }
}
