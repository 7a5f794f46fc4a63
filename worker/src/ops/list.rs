//! Lists messages, the newest first.

use courier_core::mailbox::{MessageFilter, Window};
use courier_core::wire::{Page, Status};
use courier_core::{Alias, MessageId, Result, Tag};

use super::Call;

const MOST_LISTED: usize = 200;

pub struct List {
    /// Only unfinished messages.
    pub open: bool,
    /// An alias or a session's id, as is `to`.
    pub from: Option<Alias>,
    pub to: Option<Alias>,
    pub tag: Option<Tag>,
    /// Any message of the thread.
    pub thread: Option<MessageId>,
    pub offset: usize,
    pub limit: usize,
}

pub fn list(call: &Call, request: List) -> Result<Page<Status>> {
    call.worker().read(|view| {
        let filter = MessageFilter {
            open: request.open,
            thread: request.thread.map(|id| view.thread_of(&id)).transpose()?,
            from: request.from.map(|name| view.correspondent(&name)).transpose()?,
            to: request.to.map(|name| view.correspondent(&name)).transpose()?,
            tag: request.tag,
            ..MessageFilter::default()
        };
        view.messages(
            &filter,
            Window { offset: request.offset, limit: request.limit.min(MOST_LISTED) },
        )
    })
}
