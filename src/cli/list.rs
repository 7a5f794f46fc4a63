use std::process::ExitCode;

use courier_core::mailbox::{MessageFilter, Window};
use courier_core::model::MessageState;
use courier_core::{Alias, MessageId, Result, Tag, Timestamp};

use super::input::{self, Here, one_of};
use super::names::Names;
use super::{Context, views};

#[derive(clap::Args)]
pub struct Args {
    /// Only unfinished messages
    #[arg(long)]
    open: bool,
    /// The sender: an alias or a session id
    #[arg(long, value_name = "A")]
    from: Option<Alias>,
    /// The recipient: an alias, a pool or a session id
    #[arg(long, value_name = "A")]
    to: Option<Alias>,
    /// Only messages with this tag
    #[arg(long, value_name = "T")]
    tag: Option<Tag>,
    /// The thread that this message is in
    #[arg(long, value_name = "ID")]
    thread: Option<MessageId>,
    /// Only what was sent or has ended in this time, such as 12h
    #[arg(long, value_name = "TIME", value_parser = input::since)]
    since: Option<Timestamp>,
    /// Only messages in this state, or in one of several with commas between them
    #[arg(long, value_name = "S", value_delimiter = ',', value_parser = one_of(MessageState::ALL))]
    state: Vec<MessageState>,
    #[command(flatten)]
    here: Here,
    /// How many to show, newest first
    #[arg(long, value_name = "N", default_value_t = 100)]
    limit: usize,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let (page, names) = context.reader(self.here)?.read(|view| {
            let party =
                |name: Option<Alias>| name.map(|name| view.correspondent(&name)).transpose();
            let filter = MessageFilter {
                open: self.open,
                from: party(self.from)?,
                to: party(self.to)?,
                tag: self.tag,
                since: self.since,
                states: self.state,
                thread: self.thread.map(|id| view.thread_of(&id)).transpose()?,
                ..MessageFilter::default()
            };
            let page = view.messages(&filter, Window::first(self.limit))?;
            let names = Names::default().with_senders(view, &page.items)?;
            Ok((page, names))
        })?;
        context.show(&page, || {
            if page.total == 0 { "No messages.".into() } else { views::messages(&page, &names) }
        })
    }
}
