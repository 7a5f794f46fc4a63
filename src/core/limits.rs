//! The stated limits. Characters are Unicode code points.

use crate::model::Contract;
use crate::{Error, Result};

const MIB: usize = 1024 * 1024;

pub const NAME_CHARS: usize = 160;
pub(crate) const KEY_CHARS: usize = 200;
pub const BODY_CHARS: usize = 6_000;
pub const RESULT_CHARS: usize = 20_000;
pub(crate) const LESSON_CHARS: usize = 2_000;
const PROGRESS_CHARS: usize = 1_000;
/// Recipients of one send, tasks in `after`, and messages in one wait.
pub const LIST_ITEMS: usize = 50;
pub(crate) const BINDING_TITLE_CHARS: usize = 200;
pub(crate) const SESSION_TITLE_CHARS: usize = 500;
pub(crate) const FOLDER_CHARS: usize = 1_000;
pub const ERROR_CHARS: usize = 1_000;
pub const ATTACHMENT_BYTES: u64 = 64 * MIB as u64;
pub const ATTACHMENTS: usize = 16;
pub const REQUEST_BYTES: usize = 4 * MIB;
pub const HOOK_INPUT_BYTES: usize = 32 * MIB;
pub const SETTINGS_FILE_BYTES: usize = 16 * MIB;
pub const LOG_BYTES: u64 = 4 * MIB as u64;
pub(crate) const HOOK_LOG_BYTES: u64 = 2 * LOG_BYTES;
/// Under the full contract. A compact wait lasts as long as its host allows.
pub const MCP_WAIT_SECONDS: f64 = 55.0;
pub const MESSAGES_PER_FETCH: usize = 10;
/// Agents that Courier has started and that still run.
pub const AGENTS: usize = 20;
pub const TYPED_CHARS: usize = 8_192;
/// Of the files that one edit names, so many are looked at for a clash.
pub const EDITED_FILES: usize = 200;
/// Of a check.
pub const COMMAND_CHARS: usize = 2_000;
pub const USUAL_ROUNDS: u32 = 3;
pub const ROUNDS: u32 = 20;
pub const POOL_MEMBERS: usize = 50;
/// A task that has outlived so many members goes to the operator.
pub const MEMBERS_OUTLIVED: u32 = 3;
/// How often Courier resumes a member by itself, until that member has finished a task.
pub const RESUMES: u32 = 2;
pub const PLAN_TASKS: usize = 2_000;
/// Of a plan's name, and the name of one of its pools or tasks. They become parts of aliases and of branches' names.
pub const PLAN_NAME_CHARS: usize = 48;
/// Of one hub.
pub const MACHINES: usize = 50;
pub(crate) const MACHINE_CHARS: usize = 32;
/// The aliases that one machine offers.
pub const OFFERS: usize = 100;

/// A compact session is given the results of a whole send at once.
pub fn messages_per_fetch(contract: Contract) -> usize {
    match contract {
        Contract::Full => MESSAGES_PER_FETCH,
        Contract::Compact => LIST_ITEMS,
    }
}

pub fn check_body(body: &str) -> Result<()> {
    check_text(body, "body", BODY_CHARS)
}

pub fn check_result(result: &str) -> Result<()> {
    check_text(result, "result", RESULT_CHARS)
}

pub(crate) fn check_progress(progress: &str) -> Result<()> {
    check_text(progress, "progress report", PROGRESS_CHARS)
}

pub(crate) fn check_attachments(count: usize) -> Result<()> {
    if count > ATTACHMENTS {
        return Err(Error::invalid(format!(
            "a message takes at most {ATTACHMENTS} attachments. Pack them into an archive."
        )));
    }
    Ok(())
}

pub fn check_list(count: usize, what: &str) -> Result<()> {
    if count > LIST_ITEMS {
        return Err(Error::invalid(format!(
            "at most {LIST_ITEMS} {what} can be named at once. Split the request."
        )));
    }
    Ok(())
}

pub(crate) fn check_text(text: &str, what: &str, most: usize) -> Result<()> {
    if text.trim().is_empty() {
        return Err(Error::invalid(format!("the {what} is empty. Give it some text.")));
    }
    if text.chars().nth(most).is_some() {
        return Err(too_long(what, most));
    }
    Ok(())
}

pub fn too_long(what: &str, most: usize) -> Error {
    Error::invalid(format!(
        "the {what} is over the limit of {most} characters. Put the long part in a file and send it \
         as an attachment (--attach, or `attachments` over MCP)."
    ))
}
